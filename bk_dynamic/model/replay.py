"""What past commits would have cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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


class PricedStep(NamedTuple):
    label: str
    hardware: str
    cost: Cost  # Of one run.
    basis: str  # timings, timeout, or none.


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
