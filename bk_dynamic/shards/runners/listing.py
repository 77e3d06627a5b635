"""A step's test files, and the names that its runner is given for them."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bk_dynamic.model.build import Build
from bk_dynamic.model.runners import FILES, FOLDERS, PACKAGES, Runner
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.runners.filters import Filtering, filtering_runner, look_alikes, passes_a_flag
from bk_dynamic.shards.runners.go import import_paths, one_file_per_package
from bk_dynamic.stages.commands import commands_of
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.resolve.runner_commands import filled
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command

_MARK = "bk-dynamic-placeholder"
_UNDECODED = "\ufffd"
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


@dataclass(frozen=True)
class Listing:
    files: list[str]  # From the root. For {{packages}}, one file stands for each package.
    start: str  # The folder that the runner is started in, from the root.
    fault: str | None = None  # Why the runner cannot be given a list.
    unseen: list[str] = field(default_factory=list)  # Submodules that may hold more, but are not checked out.
    packages: Mapping[str, str] = field(default_factory=dict)  # For {{packages}}, each file's import path.
    # The placeholders, by their number in the commands, that need more than plain names:
    by_path: frozenset[int] = frozenset()  # jest stands right in front, and can be told that they are paths.
    by_pattern: frozenset[int] = frozenset()  # They are read as regular expressions.
    look_alikes: Sequence[tuple[str, str]] = ()  # Files that the runner cannot be given apart.

    def names(self, kind: str, files: Iterable[str]) -> list[str]:
        """Return the files, or their folders or packages, as the runner is to be given them."""
        if kind == PACKAGES:
            return [self.packages[file] for file in files if file in self.packages]
        paths = sorted(files if kind == FILES else set(map(posixpath.dirname, files)))
        relative = (posixpath.relpath(f"/{path}", f"/{self.start}") for path in paths)
        # Go reads a folder without ./ as an import path, and any runner reads a leading dash as an option.
        return [
            f"./{name}" if (kind == FOLDERS or name[0] in "-+@") and name.split("/")[0] not in (".", "..") else name
            for name in relative
        ]


class Lister:
    def __init__(self, suite: Suite, build: Build) -> None:
        self._suite, self._tree, self._build = suite, suite.tree, build

    def of(self, step: Step, runner: Runner) -> Listing:
        marked = filled(step.commands, lambda spot: _mark(spot.number) if spot.is_list or not runner.lists else "1")
        commands = commands_of(replace(step, commands=marked), self._build, self._suite)
        given = _given(commands, _MARK) or commands[-1:]
        starts = list(dict.fromkeys(map(self._folder_of, given))) or [""]
        if PACKAGES in runner.lists:
            files = [file for start in starts for file in one_file_per_package(self._tree, start)]
            return Listing(list(dict.fromkeys(files)), starts[0], packages=import_paths(files, self._tree))
        if not runner.files:
            return Listing([], starts[0])
        submodules = self._tree.submodules
        files = sorted(self._index.union(runner.files).difference(submodules))
        closed = [path for path in submodules if path in self._index]  # git lists the others' files in their place.
        unseen = sorted(FileIndex(closed, closed=closed).union(runner.files))
        listing = Listing(files, starts[0], _fault(files, starts, runner), unseen)
        may_filter = runner.lists == [FILES] and any(map(_SCRIPT.search, files))
        return self._for_filters(listing, commands, "\n".join(marked)) if may_filter else listing

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self._tree.committed)

    def _folder_of(self, command: Command) -> str:
        """Return where a command runs, or where `go -C` takes it. A folder that cannot be told counts as the root."""
        moved = re.search(r" -C[ =](\S+)", " ".join(command.words)) if command.program == "go" else None
        return self._suite.locate(posixpath.join(command.folder, moved[1]) if moved else command.folder) or ""

    def _for_filters(self, listing: Listing, commands: Sequence[Command], script: str) -> Listing:
        """Add what it takes for jest, Playwright or vitest to run each file once."""
        by_path, by_pattern, runners = set(), set(), set[Filtering]()
        for number in map(int, re.findall(rf"{_MARK}-(\d+)", script)):
            given = _given(commands, _mark(number))
            found = {filtering_runner(each.words, listing.start, self._tree) for each in given}
            if found == {"jest"} and all(_mark(number) in each.written and passes_a_flag(each.words) for each in given):
                by_path.add(number)
                continue
            if found and found <= {"jest", "playwright"}:
                by_pattern.add(number)
            runners.update(filter(None, found))
        pairs = {pair for runner in runners for pair in look_alikes(listing.files, listing.start, runner, self._tree)}
        return replace(listing, by_path=frozenset(by_path), by_pattern=frozenset(by_pattern), look_alikes=sorted(pairs))


def _mark(number: int) -> str:
    return f"{_MARK}-{number}-"


def _given(commands: Sequence[Command], mark: str) -> list[Command]:
    """Return the commands that are given a placeholder, and that do more than print it or pass it on to a shell."""
    holders = [each for each in commands if mark in " ".join(each.words)]
    runners = [each for each in holders if each.program not in ("echo", "printf")] or holders
    return [each for each in runners if not any(each in other.callers for other in runners)]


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
