"""What a report says. Minutes are device-minutes, except for how long a job ran or waited."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bk_dynamic.history.results import Suspects
from bk_dynamic.history.summary import BuildFacts, Run

Saving = Literal["paths", "reuse", "deferred"]
SAVINGS: tuple[Saving, ...] = ("paths", "reuse", "deferred")


@dataclass
class Amounts:
    spent: float = 0.0
    saved: dict[Saving, float] = field(default_factory=lambda: dict.fromkeys(SAVINGS, 0.0))

    @property
    def all_saved(self) -> float:
        return sum(self.saved.values())

    @property
    def unfiltered(self) -> float:
        """What it would have taken to run every step."""
        return self.spent + self.all_saved


@dataclass
class Cost:
    minutes: Amounts = field(default_factory=Amounts)
    money: Amounts = field(default_factory=Amounts)  # Of the hardware that has a price.
    spent_by_basis: dict[str, float] = field(default_factory=dict)
    saved_by_basis: dict[str, float] = field(default_factory=dict)

    @property
    def is_estimated(self) -> bool:
        """Whether any of the minutes that were spent are."""
        return any(minutes for basis, minutes in self.spent_by_basis.items() if basis != "measured")


class TimedRun(NamedTuple):
    minutes: float  # Of its slowest job.
    build: int
    url: str


@dataclass
class StepTotals:
    key: str
    latest: Run
    hardware: str
    cost: Cost = field(default_factory=Cost)
    runs: int = 0
    failures: int = 0
    flaky_runs: int = 0
    flaky_minutes: float = 0.0
    slowest: list[TimedRun] = field(default_factory=list)  # A heap.
    recent: list[float] = field(default_factory=list)  # The slowest job of each of its newest runs.
    queued_minutes: float = 0.0
    queued_runs: int = 0  # Those whose wait is known.
    slow_tests: dict[str, list[float]] = field(default_factory=dict)  # Of its newest runs: their minutes in each run.
    slow_test_minutes: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # What each has cost.
    failed_tests: set[str] = field(default_factory=set)

    @property
    def mean_queue(self) -> float | None:
        return self.queued_minutes / self.queued_runs if self.queued_runs else None


@dataclass(frozen=True)
class Flaky:
    step: str
    test: str | None
    failures: int
    runs: int
    minutes: float  # That retries and rebuilds cost.
    message: str
    latest: BuildFacts


@dataclass(frozen=True)
class Broken:
    step: str
    test: str | None
    message: str
    since: BuildFacts
    latest: BuildFacts
    last_pass: BuildFacts | None
    suspects: Suspects | None


@dataclass(frozen=True)
class Culprit:
    """What a search of the default branch's commits found."""

    step: str
    cause: Literal["commit", "flaky", "outside"]
    commit: str | None = None
    missed: Literal["paths", "reuse", "budget"] | None = None  # Why its pull request would not have run the step.
    is_merge: bool = False

    @property
    def revert(self) -> str | None:
        return f"git revert {'-m 1 ' * self.is_merge}{self.commit}" if self.commit else None


@dataclass
class Deferred:
    step: str
    reason: str  # In the newest build that deferred it: why, and when it will run.
    latest: BuildFacts
    builds: int = 0
    minutes: float = 0.0


@dataclass(frozen=True)
class LateFailure:
    """Under `defer.shadow`, a step that failed and would have been deferred."""

    step: str
    build: BuildFacts


@dataclass(frozen=True)
class Advice:
    rule: Literal["ready-to-gate", "unsteady-gate", "near-timeout", "slow-test"]
    step: str
    text: str


@dataclass(frozen=True)
class Period:
    pipeline: str
    days: int
    end: float
    is_made_up: bool = False

    @property
    def start(self) -> float:
        return max(self.end - self.days * 86400, 0)


@dataclass(frozen=True)
class Report:
    period: Period
    builds: int
    probes: int
    unsettled_builds: int  # It is not known how their steps ended.
    untimed_runs: int  # Their step has no measured time, no timings and no timeout.
    total: Cost
    by_week: Mapping[str, Cost]  # By the date of its Monday, in UTC.
    by_lane: Mapping[str, Cost]
    by_hardware: Mapping[str, Cost]
    counts_devices: bool  # Some step has a preset, or other than one device.
    unpriced: Sequence[str]  # Hardware without a price.
    steps: Sequence[StepTotals]  # The costliest first.
    flaky: Sequence[Flaky]
    broken: Sequence[Broken]
    culprits: Sequence[Culprit]
    deferred: Sequence[Deferred]
    shadowed_runs: int  # Those that `defer.shadow` would have deferred.
    late_failures: Sequence[LateFailure]
    advice: Sequence[Advice]
    warnings: Sequence[str]

    @property
    def unit(self) -> str:
        return unit_of(self.counts_devices)

    @property
    def has_prices(self) -> bool:
        return self.total.money.unfiltered > 0


def unit_of(counts_devices: bool) -> str:
    return "device-minutes" if counts_devices else "minutes"
