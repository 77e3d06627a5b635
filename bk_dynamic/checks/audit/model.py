"""What the audit finds."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from bk_dynamic.model.findings import Finding

Verdict = Literal["runs", "orphan", "unknown", "skipped"]
RUNS: Final = "runs"
ORPHAN: Final = "orphan"
UNKNOWN: Final = "unknown"
SKIPPED: Final = "skipped"
Status = Literal["blocking", "soft-fail", "optional"]
BLOCKING: Final = "blocking"


class RunningStep(NamedTuple):
    """A step that runs a test, in one lane."""

    lane: str
    step: str
    hardware: str | None
    status: Status


class Outcome(NamedTuple):
    runs: tuple[RunningStep, ...] = ()
    maybe: tuple[RunningStep, ...] = ()  # Steps that may run it as well.
    cause: str = ""  # Why the first of those is not certain, or why it is skipped.
    skipped: bool = False  # Steps collect it, and pytest skips it in each.
    unclaimed: bool = False  # No command that can be read runs it, and nobody has said that it should be skipped.

    @property
    def verdict(self) -> Verdict:
        if self.skipped:
            return SKIPPED
        return RUNS if self.runs else UNKNOWN if self.maybe or self.cause else ORPHAN

    @property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(run.lane for run in self.runs))

    @property
    def gating(self) -> bool:
        return any(run.status == BLOCKING for run in self.runs)


class Audited(NamedTuple):
    """A test function, or one of its cases if they do not all fare alike."""

    id: str
    outcome: Outcome
    before: Outcome | None = None  # At the base, when two commits are compared.
    accepted: bool = False  # It is in the baseline.
    compared: bool = False

    @property
    def lost(self) -> list[str]:
        kept = {run.lane for run in self._remaining}
        return [lane for lane in self.before.lanes if lane not in kept] if self.before else []

    @property
    def gained(self) -> list[str]:
        return [lane for lane in self.outcome.lanes if lane not in self.before.lanes] if self.before else []

    @property
    def lost_gating(self) -> bool:
        if self.before is None or any(run.status == BLOCKING for run in self._remaining):
            return False
        if self.before.gating:
            return True
        # It was never certain which step ran it. But if that step can no longer fail, nothing gates it.
        doubted = {run.step for run in self.before.maybe if run.status == BLOCKING}
        now = self.outcome.runs + self.outcome.maybe
        return any(run.step in doubted for run in now) and all(run.status != BLOCKING for run in now)

    @property
    def _remaining(self) -> tuple[RunningStep, ...]:
        """The steps that may still run it. One that could not be read before the change either does not count."""
        old = set(self.before.maybe) - set(self.before.runs) if self.before else set()
        return self.outcome.runs + tuple(run for run in self.outcome.maybe if run not in old)

    @property
    def newly_unclaimed(self) -> bool:
        return self.compared and self.outcome.unclaimed and not (self.before and self.before.unclaimed)

    @property
    def fails(self) -> bool:
        """Whether it fails the audit. A skip mark does not, since that is plain to whoever reviews the change."""
        if self.accepted or (self.outcome.skipped and not self.outcome.unclaimed):
            return False
        return self.outcome.verdict == ORPHAN or self.lost_gating or self.newly_unclaimed


class Unreadable(NamedTuple):
    """A command that may run tests, but does not say which."""

    pattern: str  # For `audit.commands`.
    script: str  # The file that holds it, if the step does not.
    steps: list[str]


class AuditReport(NamedTuple):
    tests: list[Audited]  # With a base, only those that the change affects.
    findings: list[Finding]
    compared: bool = False
    unreadable: Sequence[Unreadable] = ()

    @property
    def failed(self) -> bool:
        return any(test.fails for test in self.tests) or any(finding.severity == "error" for finding in self.findings)
