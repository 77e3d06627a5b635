"""The decision. Every output shows this and adds nothing to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Limits
from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.inputs import Changes
from bk_dynamic.model.review import Review

if TYPE_CHECKING:
    from bk_dynamic.model.history import Fingerprint
    from bk_dynamic.model.recording import TestsLeft
    from bk_dynamic.model.runners import JunitReports, RunnerShards

Verdict = Literal["run", "blocked", "skipped"]
RUN: Final = "run"
BLOCKED: Final = "blocked"  # It is offered behind a button.
SKIPPED: Final = "skipped"
GATE_KINDS = ("block", "input")  # Steps that wait for a person.
OFFER_PREFIX = "bk-dynamic-offer-"  # Tells our "run this too" blocks from real gates, in later builds too.
CLOSING_KEY = "bk-dynamic-close"
EARLY_CLOSING_KEY = f"{CLOSING_KEY}-early"
JOIN_PREFIX = "bk-dynamic-wait-"
NO_PRESET = "(no preset)"
UNTOUCHED = ("unmatched", "skip-if-only")  # The codes of a step that no changed file selects.
LEFT_OUT_BY_PATHS = (*UNTOUCHED, "unless", "undeclared")
_SAVING_CODES = (*LEFT_OUT_BY_PATHS, "reused")


class Reused(NamedTuple):
    """The pass that a step is left out for, and what that saves."""

    build: int
    url: str
    minutes: float | None  # Of all its jobs together.
    basis: str  # measured, timings, timeout (an upper bound), or none.


class Deferral(NamedTuple):
    """Why a step is put off."""

    by: Literal["budget", "batch"]
    device_minutes: float  # What it would take now, or 0 if that is not known.
    text: str  # Why, and when it will run.
    shadow: bool = False  # It runs all the same.


ReasonCode = Literal[
    # By the lane's rule, or by request.
    "all", "none", "groups", "optional", "only", "not-asked", "always", "changelog",
    # By the changes.
    "matched", "own-file", "run-all", "fallback", "new", "definition", "unknown-changes", "undeclared", "unmatched",
    "unless", "skip-if-only",
    # By the step itself.
    "branches", "condition", "skip", "no-hardware",
    # By earlier builds.
    "reused", "recorded", "owed", "deferred", "missed-before", "deployed", "undeployed", "deploy-doubt", "probe",
    # By other steps.
    "needed", "unneeded", "guard", "before-deploy", "wait", "closing",
]  # fmt: skip


class Reason(NamedTuple):
    code: ReasonCode
    text: str
    trigger: str = ""  # The registry key or path entry behind it, if there is one.
    reused: Reused | None = None
    not_reused: str = ""  # Why a selected step runs again, in a build that reuses others.
    tests: "TestsLeft | None" = None  # Under `reuse: tests`.
    shadow: Reused | None = None  # The pass that it would be left out for, but for `shadow`.
    up_to_date: bool = False  # This deploy is known not to be due.
    deferral: Deferral | None = None


class Group(NamedTuple):
    label: str
    key: str
    body: dict[str, Any]  # Buildkite's fields, less key, depends_on and steps.
    namesakes: int = 0  # Earlier groups of its file with the same label, which Buildkite would keep apart.


class Machine(NamedTuple):
    name: str
    devices: int = 1
    price_per_minute: float | None = None


class Shards(NamedTuple):
    jobs: int
    minutes: Sequence[float]  # Empty without timings.
    source: str
    note: str = ""
    timings_key: str | None = None  # Set if the step's jobs split its tests and record them.
    runner: "RunnerShards | None" = None  # Set instead if its commands split them, by placeholders.


class Noted(NamedTuple):
    """What the ledger needs to know of a step."""

    step: str  # Its key in its file.
    fingerprint: "Fingerprint"
    conditional: bool  # Buildkite alone decides whether to start it.
    retryable: bool = False  # Its jobs may be retried after they have passed.
    deploys: bool = False
    takes_turns: bool = False  # A concurrency group runs its jobs one at a time, in the order of their uploads.


@dataclass(frozen=True, slots=True)
class PlannedStep:
    key: str
    label: str
    kind: str  # command, trigger, block or input.
    place: Place
    lanes: list[str]
    verdict: Verdict
    reason: Reason
    group: Group | None = None
    mirror: str | None = None
    machine: Machine | None = None
    optional: bool = False
    soft_fail: bool = False
    jobs: int = 1
    timeout_minutes: float | None = None
    shards: Shards | None = None
    junit: "JunitReports | None" = None  # Set if its jobs write reports for the closing step.
    priority: int = 0
    priority_sum: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    noted: "Noted | None" = None  # Set if later builds are to remember how it fared.
    body: dict[str, Any] | None = None  # What is uploaded, less key and depends_on; None if nothing is.
    depends_on: Mapping[str, bool] = field(default_factory=dict)  # Key -> whether it may fail.

    @property
    def has_offer(self) -> bool:
        """Whether one of our blocks stands in front. An authored block or input is a button already."""
        return self.verdict == BLOCKED and self.kind not in GATE_KINDS

    @property
    def is_checked(self) -> bool:
        """Whether its pass counts only once the closing check has found that its jobs ran every test."""
        return bool((self.shards and self.shards.timings_key) or (self.junit and self.junit.files))

    @property
    def is_deferred(self) -> bool:
        return self.reason.code == "deferred"

    @property
    def is_saved(self) -> bool:
        """Whether it would have run, but for its paths or an earlier pass."""
        return self.verdict != RUN and self.kind not in GATE_KINDS and self.reason.code in _SAVING_CODES

    @property
    def gating(self) -> bool:
        return not (self.optional or self.soft_fail)


class PlannedLane(NamedTuple):
    name: str
    triggered: bool
    why: str  # What triggered it, or what would.
    changes: Changes | None = None
    proof: str | None = None  # What a pass proves, if the whole lane was planned.


class Plan(NamedTuple):
    build: Build
    lanes: list[PlannedLane]
    steps: list[PlannedStep]  # Prerequisites first.
    unwatched: list[str]
    warnings: list[Finding]
    notify: list[Any]
    limits: Limits
    outside_keys: set[str]  # Those of pipeline.yml.
    given: Changes  # What was known of the changes, even if no lane runs.
    closing: PlannedStep | None = None
    joins: Sequence[PlannedStep] = ()  # Steps of ours that stand for wide waits.
    early_closings: Sequence[PlannedStep] = ()  # Copies of the closing step that follow a probe's prerequisites.
    review: Review | None = None  # If the change edits the CI files.

    @property
    def triggered(self) -> list[PlannedLane]:
        return [lane for lane in self.lanes if lane.triggered]

    @property
    def in_order(self) -> list[PlannedStep]:
        """The steps, the joins and the closing step, each after all that it waits for."""
        joins, ordered = {join.key: join for join in self.joins}, []
        for step in self.steps:
            ordered += [*(joins.pop(key) for key in step.depends_on if key in joins), step]
        return [*ordered, *self.early_closings, *filter(None, [self.closing])]

    def having(self, verdict: Verdict) -> list[PlannedStep]:
        return [step for step in self.steps if step.verdict == verdict]

    @property
    def reused(self) -> list[PlannedStep]:
        return [step for step in self.steps if step.reason.reused]

    @property
    def deferred(self) -> list[PlannedStep]:
        return [step for step in self.steps if step.is_deferred]

    @property
    def device_minutes_deferred(self) -> float:
        return sum(step.reason.deferral.device_minutes for step in self.deferred if step.reason.deferral)

    @property
    def minutes_saved(self) -> float:
        """As far as they are known. A step with a timeout and no timings counts as its timeout."""
        return sum(step.reason.reused.minutes or 0.0 for step in self.steps if step.reason.reused)

    @property
    def changes(self) -> Changes:
        """Those of the first lane that looked for any."""
        return next((lane.changes for lane in self.triggered if lane.changes), self.given)

    @property
    def has_presets(self) -> bool:
        return any(step.machine for step in self.steps)

    def hardware_use(self) -> dict[str, tuple[int, int]]:
        """The jobs that run on each kind of hardware, and the devices that they take together."""
        use: dict[str, tuple[int, int]] = {}
        for step in self.having(RUN):
            if step.kind == "command":
                name, devices = step.machine[:2] if step.machine else (NO_PRESET, 0)
                jobs, taken = use.get(name, (0, 0))
                use[name] = jobs + step.jobs, taken + step.jobs * devices
        return dict(sorted(use.items()))

    def why_nothing_runs(self) -> str:
        if not self.triggered:
            return "no lane is triggered"
        if self.deferred:
            return "every selected step is deferred" + (" or has passed on the same inputs" if self.reused else "")
        if self.reused:
            return "every selected step has passed on the same inputs"
        if any(step.reason.code == "skip-if-only" for step in self.steps):
            return "all changed files are in skip_if_only"
        return "no step is selected by these changes"


def held_by_a_person(steps: Sequence[PlannedStep]) -> set[str]:
    """Return the keys of the uploaded blocks and inputs, and of all behind them. `steps` have prerequisites first."""
    held: set[str] = set()
    for step in steps:
        if step.body is not None and (step.kind in GATE_KINDS or not held.isdisjoint(step.depends_on)):
            held.add(step.key)
    return held
