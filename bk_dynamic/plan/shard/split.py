"""How many shards a step gets, and which tests go to each."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.text import count
from bk_dynamic.plan.shard.weights import Weights
from bk_dynamic.shards.packing import Packer, Shard, load, slowest, split_id
from bk_dynamic.shards.prelude import owners

_OF_TIMEOUT = 0.9  # Times drift, and a shard that reaches its timeout is killed.


class Budget(NamedTuple):
    settings: ShardSettings
    timeout_minutes: float | None
    measured_setup: float
    fixed: int | None  # An explicit `parallelism`.

    @property
    def setup(self) -> float:
        return self.settings.setup_minutes * 60 + self.measured_setup

    @property
    def limit(self) -> float:
        return 60 * min(self.settings.target_minutes, (self.timeout_minutes or float("inf")) * _OF_TIMEOUT)


class Split(NamedTuple):
    jobs: int
    files: dict[str, Any]  # Who owns what; all else goes by hash.
    minutes: Sequence[float] = ()
    notes: Sequence[str] = ()


def by_hash(budget: Budget) -> Split:
    return Split(budget.fixed or min(budget.settings.initial, budget.settings.max_shards), {})


def by_time(weights: Weights, budget: Budget, fits: Callable[[Split], bool]) -> Split:
    """`fits` says whether a plan is small enough to travel in the step. If not, coarser ones are tried."""
    notes = []
    if weights.unknown_files:
        notes.append(
            f"{count(weights.unknown_files, 'file')} without timings counted as {weights.unknown_seconds:.0f} s each"
        )
    for seconds, cut, coarser in _grains(weights.seconds, budget.settings.cut_files):
        packer = Packer(seconds, cut)
        if budget.fixed:
            shards = packer.into(budget.fixed)
        else:
            shards = packer.within(max(budget.limit - budget.setup, 0.0), budget.settings.max_shards)
        shards += [[]] * ((budget.fixed or 0) - len(shards))
        minutes = [round((load(shard) + budget.setup) / 60, 2) for shard in shards]
        said = [*notes, *filter(None, (coarser, _shortfall(packer, shards, budget)))]
        split = Split(len(shards), owners(shards) if len(shards) > 1 else {}, minutes, said)
        if fits(split):
            return split
    heaviest = sorted(split.files, key=lambda file: -seconds[file])
    split = split._replace(notes=[*split.notes, "the shortest files go by hash, to keep the plan small"])
    while not fits(split) and heaviest:
        heaviest = heaviest[: len(heaviest) // 2]
        split = split._replace(files={file: split.files[file] for file in heaviest})
    return split


def _grains(seconds: dict[str, float], cut_files: bool) -> Iterator[tuple[dict[str, float], bool, str]]:
    if cut_files:
        yield seconds, True, ""
        yield _summed(seconds, 2), True, "no function is cut, to keep the plan small"
    yield _summed(seconds, 1), False, "no file is cut, to keep the plan small" if cut_files else ""


def _summed(seconds: dict[str, float], depth: int) -> dict[str, float]:
    totals: dict[str, float] = {}
    for test, each in seconds.items():
        name = "::".join(filter(None, split_id(test)[:depth]))
        totals[name] = totals.get(name, 0.0) + each
    return totals


def _shortfall(packer: Packer, shards: list[Shard], budget: Budget) -> str:
    target = f"the target of {budget.limit / 60:g} min"
    if slowest(shards) + budget.setup <= budget.limit * (1 + 1e-9):
        return ""
    if budget.setup >= budget.limit:
        return f"setup alone takes {budget.setup / 60:.1f} min, over {target}"
    if packer.longest + budget.setup > budget.limit:
        return f"{packer.longest_name} alone takes {(packer.longest + budget.setup) / 60:.1f} min, over {target}"
    return f"{'its parallelism' if budget.fixed else 'max_shards'} does not allow {target}"
