"""The list of tests to leave out, as the planner writes it and as the job reads it.

It has one entry for each file: a digest of the ids of all its tests, and a bit for each that is left out. A file that
now has any other test has another digest, and so runs whole.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping


def entries(command: str, tests: Iterable[str], left_out: Collection[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the digest and the bits for each file that has a test to leave out, with those tests."""
    for digest, names in _files(command, tests):
        if spared := [name for name in names if name in left_out]:
            runs = "".join("0" if name in left_out else "1" for name in names)
            yield digest, f"{int(runs, 2):x}", spared


def listed(given: Mapping[str, str], command: str, tests: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for digest, names in _files(command, tests):
        if digest in given:
            runs = f"{int(given[digest], 16):b}".zfill(len(names))
            found.update(name for name, bit in zip(names, runs) if bit == "0")
    return found


def _files(command: str, tests: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    files: dict[str, set[str]] = {}
    for test in tests:
        files.setdefault(test.partition("::")[0], set()).add(test)
    for names in map(sorted, files.values()):
        yield hashlib.sha256("\0".join([command, *names]).encode(errors="replace")).hexdigest()[:14], names
