import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bk_dynamic.injob.recording.log import HEADING
from bk_dynamic.injob.recording.skip_list import listed
from bk_dynamic.model.history import PastBuild
from bk_dynamic.model.recording import Cause, Choice, RecordedTest, Recording, Row, StoredRecord
from bk_dynamic.reuse_tests.bundles import newest, read_bundle, write_bundle
from bk_dynamic.reuse_tests.logs import read_logs
from bk_dynamic.reuse_tests.records import TestRecord, write_record
from bk_dynamic.reuse_tests.repository_names import RepositoryNames
from bk_dynamic.reuse_tests.skip_list import leave_list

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


def test_version_2_is_what_is_written():
    assert json.loads(gzip.decompress(write_record(TOUCHES))) == VERSION_1 | {"version": 2}


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_opens_whole(version):
    record = TestRecord(gzip.compress(json.dumps(VERSION_1 | {"version": version}).encode()))
    groups = {"function\tm.py\tarea": record.functions("m.py")["area"], **record.dependencies}
    pairs = {(record.dependents[number], each) for each, group in groups.items() for number in record.members(group)}
    assert pairs == {(dependent, each) for dependent, dependencies in TOUCHED.items() for each in dependencies}
    assert record.rows == TOUCHES.rows
    assert record.is_outdated == (version == 1)


def test_the_log_of_another_build_is_passed_over():
    def log(build, outcome):
        lines = ['C\tc\t{"python": "3.12.1", "tests": ["t.py::a"]}', f"R\tc\tt.py::a\t{outcome}\t1", "E"]
        return "".join([f"{HEADING}\t{build}\n", *(f"p\t{line}\n" for line in lines)]).encode()

    names = RepositoryNames(["t.py"], {}.get)
    assert read_logs([log("old", "failed"), log("new", "passed")], names, "new", 7).rows == {A: Row("passed", 1, 7)}
    with pytest.raises(ValueError, match="no log"):
        read_logs([log("old", "passed")], names, "new", 7)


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
