"""A step's record of what its tests touched, as it is stored.

The form is turned inside out, from each dependency to its dependents, so that a planner decodes only what changed.
"""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Literal

from bk_dynamic.injob.recording import log
from bk_dynamic.model.recording import RecordedTest, Recording, Row, RowOutcome
from bk_dynamic.model.stored import Stored, UnreadableError, read_stored
from bk_dynamic.reuse_tests.logs import dependent_of

MOST_BYTES = 64 * 2**20  # Of one record, unpacked.


class _Document(Stored):
    """Both versions have these fields. The recorder of version 1 saw less, and stored names in place of digests."""

    format: Literal["bk-dynamic-touches"]
    version: Literal[1, 2]
    python: str
    targets: list[str]
    patterns: list[str]
    # Dependents are numbered: first the tests, and then the work that is done once.
    tests: list[tuple[str, str, RowOutcome, float, int]]  # Command, id, outcome, seconds, and when it ran.
    works: list[str]
    groups: list[str]  # Of dependents, as "0-17,20". Below, a number is a position in this list.
    entered: dict[str, str]  # By file, as "area=3 Shape.sides=0".
    things: dict[str, int]  # All other dependencies, with dependents among them.


class TestRecord:
    """A stored record, opened. Its methods raise ValueError where it is damaged."""

    __test__ = False  # pytest would take it for a class of tests.

    def __init__(self, data: bytes) -> None:
        """Open a record. Raises ValueError if it is damaged, too large or of a newer version."""
        unpacker = zlib.decompressobj(wbits=31)
        try:
            text = unpacker.decompress(data, MOST_BYTES)
        except zlib.error:
            raise ValueError("it is damaged") from None
        if not unpacker.eof:
            raise ValueError("it is too large" if unpacker.unconsumed_tail else "it is cut short")
        try:
            stored = self._stored = read_stored(_Document, text)
        except UnreadableError as error:
            raise ValueError(f"it {error}") from None
        self.python, self.targets, self.patterns = stored.python, stored.targets, stored.patterns
        self.dependencies, self.is_outdated = stored.things, stored.version == 1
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
        """Name the functions of a file that were entered, each with the group that did."""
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

    def sources(self, file: str) -> list[str]:
        """Name the functions and classes of a file whose source or bytecode was read."""
        return self._sources.get(file, [])

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file, _, name in (each.partition("\t") for each in self.paths(log.SOURCE)):
            found.setdefault(file, []).append(name)
        return found

    def fixtures(self, names: Collection[str]) -> list[str]:
        """List the labels of the wider fixtures that have one of these names."""
        works = self.dependencies if names else ()
        return [each for each in works if each.startswith(log.FIXTURE) and each.rpartition("\t")[2] in names]

    @cached_property
    def needs(self) -> dict[RecordedTest, list[RecordedTest]]:
        """The tests whose work each test used, such as a file that they wrote."""
        found: dict[RecordedTest, list[RecordedTest]] = {}
        for needed in self.paths(log.TEST):
            for number in self.members(self.dependencies[f"{log.TEST}\t{needed}"]):
                if number < len(self.tests) and (test := RecordedTest(*needed.split("\t", 1))) in self.rows:
                    found.setdefault(self.tests[number], []).append(test)
        return found


def write_record(recording: Recording) -> bytes:
    """Pack a recording. Raises ValueError if it would be too large to read."""
    tests = list(map(dependent_of, recording.rows))
    works = sorted(recording.touched.keys() - set(tests))
    dependents: dict[str, list[int]] = defaultdict(list)
    for number, dependent in enumerate([*tests, *works]):
        for each in recording.touched.get(dependent, ()):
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
        "version": 2,
        "python": recording.python,
        "targets": list(recording.targets),
        "patterns": list(recording.patterns),
        "tests": [[*test, *row] for test, row in recording.rows.items()],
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
