"""Packs tests into shards: longest first onto the lightest, cutting a file only when it does not fit."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from bk_dynamic.model.timings import groups_of, split_id

_SLACKS = (1.004, 1.01, 1.02, 1.04)  # Over the ideal. Closer than the first, files are cut for no real gain.
_TOLERANCE = 1e-9
# How deep to cut (files, functions, cases), and the share of a shard's room that a unit may take uncut.
_ATTEMPTS = ((1, 1.0), (2, 1.0), (3, 1.0), (3, 0.0))
MayCut = Callable[[tuple[str, ...]], bool]


class Unit(NamedTuple):
    """Tests that stay together."""

    seconds: float  # With all of `shared`.
    path: tuple[str, ...]  # A file; then a function in it; then a case of that.
    tests: list[str]
    # Each group of tests whose set-up it needs, with the seconds. A shard pays each once, however many units need it.
    shared: tuple[tuple[str, float], ...] = ()


Shard = list[Unit]


def load(shard: Shard) -> float:
    needed = [setup for unit in shard for setup in unit.shared]
    paid_twice = sum(seconds for _, seconds in needed) - sum(dict(needed).values())
    return sum(unit.seconds for unit in shard) - paid_twice


def slowest(shards: Iterable[Shard]) -> float:
    return max(map(load, shards), default=0.0)


class Packer:
    def __init__(
        self, seconds: Mapping[str, float], cut_files: bool = True, shared: Mapping[str, float] | None = None
    ) -> None:
        """`shared` holds the seconds that a shard spends if it has any test of a file, class or function."""
        self._seconds, self._cut_files, self._shared = seconds, cut_files, shared or {}
        self._files = self._group(sorted(seconds), 1)
        self._cuts: dict[tuple[str, ...], list[Unit]] = {}
        self.total = sum(unit.seconds for unit in self._files)
        alone = ((test, each + sum(dict(self._setup_of([test])).values())) for test, each in seconds.items())
        pieces = (
            (alone if shared else seconds.items())
            if cut_files
            else ((unit.path[0], unit.seconds) for unit in self._files)
        )
        self.longest_name, self.longest = max(pieces, key=lambda pair: pair[1], default=("", 0.0))

    def into(self, count: int) -> list[Shard]:
        """Return `count` shards, as even as they get, less any that would save no time."""
        best = self.over(count)
        return self._fewest(slowest(best), len(best) - 1) or best

    def over(self, count: int) -> list[Shard]:
        """Return `count` shards, as even as they get, less any that would have no test."""
        return self._even(min(count, len(self._seconds)) or 1, lambda _: self._cut_files)

    def within(self, budget: float, most: int) -> list[Shard]:
        """Return the fewest shards that fit the budget, or the longest test if that is longer; else the best."""
        return self._fewest(max(budget, self.longest), most) or self.into(most)

    def _fewest(self, capacity: float, most: int) -> list[Shard] | None:
        least = max(1, math.ceil(self.total / capacity - _TOLERANCE)) if capacity else 1
        capacity *= 1 + _TOLERANCE
        for count in range(least, min(most, len(self._seconds) or 1) + 1):
            for depth, room in _ATTEMPTS if self._cut_files else _ATTEMPTS[:1]:
                found = self._fill(count, capacity * room, partial(_is_above, {}, depth))
                if slowest(found) <= capacity:
                    # Filling to the brim leaves no room for drift, so even out what had to be cut anyway.
                    units = sorted((unit for shard in found for unit in shard), key=lambda unit: len(unit.path))
                    depths = {unit.path[0]: len(unit.path) for unit in units}
                    even = self._even(count, partial(_is_above, depths, 1)) if depth > 1 else found
                    return min(even, found, key=slowest)
        return None

    def _even(self, count: int, may_cut: MayCut) -> list[Shard]:
        ideal = max(self.total / count, self.longest)
        best = self._fill(count, ideal, lambda _: False)
        for slack in _SLACKS:
            if slowest(best) <= ideal * slack:
                return best
            best = min(best, self._fill(count, ideal * slack, may_cut), key=slowest)
        if slowest(best) <= ideal * _SLACKS[-1]:
            return best
        scattered = self._fill(count, 0.0, may_cut)
        return scattered if slowest(scattered) * _SLACKS[0] < slowest(best) else best

    def _fill(self, count: int, capacity: float, may_cut: MayCut) -> list[Shard]:
        shards: list[Shard] = [[] for _ in range(count)]
        loads = [0.0] * count
        homes: dict[str, dict[int, None]] = {}
        paid: list[set[str]] = [set() for _ in range(count)]

        def load_with(unit: Unit, index: int) -> float:
            return loads[index] + unit.seconds - sum(seconds for group, seconds in unit.shared if group in paid[index])

        waiting = [(-unit.seconds, unit.path, unit) for unit in self._files]
        heapq.heapify(waiting)
        while waiting:
            unit = heapq.heappop(waiting)[2]
            home = homes.setdefault(unit.path[0], {})
            index = min(home, key=loads.__getitem__, default=None)
            if index is None or load_with(unit, index) > capacity:
                lightest = loads.index(min(loads))
                index = min([lightest, *home], key=partial(load_with, unit)) if unit.shared else lightest
            if load_with(unit, index) > capacity and len(unit.tests) > 1 and len(unit.path) < 3 and may_cut(unit.path):
                for part in self._cut(unit):
                    heapq.heappush(waiting, (-part.seconds, part.path, part))
                continue
            shards[index].append(unit)
            loads[index] = load_with(unit, index)
            paid[index].update(group for group, _ in unit.shared)
            home[index] = None
        for _ in range(8 * count):
            if max(loads) <= capacity or not _exchange(shards, loads):
                break
        return [shard for shard in shards if shard] or [[]]

    def _cut(self, unit: Unit) -> list[Unit]:
        if unit.path not in self._cuts:
            self._cuts[unit.path] = self._group(unit.tests, len(unit.path) + 1)
        return self._cuts[unit.path]

    def _group(self, tests: list[str], depth: int) -> list[Unit]:
        groups: dict[tuple[str, ...], list[str]] = {}
        for test in tests:
            groups.setdefault(split_id(test)[:depth], []).append(test)
        return [self._unit(path, group) for path, group in groups.items()]

    def _unit(self, path: tuple[str, ...], tests: list[str]) -> Unit:
        shared = self._setup_of(tests) if self._shared else ()
        return Unit(sum(map(self._seconds.__getitem__, tests)) + sum(dict(shared).values()), path, tests, shared)

    def _setup_of(self, tests: list[str]) -> tuple[tuple[str, float], ...]:
        groups = {group for test in tests for group in groups_of(test) if group in self._shared}
        return tuple((group, self._shared[group]) for group in sorted(groups))


def _can_move(unit: Unit) -> bool:
    """Whether its seconds are the same in any shard. Those of a part of a file depend on what set-up is there."""
    return len(unit.path) == 1 or not unit.shared


def _is_above(depths: Mapping[str, int], default: int, path: tuple[str, ...]) -> bool:
    return len(path) < depths.get(path[0], default)


def _exchange(shards: list[Shard], loads: list[float]) -> bool:
    """Lighten the heaviest shard by one move or swap, if there is one."""
    heavy = loads.index(max(loads))
    for light in sorted(range(len(shards)), key=loads.__getitem__):
        gap = loads[heavy] - loads[light]
        takers = [Unit(0.0, (), []), *sorted(filter(_can_move, shards[light]))]
        weights = [unit.seconds for unit in takers]
        swaps = [
            (abs(given.seconds - taken.seconds - gap / 2), given, taken)
            for given in filter(_can_move, shards[heavy][:64])
            for near in [bisect_left(weights, given.seconds - gap / 2)]
            for taken in takers[max(near - 1, 0) : near + 1]
            if gap * 1e-6 < given.seconds - taken.seconds < gap * (1 - 1e-6)
        ]
        if swaps:
            _, given, taken = min(swaps)
            for unit, source, target in ((given, heavy, light), (taken, light, heavy)):
                if unit.tests:
                    shards[source].remove(unit)
                    shards[target].append(unit)
                    loads[source] -= unit.seconds
                    loads[target] += unit.seconds
            return True
    return False
