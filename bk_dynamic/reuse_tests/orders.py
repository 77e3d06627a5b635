"""What a job is told: what to record, and which tests to leave out."""

import posixpath
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from bk_dynamic.injob.recording.skip_list import entries
from bk_dynamic.model.recording import Choice, RecordedTest

_MOST_PACKAGES = 300
_MOST_CHARACTERS = 14_000  # Of the list, before it is packed. It travels in one variable, beside our code.


class SkippedFile(NamedTuple):
    digest: str
    bits: str
    tests: list[RecordedTest]


def packages(files: Collection[str]) -> list[str]:
    """The names under which the repository's Python may be installed: those of its top packages and modules."""
    names: set[str] = set()
    for path in (path for path in files if path.endswith(".py") and "\n" not in path):
        folder, name = posixpath.split(path)
        if name == "__init__.py" and posixpath.join(posixpath.dirname(folder), name) not in files:
            names.add(posixpath.basename(folder))
        names.add(path.removeprefix("src/").partition("/")[0])
    return sorted(sorted(names - {""}, key=lambda name: (name.endswith(".py"), name))[:_MOST_PACKAGES])


def leave_list(choice: Choice) -> list[SkippedFile]:
    """If it is too long, the files that save least are dropped from it, and so run."""
    found = sorted(_entries(choice), key=lambda entry: -sum(choice.rows[test].seconds for test in entry.tests))
    kept, room = [], _MOST_CHARACTERS
    for entry in found:
        if (size := len(entry.digest) + len(entry.bits) + 6) <= room:
            kept.append(entry)
            room -= size
    return kept


def orders(leave: list[SkippedFile], python: str, names: list[str] | None, shadow: bool) -> dict[str, Any]:
    """The part of a job's plan that injob/recording/ reads. Without `names`, the job records nothing."""
    return {"leave": {each.digest: each.bits for each in leave}, "python": python, "packages": names, "shadow": shadow}


def _entries(choice: Choice) -> Iterator[SkippedFile]:
    left_out = choice.left_out
    for command in sorted({test.command for test in left_out}):
        everyone = (test.id for test in choice.rows if test.command == command)
        for digest, bits, names in entries(command, everyone, {t.id for t in left_out if t.command == command}):
            yield SkippedFile(digest, bits, [RecordedTest(command, name) for name in names])
