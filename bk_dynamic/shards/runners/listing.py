"""A step's test files, and the names that its runner is given for them."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.runners import FILES, FOLDERS, Runner
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.commands import commands_of
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.resolve.runner_commands import filled
from bk_dynamic.suite.suite import Suite

_MARK = "bk-dynamic-placeholder"
_UNDECODED = "\ufffd"


class Listing(NamedTuple):
    files: list[str]  # From the root, sorted.
    start: str  # The folder that the runner is started in, from the root.
    fault: str | None  # Why the runner cannot be given a list.
    unseen: list[str]  # Submodules that may hold more, but are not checked out.

    def names(self, kind: str, files: Iterable[str]) -> list[str]:
        """Go reads a folder without ./ as an import path, and any runner reads a leading dash as an option."""
        paths = sorted(files if kind == FILES else set(map(posixpath.dirname, files)))
        relative = (posixpath.relpath(f"/{path}", f"/{self.start}") for path in paths)
        return [
            f"./{name}" if (kind == FOLDERS or name[0] in "-+@") and name.split("/")[0] not in (".", "..") else name
            for name in relative
        ]


class Lister:
    def __init__(self, suite: Suite, build: Build) -> None:
        self._suite, self._build = suite, build

    def of(self, step: Step, runner: Runner) -> Listing:
        starts = self._starts(step, runner)
        if not runner.files:
            return Listing([], starts[0], None, [])
        submodules = self._suite.tree.submodules
        files = sorted(self._index.union(runner.files).difference(submodules))
        closed = [path for path in submodules if path in self._index]  # git lists the others' files in their place.
        unseen = sorted(FileIndex(closed, closed=closed).union(runner.files))
        return Listing(files, starts[0], _fault(files, starts, runner), unseen)

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self._suite.tree.committed)

    def _starts(self, step: Step, runner: Runner) -> list[str]:
        """Where the commands that take the placeholders run. A folder that cannot be told is taken for the root."""
        marked = filled(step.commands, lambda spot: _MARK if spot.is_list or not runner.lists else "1")
        commands = commands_of(replace(step, commands=marked), self._build, self._suite)
        takers = [each for each in commands if _MARK in " ".join(each.words)] or commands[-1:]
        runners = [each for each in takers if each.program not in ("echo", "printf")] or takers
        # `sh -c 'cd web && jest ...'` holds the placeholder too, but only passes it on.
        innermost = [each for each in runners if not any(each in other.callers for other in runners)]
        return list(dict.fromkeys(self._suite.locate(each.folder) or "" for each in innermost)) or [""]


def _fault(files: Sequence[str], starts: Sequence[str], runner: Runner) -> str | None:
    if not files:
        written = ", ".join(dict.fromkeys(entry.written for entry in runner.files))
        fix = f"write it from the repository's root, as in {starts[0]}/..." if starts[0] else "correct it"
        return f"`files` ({written}) matches no file that git tracks, so no test would run; {fix}"
    if not runner.lists:
        return None
    if odd := next((file for file in files if _UNDECODED in file), None):
        return f"the name of {odd} is not UTF-8, so it cannot be passed on; rename the file"
    if len(starts) > 1:
        folders = " and ".join(start or "the root" for start in starts[:2])
        return f"its commands take their list in {folders}, where the names would differ; give each a step"
    return None
