"""Commands that are not pytest but may start it where it cannot be read."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from bk_dynamic.suite.layout import Layout
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.shell.commands import SHELLS, Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN

_NEVER = frozenset(
    "echo printf pip pip3 apt apt-get rm mkdir cp mv cat grep which type command sed ls test [ git".split()
)
_TASK_RUNNERS = frozenset("make tox nox just task invoke inv bazel hatch pixi pdm ctest nose2 nosetests".split())
_INTERPRETERS = re.compile(r"(python|pypy)[\d.]*|torchrun|coverage|uv")
_OTHER_WORK = re.compile(r"build|image|install|setup|deploy|push|publish|release|upload|lint|docs|activate|env|clean")
_RUNS_TESTS = re.compile(r"\b(py\.?test|unittest|tox|nox)\b")
_STARTS_PYTEST = re.compile(rb"""pytest\.(console_)?main\b|["']pytest["'] *[,\]]|["']pytest -""")


class Hidden(NamedTuple):
    paths: list[str]  # Where the tests that it may run lie; empty text is everywhere.
    cause: str
    names_pytest: bool = False  # Not merely unreadable: pytest is known to be in there.


def hidden_tests(command: Command, layout: Layout, runs_no_tests: Sequence[str]) -> Hidden | None:
    words = command.words
    text, program = " ".join(words), command.program
    if pytest_arguments(command) is not None or any_name_matches(runs_no_tests, text):
        return None
    if program in _NEVER or re.search(r"\b(pip|conda|mamba) (un)?install\b|^uv (add|sync)\b", text[:60]):
        return None
    if program in SHELLS and command.fed_by and command.fed_by.program in ("curl", "wget"):
        return None  # An installer.
    cause = f"`{command}` may run it, and cannot be read; say what it runs under audit.commands"
    if UNKNOWN in program or _RUNS_TESTS.search(text):
        return Hidden([""], cause, "pytest" in text)
    if _INTERPRETERS.fullmatch(program) or program.endswith(".py"):
        script = next((word for word in words if word.endswith(".py")), None) or _other_script(command, layout)
        return _of_python(script, command, layout, cause) if script else None
    if program == "make" and (makefile := layout.tree.read("Makefile")) is not None and "-C" not in words:
        leads_on = re.search(rb"test|\.sh\b|\.py\b|include|MAKE", makefile)
        return Hidden([""], cause) if leads_on and _may_be_tests(text) else None
    is_script = program in ("bash", "sh", "source", ".") or program.endswith(".sh") or re.match(r"[^/].*/", words[0])
    return Hidden([""], cause) if (is_script or program in _TASK_RUNNERS) and _may_be_tests(text) else None


def _of_python(script: str, command: Command, layout: Layout, cause: str) -> Hidden | None:
    path = layout.locate(command.folder, script)
    source = layout.tree.read(path) if path else None
    if path is None or source is None:
        return Hidden([""], cause) if _may_be_tests(script) else None
    if layout.inis.nearest(posixpath.dirname(path)).is_test_file(path):
        return Hidden([path], f"`{command}` runs its file as a script")
    imported = {file for each in layout.modules.imports(path) for file in (each, *layout.modules.imports(each))}
    sources = (layout.tree.read(file) or b"" for file in (path, *imported))
    if any(b"pytest" in each and _STARTS_PYTEST.search(each) for each in sources):
        return Hidden([""], cause, True)
    return Hidden([""], cause) if _RUNS_TESTS.search(source.decode(errors="replace")) else None


def _other_script(command: Command, layout: Layout) -> str | None:
    """The file behind `python -m a.b` or `python a/b`, if it is in the repository."""
    word = next((word for word in command.words[1:] if not word.startswith("-") and word != "run"), "")
    stem = word.replace(".", "/") if "-m" in command.words else word
    for script in (f"{stem}.py", f"{stem}/__main__.py", word) if word and "-c" not in command.words else ():
        if (path := layout.locate(command.folder, script)) and layout.tree.read(path) is not None:
            return script
    return None


def _may_be_tests(text: str) -> bool:
    """What cannot be read is taken at its name only if that says it does other work, and says nothing of tests."""
    return re.search(r"(?<![a-z])test", text) is not None or not _OTHER_WORK.search(text)
