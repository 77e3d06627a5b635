"""Keeps tests that need each other in one shard, and in one attempt."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .ownership import Test, may_cut, owner
from .source_ties import ORDERING_MARKS, TYING_MARKS


class Collected(NamedTuple):
    test: Test
    marks: Sequence[Any] = ()  # pytest's, each with a name, args and kwargs.
    generated: bool = False  # A library such as parameterized made its function, and named it.
    values: Sequence[object] = ()  # Of its parameters.


class Bundle(NamedTuple):
    """Tests that run together or not at all."""

    shard: int
    tests: list[Test]


def bundles(plan: Mapping[str, Any], found: Sequence[Collected], source_ties: Callable[[str], bool]) -> list[Bundle]:
    """Group the tests that belong together. `source_ties` reads a file, so only files to be parted are asked about."""
    files = {each.test.file for each in found}
    named: dict[str, set[str]] = {}
    for each in found:
        for mark in each.marks:
            if mark.name in TYING_MARKS and isinstance(mark.kwargs.get("name"), str):
                named.setdefault(mark.kwargs["name"], set()).add(each.test.file)
    needs = [set(_needed_files(each, files, named)) for each in found]
    whole = _tied_files(plan, found, source_ties).union(*needs)
    counted = _counted_functions(found)
    links = Links()
    for each, needed in zip(found, needs):
        test = each.test
        for key in (*({test.file} & whole), *({(test.file, test.function)} & counted), *needed, *_groups(each)):
            links.join(key, test.id)
    grouped: dict[Hashable, list[Test]] = {}
    for each in found:
        grouped.setdefault(links.leader(each.test.id), []).append(each.test)
    return [Bundle(owner(plan, min(tests), min(tests).file in whole), tests) for tests in grouped.values()]


class Links:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._above: dict[Hashable, Hashable] = {}

    def leader(self, key: Hashable) -> Hashable:
        passed = []
        while key in self._above:
            passed.append(key)
            key = self._above[key]
        self._above.update(dict.fromkeys(passed, key))
        return key

    def join(self, one: Hashable, other: Hashable) -> None:
        if self.leader(one) != self.leader(other):
            self._above[self.leader(other)] = self.leader(one)


def _tied_files(plan: Mapping[str, Any], found: Sequence[Collected], source_ties: Callable[[str], bool]) -> set[str]:
    owners: dict[str, set[int]] = {}
    for each in found:
        owners.setdefault(each.test.file, set()).add(owner(plan, each.test))
    marked = {each.test.file for each in found if any(mark.name in TYING_MARKS for mark in each.marks)}
    return marked | {file for file in owners if not may_cut(file) or (len(owners[file]) > 1 and source_ties(file))}


def _counted_functions(found: Sequence[Collected]) -> set[tuple[str, str]]:
    """Return the functions whose ids count 0, 1, 2, as with `ids=range(3)`. Those too are positions."""
    numbers: dict[tuple[str, str], set[str]] = {}
    for each in found:
        plain = {str(value) for value in each.values if type(value) in (int, str)}
        parts = (part for part in each.test.case[1:-1].split("-") if part.isdecimal() and part not in plain)
        numbers.setdefault((each.test.file, each.test.function), set()).update(parts)
    return {function for function, seen in numbers.items() if seen and seen == set(map(str, range(len(seen))))}


def _groups(each: Collected) -> Iterator[Hashable]:
    """Yield the groups that a test is in: as tuples, so that no file or test has the same name."""
    for mark in each.marks:
        if mark.name == "xdist_group":
            yield "xdist", str(mark.args[0] if mark.args else mark.kwargs.get("name", "default"))
        elif mark.name in ORDERING_MARKS and (mark.args or not mark.kwargs or {"index", "order"} & set(mark.kwargs)):
            yield ("numbered",)  # The order is the whole session's, not one file's.
    # test_a_0, test_a_1: the number is a position, which may mean another value in each process.
    if each.generated and (match := re.fullmatch(r"(.*)_\d+", each.test.function)):
        yield each.test.file, match[1]


def _needed_files(each: Collected, files: set[str], named: Mapping[str, set[str]]) -> Iterator[str]:
    """Yield the files whose tests a mark names: by an id, from whatever folder, or by another mark's `name`."""
    for mark in each.marks:
        for keyword in ("depends", "on", "after", "before") if mark.name in TYING_MARKS else ():
            given = mark.kwargs.get(keyword, ())
            for name in map(str, given if isinstance(given, (list, tuple, set)) else [given]):
                if name in named and (mark.name != "dependency" or mark.kwargs.get("scope") in ("session", "package")):
                    yield from named[name]
                written = "/" + name.partition("::")[0]
                if may_cut(written):
                    yield from (file for file in files if f"/{file}".endswith(written) or written.endswith(f"/{file}"))
