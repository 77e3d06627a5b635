"""What new and unused files mean, for a record that is written out here."""

import pytest

from bk_dynamic.history.touch_records import Record, write_record
from bk_dynamic.model.touches import RecordedTest, Row, Touches
from bk_dynamic.plan.reuse.tests.choice import Terms, choose
from bk_dynamic.plan.reuse.tests.commands import unseen_use
from bk_dynamic.plan.reuse.tests.sources import Changed, Code
from bk_dynamic.syntax.shell.walk import walk
from tests.support.recording import choice_between

FILES = {"tests/test_a.py": b"def test_a(): pass\n", "tests/spare.py": b"", "tools/build.py": b""}
TEST = RecordedTest("c", "tests/test_a.py::test_a")


def record(targets):
    touched = {
        "test\tc\ttests/test_a.py::test_a": {"collect\ttests/test_a.py", "function\ttests/test_a.py\ttest_a"},
        "collect\ttests/test_a.py": {"import\ttests/test_a.py"},
        "import\ttests/test_a.py": {"function\ttests/test_a.py\t"},
    }
    return Record(write_record(Touches("3.12.1", targets, ["test_*.py"], {TEST: Row("passed", 1.0, 100)}, touched)))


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
    assert ("all" if choice.whole else "nothing" if choice.nothing_to_run else "a job") == outcome


def test_a_pass_serves_until_it_is_too_old():
    unchanged = Changed(Code(FILES, FILES.get), [], [], FILES.get)
    assert choose(record(["tests"]), unchanged, Terms([], oldest=100)).left_out == [TEST]
    assert choose(record(["tests"]), unchanged, Terms([], oldest=101)).left_out == []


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
