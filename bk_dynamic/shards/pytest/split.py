"""How many shards a step gets, and which tests go to each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bk_dynamic.injob.ownership import Test, may_cut, owner, positional_names, without_positions
from bk_dynamic.model.text import count, some
from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.budget import Budget, shortfall
from bk_dynamic.shards.packing import Packer, load
from bk_dynamic.shards.pytest.prelude import owners
from bk_dynamic.shards.pytest.weights import SourceParts, Weights

IsTied = Callable[[str], bool]  # Whether the tests of a file need each other.


class Split(NamedTuple):
    jobs: int
    files: Mapping[str, Any]  # Who owns what; all else goes by hash.
    minutes: Sequence[float] = ()
    notes: Sequence[str] = ()
    hash_functions: bool = False  # Whether a file that is not in `files` is cut.

    def ownership(self) -> dict[str, Any]:
        """Return the part of a job's plan that injob/ownership.py reads."""
        positional = sorted(set(re.findall(r"([^-\[]+)#[\]-]", " ".join(_cases(self.files)))))
        return {
            "count": self.jobs,
            "files": self.files,
            "hash_functions": self.hash_functions,
            "positional": positional,
        }


def _cases(files: Mapping[str, Any]) -> Iterator[str]:
    for functions in files.values():
        for cases in functions.values() if isinstance(functions, dict) else ():
            yield from cases if isinstance(cases, dict) else ()


def by_hash(listing: SourceParts, wanted: int) -> Split:
    """Split tests that have no timings. A shard that the hash leaves idle gets a file or function of the fullest."""
    jobs = min(wanted, len(listing.parts)) if listing.complete else wanted
    notes = [f"it has too few tests for {wanted} shards"] if jobs < wanted else []
    hashed = Split(jobs, {}, (), notes, listing.by_function)
    plan = hashed.ownership()
    files: dict[str, Any] = {}
    shards: list[list[Test]] = [[] for _ in range(jobs)]
    for file, function in listing.parts:
        test = Test(file, file, function)
        shards[owner(plan, test, whole_file=not function)].append(test)
    for index in (index for index, shard in enumerate(shards) if not shard):
        if len(fullest := max(shards, key=len)) > 1:
            test = fullest.pop()
            files[test.file] = {**files.get(test.file, {}), test.function: index} if test.function else index
    return hashed._replace(files=files)


def by_time(weights: Weights, budget: Budget, is_tied: IsTied, fits: Callable[[Split], bool]) -> Split:
    """Split tests by their timings, ever more coarsely until the plan `fits` in the step."""
    notes, shared = [], weights.needed_setup
    if weights.unknown_files:
        notes.append(
            f"{count(weights.unknown_files, 'file')} without timings counted as {weights.unknown_seconds:.0f} s each"
        )
    for seconds, cut, coarser in _grains(weights.seconds, budget.settings.cut_files):
        split = _packed(
            seconds, shared if cut else _summed(shared, lambda group: split_id(group)[0]), cut, budget, is_tied
        )
        split = split._replace(notes=[*notes, *filter(None, [coarser]), *split.notes])
        if fits(split):
            return split
    heaviest = sorted(split.files, key=lambda file: -seconds[file])
    split = split._replace(notes=[*split.notes, "the shortest files go by hash, to keep the plan small"])
    while not fits(split) and heaviest:
        heaviest = heaviest[: len(heaviest) // 2]
        split = split._replace(files={file: split.files[file] for file in heaviest})
    return split


def _packed(seconds: dict[str, float], shared: dict[str, float], cut: bool, budget: Budget, is_tied: IsTied) -> Split:
    """Pack the tests, and keep tied files whole. Only the files that the packer would cut are read."""
    tied: set[str] = set()

    def part_of(test: str) -> str:
        file = split_id(test)[0]
        return file if file in tied else test

    while True:
        packer = Packer(_summed(seconds, part_of), cut, _summed(shared, part_of))
        if budget.fixed:
            shards = packer.over(budget.fixed)
        else:
            shards = packer.within(max(budget.limit - budget.setup, 0.0), budget.settings.max_shards)
        cut_files = {unit.path[0] for shard in shards for unit in shard if len(unit.path) > 1}
        if not (more := set(filter(is_tied, cut_files - tied))):
            break
        tied |= more
    notes = [f"not cut, since its tests need each other: {some(sorted(tied))}"] if tied else []
    notes += [f"it has too few tests for {budget.fixed} shards"] if len(shards) < (budget.fixed or 0) else []
    notes += filter(None, [shortfall(packer, shards, budget)])
    minutes = [round((load(shard) + budget.setup) / 60, 2) for shard in shards]
    return Split(len(shards), owners(shards) if len(shards) > 1 else {}, minutes, notes)


def _grains(seconds: dict[str, float], cut_files: bool) -> Iterator[tuple[dict[str, float], bool, str]]:
    """Yield, from fine to coarse: the times of what may be parted, whether files are cut, and a note for the plan."""
    positional = positional_names(split_id(test)[2] for test in seconds if "0" in test)

    def case_of(test: str) -> str:
        file, function, case = split_id(test)
        return f"{file}::{function}{without_positions(case, positional)}" if function and may_cut(file) else file

    if cut_files:
        cases = _summed(seconds, case_of)
        yield cases, True, ""
        functions = _summed(cases, lambda test: "::".join(filter(None, split_id(test)[:2])))
        yield functions, True, "no function is cut, to keep the plan small"
    files = _summed(seconds, lambda test: split_id(test)[0])
    yield files, False, "no file is cut, to keep the plan small" if cut_files else ""


def _summed(seconds: dict[str, float], part_of: Callable[[str], str]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for test, each in seconds.items():
        part = part_of(test)
        totals[part] = totals.get(part, 0.0) + each
    return totals
