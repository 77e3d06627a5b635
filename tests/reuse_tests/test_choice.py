"""What each kind of changed file means, for a record that is written out here."""

import warnings

import pytest

from bk_dynamic.model.recording import RecordedTest, Recording, Row
from bk_dynamic.reuse_tests.choice import ReuseLimits, choose
from bk_dynamic.reuse_tests.commands import unseen_use
from bk_dynamic.reuse_tests.records import TestRecord, write_record
from bk_dynamic.reuse_tests.sources import Changed, Code
from bk_dynamic.syntax.shell.walk import walk
from tests.reuse_tests.written import FAR, IT, NEAR, choice_after, running
from tests.support.recording import choice_between

FILES = {"tests/test_a.py": b"def test_a(): pass\n", "tests/spare.py": b"", "tools/build.py": b""}
TEST = RecordedTest("c", "tests/test_a.py::test_a")


def record(targets):
    touched = {
        "test\tc\ttests/test_a.py::test_a": {"collect\ttests/test_a.py", "function\ttests/test_a.py\ttest_a"},
        "collect\ttests/test_a.py": {"import\ttests/test_a.py"},
        "import\ttests/test_a.py": {"function\ttests/test_a.py\t"},
    }
    return TestRecord(
        write_record(Recording("3.12.1", targets, ["test_*.py"], {TEST: Row("passed", 1.0, 100)}, touched))
    )


@pytest.mark.parametrize(
    ("target", "path", "outcome"),
    [
        ("tests", "tests/test_new.py", "a job"),
        ("tests/test_a.py", "tests/test_new.py", "a job"),  # As `pytest tests/test_*.py` is recorded.
        ("tests/test_a.py", "tests/check_new.py", "a job"),
        ("tests", "tests/spare.py", "nothing"),
        (".", "tools/build.py", "all"),
        ("tests", "tests/__init__.py", "all"),
        ("tests", "pyproject.toml", "all"),
    ],
)
def test_a_file_that_no_test_used(target, path, outcome):
    choice = choice_between(record([target]), FILES, FILES | {path: b"x = 1\n"})
    assert outcome_of(choice) == outcome


def outcome_of(choice):
    return "all" if choice.whole else "nothing" if choice.nothing_to_run else "a job"


@pytest.mark.parametrize(
    ("files", "path", "options", "outcome"),
    [
        ({}, "tests/deep/conftest.py", {"watched": False}, "all"),
        ({}, "conftest.py", {"watched": False}, "all"),
        ({}, "tests/deep/test_new.py", {"watched": False}, "a job"),
        ({}, "tests/deep/test_new.py", {"watched": False, "targets": ["."]}, "a job"),
        ({}, "tests/deep/new.py", {"watched": False, "patterns": ["deep/*.py"]}, "a job"),
        (
            {},
            "tests/deep/test_new.py",
            {"targets": [NEAR, FAR]},
            "a job",
        ),  # As `pytest tests/**/test_*.py` is recorded.
        ({"tests/checks.py": ""}, "tests/checks.py", {"targets": ["tests/checks.py"]}, "a job"),
        ({}, "lib/new.py", {"targets": ["lib/old.py"]}, "all"),
        ({}, "tests/cases.json", {}, "all"),
    ],
)
def test_a_file_that_may_change_what_pytest_collects(files, path, options, outcome):
    assert outcome_of(choice_after(files, {path: "x = 1"}, **options)) == outcome


@pytest.mark.parametrize("path", ["pkg/setup.cfg", "pkg/dev-requirements.txt", "pkg/kernel.cu", "data/cases.json"])
def test_a_file_that_more_than_its_readers_may_use_runs_the_whole_step(path):
    assert choice_after({path: "41"}, touched={IT: [f"read {path}"]}).whole


def test_new_data_among_the_targets_may_be_new_tests():
    assert choice_after({}, {"cases/a.yml": ""}, {IT: ["listed cases"]}, targets=["."], watched=False).new_tests


def test_data_that_was_listed_but_never_read_runs_the_whole_step():
    assert choice_after({"pkg/data/a.bin": "41"}, touched={IT: ["listed pkg/data"]}).whole


@pytest.mark.parametrize(
    ("folder", "edits"),
    [
        ("pkg/data", {"pkg/data/a.txt": None}),
        ("pkg/data", {"pkg/data/new/deep/b.txt": ""}),
        ("pkg", {"pkg/data/a.txt": None}),
    ],
)
def test_an_entry_that_comes_or_goes_reaches_those_who_listed_its_folder(folder, edits):
    assert running({"pkg/data/a.txt": ""}, edits, {IT: [f"listed {folder}"]}, watched=False) == {"it"}


@pytest.mark.parametrize("text", ["return", "x = 1 is 1", "x = '\\d'"])
def test_a_module_that_no_test_imports_still_has_to_compile(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The planner's own settings say nothing of the job's.
        assert choice_after({"tests/spare.py": ""}, {"tests/spare.py": text}).whole


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items): return 41",
        "#+def pytest_collection_modifyitems(items): pass",
        "#+from far.hooks import pytest_collection_modifyitems",
    ],
)
def test_a_hook_in_any_conftest_runs_the_whole_step(conftest):
    assert choice_after({"far/conftest.py": conftest}).whole


@pytest.mark.parametrize("dependent", ["collect tests/test_c.py", "import tests/deep/conftest.py"])
def test_a_job_starts_if_what_had_no_tests_may_now_have_some(dependent):
    touched = {dependent: ["read pkg/cases.json"]}
    choice = choice_after({"pkg/cases.json": "41"}, touched=touched)
    assert (outcome_of(choice), choice.running) == ("a job", {})


def test_a_program_that_we_cannot_see_into_may_use_any_file_that_is_watched_or_recorded():
    touched = {IT: ["program make"]}
    assert running({"tests/spare.py": "x = 41"}, touched=touched) == {"it"}
    assert running({"pkg/m.py": "# 41"}, touched=touched, watched=False) == {"it"}
    assert running({"tests/spare.py": "x = 41"}, touched=touched, watched=False) == set()


def test_a_test_that_the_recorder_lost_track_of_runs():
    assert running({}, touched={IT: ["fault"]}) == {"it"}


def test_a_file_that_the_steps_paths_miss_is_named_if_it_reaches_a_test():
    assert choice_after({"pkg/m.py": "def use(): return 41"}, watched=False).reached_by == {"pkg/m.py"}
    assert choice_after({"pkg/m.py": "SIZE = 41"}, watched=False).reached_by == {"pkg/m.py"}
    assert choice_after({"pkg/m.py": ""}, {"pkg/m.py": "("}, watched=False).reached_by == {"pkg/m.py"}


@pytest.mark.parametrize("unread", ["before", "now"])
def test_a_module_that_cannot_be_read_runs_the_whole_step(unread):
    old = FILES | {"tests/test_a.py": b"import os\n"}
    now = FILES | {"tests/test_a.py": None if unread == "now" else b""}
    changed = Changed(Code(now, now.get), ["tests/test_a.py"], [], ({} if unread == "before" else old).get)
    assert choose(record(["tests"]), changed, ReuseLimits([])).whole


def test_a_pass_serves_until_it_is_too_old():
    unchanged = Changed(Code(FILES, FILES.get), [], [], FILES.get)
    assert choose(record(["tests"]), unchanged, ReuseLimits([], oldest=100)).left_out == [TEST]
    assert choose(record(["tests"]), unchanged, ReuseLimits([], oldest=101)).left_out == []


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        ("python gen.py", True),
        ("cp pkg/a.json out", False),
        ("PYTHONPATH=. python gen.py", False),
        ("python -I gen.py", False),
    ],
)
def test_another_command_may_use_a_changed_file_unseen(script, seen):
    commands = walk(f"{script}\npytest", {"PATH": "\2", "PYTHONPATH": "\2"}, lambda *_: None)
    assert (unseen_use(commands, ["pkg/a.json"]) == "") == seen
