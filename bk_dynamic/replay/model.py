"""What past commits would have cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from bk_dynamic.model.findings import Place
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

    def minus(self, other: "Cost") -> "Cost":
        change = Cost.sum([self])
        change.add(other, -1)
        return change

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
    jobs_alone: int = 0

    @property
    def alone(self) -> Cost:
        return Cost(jobs=self.jobs_alone, device_minutes=self.device_minutes_alone)

    def add(self, cost: Cost, folders: int) -> None:
        self.commits += 1
        self.jobs += cost.jobs / folders
        self.device_minutes += cost.device_minutes / folders
        if folders == 1:
            self.device_minutes_alone += cost.device_minutes
            self.jobs_alone += cost.jobs


_Costly = TypeVar("_Costly", Cost, FolderCost)


def costliest(costs: Mapping[str, _Costly]) -> list[tuple[str, _Costly]]:
    return sorted(costs.items(), key=lambda pair: (-pair[1].device_minutes, -pair[1].jobs, pair[0]))


Basis = Literal["jobs", "timings", "timeout", "none"]


class PricedStep(NamedTuple):
    label: str
    hardware: str
    cost: Cost  # Of one run.
    basis: Basis  # Where its minutes come from.
    has_devices: bool  # It has a preset, or asks for several devices.


class Replayed(NamedTuple):
    commit: Commit
    steps: list[str]
    cost: Cost
    triggers: list[str]  # What selected each step: a path, a registry key, or another cause in brackets.


@dataclass(frozen=True)
class Unwatched:
    folder: str  # The widest that holds no watched file; or a file, if it lies beside one.
    commits: int
    files: Sequence[str]


@dataclass(frozen=True)
class Saving:
    """An edit to the CI files, and the most that it would save."""

    kind: Literal["after", "paths", "run_all", "exclude"]
    subject: str  # A step's key, or a path.
    text: str
    cost: Cost
    place: Place | None = None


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
    unwatched: list[Unwatched] = field(default_factory=list)
    savings: list[Saving] = field(default_factory=list)
    pull_requests: int = 0  # If the commits are taken as pushes to them.
    without_defer: Cost | None = None  # All that the changes selected, if the config has `defer`.

    @cached_property
    def has_minutes(self) -> bool:
        return any(self.steps[key].cost.device_minutes for key in self.everything)

    @cached_property
    def has_devices(self) -> bool:
        return any(step.has_devices for step in self.steps.values())

    @property
    def unit(self) -> str:
        """What `size` counts."""
        if not self.has_minutes:
            return "jobs"
        return "device-minutes" if self.has_devices else "minutes"

    def size(self, cost: Cost | FolderCost) -> float:
        return cost.device_minutes if self.has_minutes else cost.jobs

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

    def step_changes(self, other: "Replay") -> list[tuple[str, Cost]]:
        """List each step that costs more or less here than in the other, the largest change first."""
        changes = {
            key: self.by_step.get(key, Cost()).minus(other.by_step.get(key, Cost()))
            for key in self.by_step.keys() | other.by_step.keys()
        }
        differing = [
            (key, cost) for key, cost in changes.items() if cost.jobs or round(cost.device_minutes + cost.money, 2)
        ]
        return sorted(differing, key=lambda pair: (-abs(pair[1].device_minutes), -abs(pair[1].jobs), pair[0]))

    def saved_share(self, cost: Cost, whole: Cost) -> float:
        return 1 - self.size(cost) / self.size(whole) if self.size(whole) else 0.0

    def differences(self, other: "Replay") -> list[tuple[Commit, list[str], list[str]]]:
        """List each commit on which the two differ, with the steps that only this one runs and only the other."""
        pairs = (
            (mine.commit, set(mine.steps), set(theirs.steps))
            for mine, theirs in zip(self.commits, other.commits, strict=True)
        )
        return [(commit, sorted(here - there), sorted(there - here)) for commit, here, there in pairs if here != there]
