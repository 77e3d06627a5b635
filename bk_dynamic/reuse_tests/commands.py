"""What a step's commands other than pytest mean for leaving its tests out."""

import posixpath
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from bk_dynamic.stages.commands import INHERITED
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.syntax.shell.commands import Command

_CANNOT_FAIL = frozenset("echo printf true : set export unset cd pwd date sleep mkdir".split())


def need_a_job(commands: Sequence[Command]) -> bool:
    """Say whether a command could fail the step, though no test runs."""
    return any(not each.tolerated for each in others(commands))


def others(commands: Sequence[Command]) -> list[Command]:
    """List the commands that do real work, and are not pytest."""
    return [each for each in commands if pytest_arguments(each) is None and each.program not in _CANNOT_FAIL]


def unseen_use(commands: Sequence[Command], changed: Collection[str]) -> str:
    """Say why a command may pass a change on to the tests without the record showing it. Empty if none may."""
    names = {posixpath.basename(path): path for path in changed}
    for command in others(commands):
        is_python = bool(re.fullmatch(r"python[\d.]*", command.program)) and command.words[1:3] != ["-m", "pip"]
        if is_python and changed and _hides_the_recorder(command):
            return f"`{command}` runs Python where the recorder cannot follow"
        words = () if is_python else (posixpath.basename(word.rpartition("=")[2]) for word in command.words)
        if path := next((names[word] for word in words if word in names), None):
            return f"{path} changed, and `{command}` uses it"
        patterns = [f"*{word.removeprefix('./')}" for word in command.words if "*" in word and word.endswith(".py")]
        if path := next((path for path in changed for each in patterns if fnmatchcase(path, each)), None):
            return f"{path} changed, and `{command}` uses it"
    return ""


def _hides_the_recorder(command: Command) -> bool:
    isolated = any(re.fullmatch(r"-[A-Za-z]*[IES][A-Za-z]*", word) for word in command.words[1:3])
    paths = "".join(part.text for part in command.variables.get("PYTHONPATH", ()))
    return isolated or INHERITED not in paths or not {"sudo", "-i"}.isdisjoint(command.wrappers)
