"""What a job is told, and which of its other commands keep it from leaving tests out."""

import pytest

from bk_dynamic.injob.recording.skip_list import listed
from bk_dynamic.model.recording import Cause, Choice, RecordedTest, Row
from bk_dynamic.reuse_tests.commands import need_a_job, unseen_use
from bk_dynamic.reuse_tests.installation import build_code
from bk_dynamic.reuse_tests.skip_list import leave_list, packages
from bk_dynamic.reuse_tests.sources import Code
from bk_dynamic.syntax.shell.walk import walk


def test_installed_copies_are_known_by_the_names_of_top_packages_and_modules():
    files = [
        "libs/core/__init__.py",
        "libs/core/inner/__init__.py",
        "src/spaced/a.py",
        "one.py",
        "app/src/acme/maths/__init__.py",
        "tool/pyproject.toml",
        "tool/single.py",
        "tool/scripts/other.py",
        "docs/a.md",
        "a\nb.py",
    ]
    assert packages(files) == [
        "acme",
        "app",
        "core",
        "libs",
        "maths",
        "one.py",
        "scripts",
        "single.py",
        "spaced",
        "tool",
    ]


def test_each_command_has_its_own_list_of_tests_to_leave_out():
    a, b, c = (f"test_x.py::test_{name}" for name in "abc")
    collected = {"one": [a, b], "two": [a, c]}
    rows = {RecordedTest(command, test): Row("passed") for command, tests in collected.items() for test in tests}
    choice = Choice(rows, dict.fromkeys([RecordedTest("one", a), RecordedTest("two", c)], Cause("it changed")))
    given = {entry.digest: entry.bits for entry in leave_list(choice)}
    assert [listed(given, command, tests) for command, tests in collected.items()] == [{b}, {a}]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("python -m pip install -r pkg/a.txt", "pkg/a.txt changed"),
        ("cat pkg/*.py", "pkg/b.py changed"),
        ("sudo python gen.py", "cannot follow"),
        ("env -i python gen.py", "cannot follow"),
    ],
)
def test_python_that_the_recorder_does_not_follow(script, said):
    commands = walk(f"{script}\npytest", {"PATH": "\2", "PYTHONPATH": "\2"}, lambda *_: None)
    assert said in unseen_use(commands, ["pkg/a.txt", "pkg/b.py"])


@pytest.mark.parametrize(
    ("script", "needs"),
    [("nvidia-smi", True), ("(command nvidia-smi || true)", False), ("make || :", False), ("make || exit 1", True)],
)
def test_only_a_command_that_can_fail_needs_a_job(script, needs):
    assert need_a_job(walk(f"{script}\npytest", {})) == needs


@pytest.mark.parametrize(
    ("script", "builds"),
    [
        ("pip install -e .[test]", True),
        ("python -m build", True),
        ("uv sync", True),
        ("cd tests && python -m pip install ..", True),
        ("pip install numpy", False),
        ("pip install ./plugin", False),
    ],
)
def test_the_code_that_an_isolated_build_may_run(script, builds):
    files = {
        "setup.py": b"from pkg import make\nrun('python tools/tables.py')",
        "pkg/__init__.py": b"",
        "pkg/make.py": b"def text():\n    from .deep import SIZE",
        "pkg/deep.py": b"",
        "tools/tables.py": b"",
    }
    code = Code(files | {"pkg/spare.py": b""}, files.get)
    assert build_code(walk(script, {}), code) == (files.keys() if builds else set())
