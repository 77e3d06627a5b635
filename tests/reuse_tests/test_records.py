import gzip
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from bk_dynamic.injob.recording.skip_list import listed
from bk_dynamic.model.history import PastBuild
from bk_dynamic.model.recording import Cause, Choice, RecordedTest, Recording, Row, StoredRecord
from bk_dynamic.reuse_tests.bundles import newest, read_bundle, write_bundle
from bk_dynamic.reuse_tests.orders import leave_list
from bk_dynamic.reuse_tests.records import TestRecord, carried_forward, write_record

A, B = RecordedTest("c", "t.py::a"), RecordedTest("c", "t.py::b")
TOUCHED = {
    "test\tc\tt.py::a": {"function\tm.py\tarea", "import\tm.py"},
    "test\tc\tt.py::b": {"import\tm.py"},
    "import\tm.py": {"read\tn.txt"},
}
TOUCHES = Recording("3.12.1", ["."], ["t*.py"], {A: Row("passed", 1.5, 7), B: Row("failed", 0.0, 7)}, TOUCHED)
VERSION_1 = {
    "format": "bk-dynamic-touches",
    "version": 1,
    "python": "3.12.1",
    "targets": ["."],
    "patterns": ["t*.py"],
    "tests": [["c", "t.py::a", "passed", 1.5, 7], ["c", "t.py::b", "failed", 0.0, 7]],
    "works": ["import\tm.py"],
    "groups": ["0", "0-1", "2"],
    "entered": {"m.py": "area=0"},
    "things": {"import\tm.py": 1, "read\tn.txt": 2},
}


def test_version_1_is_what_is_written_and_opens_whole():
    assert json.loads(gzip.decompress(write_record(TOUCHES))) == VERSION_1
    assert TestRecord(gzip.compress(json.dumps(VERSION_1).encode())).touches() == TOUCHES


def test_a_row_that_is_carried_keeps_its_age_its_work_and_all_that_is_cached():
    old = Recording("3.12.1", [], [], TOUCHES.rows, TOUCHED | {"kept\tm.py\tget": {"function\tm.py\twork"}})
    new = Recording("3.12.1", [], [], {A: Row("unfinished"), B: Row("passed", 1.0, 9)}, {"test\tc\tt.py::b": set()})
    joined = carried_forward(new, old, {A})
    assert joined.rows == {A: Row("passed", 1.5, 7), B: Row("passed", 1.0, 9)}
    assert joined.touched == old.touched | new.touched
    assert carried_forward(new, old, set()) == new


def test_a_bundle_keeps_the_newest_record_of_each_version_of_a_step():
    stored = [StoredRecord("t", d, "v", PastBuild("id", n, "", "c", n), True, "", b"x") for n, d in enumerate("aab", 1)]
    assert read_bundle(write_bundle(newest(stored, 0))) == [stored[2], stored[1]]
    assert newest(stored, 3) == [stored[2]]


IDS = st.sets(st.builds("{}.py::{}".format, st.sampled_from("ab"), st.integers(0, 9)))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(IDS, IDS, IDS)
def test_a_job_leaves_out_only_listed_tests_and_all_of_them_if_it_finds_no_other(recorded, running, collected):
    rows = {RecordedTest("c", test): Row("passed") for test in recorded}
    choice = Choice(rows, {RecordedTest("c", test): Cause("") for test in running})
    given = {entry.digest: entry.bits for entry in leave_list(choice)}
    assert listed(given, "c", recorded) == recorded - running
    assert listed(given, "c", collected) <= recorded - running
    assert listed(given, "another command", recorded) == set()


def test_a_list_that_is_too_long_keeps_the_files_that_save_most():
    rows = {RecordedTest("c", f"{n}.py::t"): Row("passed", n) for n in range(2000)}
    kept = [test.id for entry in leave_list(Choice(rows)) for test in entry.tests]
    assert 500 < len(kept) < 2000
    assert kept == [f"{n}.py::t" for n in range(1999, 1999 - len(kept), -1)]
