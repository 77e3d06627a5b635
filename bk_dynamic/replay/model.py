"""What past commits would have cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from bk_dynamic.model.inputs import Commit


@dataclass(slots=True)
class Cost:
    runs: int = 0  # Of a step.
    jobs: int = 0
    device_minutes: float = 0.0
    money: float = 0.0

    @staticmethod
    def sum(costs: "Sequence[Cost]") -> "Cost":
        return Cost(
            sum([cost.runs for cost in costs]),
            sum([cost.jobs for cost in costs]),
            sum([cost.device_minutes for cost in costs], 0.0),
            sum([cost.money for cost in costs], 0.0),
        )

    def add(self, other: "Cost", times: int = 1) -> None:
        self.runs += other.runs * times
        self.jobs += other.jobs * times
        self.device_minutes += other.device_minutes * times
        self.money += other.money * times


@dataclass(slots=True)
class FolderCost:
    """A folder's part of what a path or a registry key cost."""

    commits: int = 0
    jobs: float = 0.0  # A commit's are shared evenly among the folders that it touched, and so are its minutes.
    device_minutes: float = 0.0
    device_minutes_alone: float = 0.0  # Of the commits that touched no other; excluding the folder saves at most this.

    def add(self, cost: Cost, folders: int) -> None:
        self.commits += 1
        self.jobs += cost.jobs / folders
        self.device_minutes += cost.device_minutes / folders
        self.device_minutes_alone += cost.device_minutes * (folders == 1)


_Costly = TypeVar("_Costly", Cost, FolderCost)


def costliest(costs: Mapping[str, _Costly]) -> list[tuple[str, _Costly]]:
    return sorted(costs.items(), key=lambda pair: (-pair[1].device_minutes, -pair[1].jobs, pair[0]))


class PricedStep(NamedTuple):
    label: str
    hardware: str
    cost: Cost  # Of one run.
    basis: str  # jobs, timings, timeout, or none.


class Replayed(NamedTuple):
    commit: Commit
    steps: list[str]
    cost: Cost


@dataclass
class Replay:
    name: str  # Of the config.
    lanes: list[str]
    steps: dict[str, PricedStep]
    everything: list[str]  # The steps that run when nothing is filtered.
    commits: list[Replayed] = field(default_factory=list)
    by_step: dict[str, Cost] = field(default_factory=lambda: defaultdict(Cost))
    by_trigger: dict[str, Cost] = field(default_factory=lambda: defaultdict(Cost))
    by_folder: dict[str, dict[str, FolderCost]] = field(default_factory=dict)  # For each broad trigger.

    @property
    def has_prices(self) -> bool:
        return any(step.cost.money for step in self.steps.values())

    def total(self, hardware: str | None = None) -> Cost:
        total = Cost()
        for key, cost in self.by_step.items():
            if hardware in (None, self.steps[key].hardware):
                total.add(cost)
        return total

    def unfiltered(self, hardware: str | None = None) -> Cost:
        total = Cost()
        for key in self.everything:
            if hardware in (None, self.steps[key].hardware):
                total.add(self.steps[key].cost, len(self.commits))
        return total

    @property
    def hardware(self) -> list[str]:
        names = {self.steps[key].hardware for key in (*self.everything, *self.by_step)}
        return sorted(names, key=lambda name: (-self.total(name).device_minutes, name))

    def differences(self, other: "Replay") -> list[tuple[Commit, list[str], list[str]]]:
        """Each commit on which the two differ, with the steps that only this one runs and that only the other does."""
        pairs = (
            (mine.commit, set(mine.steps), set(theirs.steps))
            for mine, theirs in zip(self.commits, other.commits, strict=True)
        )
        return [(commit, sorted(here - there), sorted(there - here)) for commit, here, there in pairs if here != there]
