"""What a job is told: what to record, and which tests to leave out."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from bk_dynamic.injob.recording.skip_list import entries
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.recording import Choice, RecordedTest, Records, TestsLeft

_MOST_PACKAGES = 300
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("src", "lib", "python")
_MOST_CHARACTERS = 14_000  # Of the list, before it is packed. It travels in one variable, beside our code.


class SkippedFile(NamedTuple):
    digest: str
    bits: str
    tests: list[RecordedTest]


@dataclass(frozen=True)
class Recorder:
    """What a job needs in order to record."""

    build: str  # Its id.
    packages: list[str]


class SkipList(NamedTuple):
    orders: dict[str, Any]
    gone: set[str]  # The tests that no command runs.
    seconds: Mapping[str, float]  # Of the record's other tests.
    note: str

    def remaining(self, seconds: Mapping[str, float]) -> dict[str, float]:
        """Return the times of the tests that run. The record's own stand in where there are no timings."""
        return (
            {test: each for test, each in seconds.items() if test not in self.gone} if seconds else dict(self.seconds)
        )


def skip_lists(records: Records) -> Callable[[PlannedStep], SkipList]:
    """Return what the sharder calls for each step."""
    recorder = None if records.recording is None else Recorder(records.recording, packages(records.files))
    return lambda step: _skip_list(step.reason.tests, recorder)


def _skip_list(tests: TestsLeft | None, recorder: Recorder | None) -> SkipList:
    tests = tests or TestsLeft(Choice({}))
    listed = leave_list(tests.choice)
    left_out = {test for entry in listed for test in entry.tests}
    seconds: dict[str, float] = {}
    for test, row in tests.choice.rows.items():
        if tests.only_checks or test not in left_out:
            seconds[test.id] = seconds.get(test.id, 0.0) + row.seconds
    dropped = len(tests.choice.left_out) - len(left_out)
    note = (
        f"{dropped:,} more tests run, to keep the list of those left out small"
        if dropped and not tests.only_checks
        else ""
    )
    gone = {test.id for test in left_out} - seconds.keys()
    return SkipList(orders(listed, tests.choice.python, tests.only_checks, recorder), gone, seconds, note)


def packages(files: Collection[str]) -> list[str]:
    """List the names under which the repository's Python may be installed: those of its top packages and modules."""
    projects = {posixpath.dirname(path) for path in files if posixpath.basename(path) in _PROJECT_FILES} | {""}
    names: set[str] = set()
    for path in (path for path in files if path.endswith(".py") and path.isprintable()):
        parts = path.split("/")
        for depth, name in enumerate(parts):
            folder = "/".join(parts[:depth])
            is_a_package = posixpath.join(folder, name, "__init__.py") in files
            if is_a_package or folder in projects or posixpath.basename(folder) in _SOURCE_FOLDERS:
                names.add(name)
            if is_a_package:
                break
    return sorted(
        sorted(names - {"__init__.py", "src"}, key=lambda name: (name.endswith(".py"), name))[:_MOST_PACKAGES]
    )


def leave_list(choice: Choice) -> list[SkippedFile]:
    """List the tests to leave out. If that is too long, the files that save least are dropped, and so run."""
    found = sorted(_entries(choice), key=lambda entry: -sum(choice.rows[test].seconds for test in entry.tests))
    kept, room = [], _MOST_CHARACTERS
    for entry in found:
        if (size := len(entry.digest) + len(entry.bits) + 6) <= room:
            kept.append(entry)
            room -= size
    return kept


def orders(leave: list[SkippedFile], python: str, only_checks: bool, recorder: Recorder | None) -> dict[str, Any]:
    """Return the part of a job's plan that injob/recording/ reads."""
    listed = {"leave": {each.digest: each.bits for each in leave}, "python": python, "shadow": only_checks}
    return listed | (
        {"packages": recorder.packages, "recorded_build": recorder.build} if recorder else {"packages": None}
    )


def _entries(choice: Choice) -> Iterator[SkippedFile]:
    left_out = choice.left_out
    for command in sorted({test.command for test in left_out}):
        everyone = (test.id for test in choice.rows if test.command == command)
        for digest, bits, names in entries(command, everyone, {t.id for t in left_out if t.command == command}):
            yield SkippedFile(digest, bits, [RecordedTest(command, name) for name in names])
