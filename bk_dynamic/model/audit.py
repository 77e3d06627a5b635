"""What the audit finds."""

from typing import NamedTuple

from bk_dynamic.model.findings import Finding

RUNS, ORPHAN, UNKNOWN = "runs", "orphan", "unknown"
BLOCKING = "blocking"


class Run(NamedTuple):
    lane: str
    step: str
    hardware: str | None
    status: str  # blocking, soft-fail or optional.


class Outcome(NamedTuple):
    runs: tuple[Run, ...] = ()
    maybe: tuple[Run, ...] = ()  # Steps that may run it as well.
    cause: str = ""  # Why the first of those is not certain.

    @property
    def verdict(self) -> str:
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
    def _remaining(self) -> tuple[Run, ...]:
        """A step that could not be read before the change either is no reason to think that nothing was lost."""
        old = set(self.before.maybe) - set(self.before.runs) if self.before else set()
        return self.outcome.runs + tuple(run for run in self.outcome.maybe if run not in old)

    @property
    def fails(self) -> bool:
        return not self.accepted and (self.outcome.verdict == ORPHAN or self.lost_gating)


class AuditReport(NamedTuple):
    tests: list[Audited]  # With a base, only those that the change affects.
    findings: list[Finding]
    compared: bool = False

    @property
    def failed(self) -> bool:
        return any(test.fails for test in self.tests) or any(finding.severity == "error" for finding in self.findings)
