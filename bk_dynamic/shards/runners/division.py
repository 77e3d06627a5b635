"""How many shards a runner gets, and which files go to each."""

import math
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from bk_dynamic.injob.ties import Links
from bk_dynamic.model.text import count
from bk_dynamic.shards.budget import Budget, shortfall
from bk_dynamic.shards.packing import Packer, load

_LEAST_SECONDS = 0.001  # Reports round quick tests to 0, and files that weigh nothing would all go to one shard.


class Division(NamedTuple):
    files: Sequence[Sequence[str]]  # Of each shard. They are empty if the runner splits by itself.
    minutes: Sequence[float] = ()
    notes: Sequence[str] = ()


def parts_of(files: Sequence[str], by_folder: bool, together: Iterable[tuple[str, str]] = ()) -> dict[str, list[str]]:
    """Return what is never parted, each with its files: a folder, or a file with those that it is paired with."""
    links = Links()
    for one, other in together:
        links.join(one, other)
    parts: dict[str, list[str]] = {}
    for file in files:
        name = (posixpath.dirname(file) or ".") if by_folder else str(links.leader(file))
        parts.setdefault(name, []).append(file)
    return parts


def in_turn(parts: Mapping[str, list[str]], budget: Budget, noun: str) -> Division:
    """Deal the parts out one by one, which evens the shards since neighbours tend to be alike."""
    jobs, groups = min(budget.without_timings, len(parts)) or 1, list(parts.values())
    shards = [[file for group in groups[index::jobs] for file in group] for index in range(jobs)]
    return Division(shards, (), _too_few(jobs, budget.without_timings, noun))


def by_time(parts: Mapping[str, list[str]], seconds: Mapping[str, float], budget: Budget, noun: str) -> Division:
    default = budget.settings.unknown_file_seconds
    default = median(seconds.values()) if default is None else default
    weights = {
        name: max(sum(seconds.get(file, default) for file in files), _LEAST_SECONDS) for name, files in parts.items()
    }
    packer = Packer(weights, cut_files=False)
    if budget.fixed:
        shards = packer.over(budget.fixed)
    else:
        shards = packer.within(max(budget.limit - budget.setup, 0.0), budget.settings.max_shards)
    unknown = sum(map(len, parts.values())) - len(seconds)
    notes = [f"{count(unknown, 'file')} without timings counted as {default:.0f} s each"] if unknown else []
    notes += [*_too_few(len(shards), budget.fixed or 0, noun), *filter(None, [shortfall(packer, shards, budget)])]
    return Division(
        [[file for unit in shard for name in unit.tests for file in parts[name]] for shard in shards],
        [round((load(shard) + budget.setup) / 60, 2) for shard in shards],
        notes,
    )


def for_own_split(seconds: Mapping[str, float], files: int | None, budget: Budget) -> Division:
    """Count the shards of a runner that splits by itself. Most fail on an empty one, so each gets a known file."""
    if not seconds:
        jobs = min(budget.without_timings, files or budget.without_timings)
        return Division([()] * jobs, (), _too_few(jobs, budget.without_timings, "file"))
    total, room = sum(seconds.values()), budget.limit - budget.setup
    needed = math.ceil(total / room - 1e-9) if room > 0 else budget.settings.max_shards
    if budget.fixed:
        jobs = min(budget.fixed, files or budget.fixed)
    else:
        jobs = max(min(needed, budget.settings.max_shards, files or len(seconds)), 1)
    minutes = (total / jobs + budget.setup) / 60
    notes = _too_few(jobs, budget.fixed or 0, "file")
    if minutes * 60 > budget.limit * (1 + 1e-9):
        notes.append(f"{count(jobs, 'shard')} cannot meet the target of {budget.limit / 60:g} min")
    return Division([()] * jobs, [round(minutes, 2)] * jobs, notes)


def _too_few(jobs: int, wanted: int, noun: str) -> list[str]:
    return [f"it has too few {noun}s for {wanted} shards"] if jobs < wanted else []
