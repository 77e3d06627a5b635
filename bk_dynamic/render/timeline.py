"""When each step of a plan would run, given enough agents and nobody to wait for."""

from typing import Literal, NamedTuple

from bk_dynamic.model.plan import GATE_KINDS, RUN, Plan, PlannedStep

UNMEASURED_MINUTES = 5.0
Basis = Literal["timings", "timeout", "none", "person"]


class Slot(NamedTuple):
    step: PlannedStep
    start: float
    minutes: list[float]  # Of each job.
    basis: Basis
    critical: bool = False

    @property
    def end(self) -> float:
        return self.start + max(self.minutes)


def timeline(plan: Plan) -> list[Slot]:
    slots: dict[str, Slot] = {}

    def last_before(step: PlannedStep) -> Slot | None:
        return max((slots[key] for key in step.depends_on if key in slots), key=lambda slot: slot.end, default=None)

    for step in (step for step in plan.in_order if step.verdict == RUN and step is not plan.closing):
        earlier = last_before(step)
        slots[step.key] = Slot(step, earlier.end if earlier else 0.0, *_minutes(step))
    last = max(slots.values(), key=lambda slot: slot.end, default=None)
    while last:
        slots[last.step.key] = last._replace(critical=True)
        last = last_before(last.step)
    return sorted(slots.values(), key=lambda slot: (slot.start, -slot.end))


def _minutes(step: PlannedStep) -> tuple[list[float], Basis]:
    if step.kind in GATE_KINDS:
        return [0.0], "person"
    if step.shards and step.shards.minutes:
        return list(step.shards.minutes), "timings"
    if step.timeout_minutes:
        return [max(step.timeout_minutes, 0.0)] * step.jobs, "timeout"
    return [UNMEASURED_MINUTES] * step.jobs, "none"
