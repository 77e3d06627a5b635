"""A step's record of what its tests touched: its stored form, and how it is carried from build to build.

The form is turned inside out, from each thing to those who touched it, so that a planner decodes only what changed.
"""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import RecordedTest, Recording, Row
from bk_dynamic.model.stored import Stored
from bk_dynamic.reuse_tests.logs import dependent_of

MOST_BYTES = 64 * 2**20  # Of one record, unpacked.


class _Version1(Stored):
    format: Literal["bk-dynamic-touches"]
    version: Literal[1]
    python: str
    targets: list[str]
    patterns: list[str]
    # Holders are numbered: first the tests, and then the work that is done once.
    tests: list[tuple[str, str, str, float, int]]  # Command, id, outcome, seconds, and when it ran.
    works: list[str]
    groups: list[str]  # Of dependents, as "0-17,20". Below, a number is a position in this list.
    entered: dict[str, str]  # By file, as "area=3 Shape.sides=0".
    things: dict[str, int]  # All others, dependents among them.


class TestRecord:
    """Its methods raise ValueError where it is damaged."""

    __test__ = False  # pytest would take it for a class of tests.

    def __init__(self, data: bytes) -> None:
        """Raises ValueError if it is damaged, too large or of a newer version."""
        unpacker = zlib.decompressobj(wbits=31)
        try:
            text = unpacker.decompress(data, MOST_BYTES)
        except zlib.error:
            raise ValueError("it is damaged") from None
        if not unpacker.eof:
            raise ValueError("it is too large" if unpacker.unconsumed_tail else "it is cut short")
        try:
            stored = self._stored = _Version1.model_validate_json(text)
        except ValueError:
            raise ValueError("it is damaged, or from a newer bk-dynamic") from None
        self.python, self.targets, self.patterns = stored.python, stored.targets, stored.patterns
        self.dependencies = stored.things
        self.code_files = stored.entered.keys()
        self._functions: dict[str, dict[str, int]] = {}

    @cached_property
    def tests(self) -> list[RecordedTest]:
        return [RecordedTest(row[0], row[1]) for row in self._stored.tests]

    @cached_property
    def rows(self) -> dict[RecordedTest, Row]:
        return dict(zip(self.tests, [Row(*row[2:]) for row in self._stored.tests], strict=True))

    @cached_property
    def dependents(self) -> list[str]:
        return [*[f"{log.TEST}\t{row[0]}\t{row[1]}" for row in self._stored.tests], *self._stored.works]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {dependent: number for number, dependent in enumerate(self.dependents)}

    def functions(self, file: str) -> Mapping[str, int]:
        """Those that were entered, each with the group that did."""
        if file not in self._functions:
            pairs = (each.split("=") for each in self._stored.entered.get(file, "").split())
            self._functions[file] = {name: int(group) for name, group in pairs}
        return self._functions[file]

    def members(self, group: int | None) -> Iterator[int]:
        if group is not None and not 0 <= group < len(self._stored.groups):
            raise ValueError("it is damaged")
        for span in () if group is None else self._stored.groups[group].split(","):
            first, _, last = span.partition("-")
            if int(last or first) >= len(self.dependents):
                raise ValueError("it is damaged")
            yield from range(int(first), int(last or first) + 1)

    def paths(self, kind: str) -> list[str]:
        start = f"{kind}\t"
        return [each.removeprefix(start) for each in self.dependencies if each.startswith(start)]

    def touches(self) -> Recording:
        touched: dict[str, set[str]] = {dependent: set() for dependent in self.dependents}
        groups = {label(log.FUNCTION, f, name): n for f in self.code_files for name, n in self.functions(f).items()}
        for each, group in (groups | self.dependencies).items():
            for number in self.members(group):
                touched[self.dependents[number]].add(each)
        return Recording(self.python, self.targets, self.patterns, self.rows, touched)


def write_record(touches: Recording) -> bytes:
    """Raises ValueError if it would be too large to read."""
    tests = list(map(dependent_of, touches.rows))
    works = sorted(touches.touched.keys() - set(tests))
    dependents: dict[str, list[int]] = defaultdict(list)
    for number, dependent in enumerate([*tests, *works]):
        for each in touches.touched.get(dependent, ()):
            dependents[each].append(number)
    groups: dict[str, int] = {}
    entered: dict[str, list[str]] = defaultdict(list)
    dependencies = {}
    for each in sorted(dependents):
        group = groups.setdefault(",".join(_spans(dependents[each])), len(groups))
        kind, *rest = each.split("\t")
        if kind == log.FUNCTION:
            entered[rest[0]].append(f"{rest[1]}={group}")
        else:
            dependencies[each] = group
    stored = {
        "format": "bk-dynamic-touches",
        "version": 1,
        "python": touches.python,
        "targets": list(touches.targets),
        "patterns": list(touches.patterns),
        "tests": [[*test, *row] for test, row in touches.rows.items()],
        "works": works,
        "groups": list(groups),
        "entered": {file: " ".join(names) for file, names in entered.items()},
        "things": dependencies,
    }
    text = json.dumps(stored, separators=(",", ":")).encode()
    if len(text) >= MOST_BYTES:
        raise ValueError(f"its record would be over {MOST_BYTES >> 20} MiB")
    return gzip.compress(text, 6, mtime=0)


def _spans(numbers: list[int]) -> Iterator[str]:
    first = numbers[0]
    for number, following in zip(numbers, [*numbers[1:], -1], strict=True):
        if following != number + 1:
            yield str(first) if first == number else f"{first}-{number}"
            first = following


def carried_forward(new: Recording, old: Recording, left_out: Collection[RecordedTest]) -> Recording:
    """Adds the rows of the tests that were left out, with the work that they lead to. None of it has changed."""
    kept = {test for test in left_out if test in old.rows and test in new.rows and not new.rows[test].ran_at}
    if not kept or new.python != old.python:
        return new
    touched = dict(new.touched)
    # A test can use a cached value or a registry by its name alone, so nothing leads from it to that work.
    by_name = (dependent for dependent in old.touched if dependent.startswith((log.KEPT, log.FILLED)))
    for dependent in _reached(old.touched, [log.SESSION, *by_name, *map(dependent_of, kept)]):
        touched[dependent] = touched.get(dependent, set()) | old.touched[dependent]
    rows = {test: old.rows[test] if test in kept else row for test, row in new.rows.items()}
    return Recording(new.python, new.targets, new.patterns, rows, touched)


def _reached(touched: Mapping[str, set[str]], start: Iterable[str]) -> set[str]:
    seen = {dependent for dependent in start if dependent in touched}
    left = list(seen)
    while left:
        more = (touched[left.pop()] & touched.keys()) - seen
        seen |= more
        left += more
    return seen
