"""A linked step as it is uploaded if it is not split."""

from typing import Any

from bk_dynamic.model.documents import dig
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, SKIPPED, Noted, PlannedStep, Reason
from bk_dynamic.model.stages import Join, LinkedStep
from bk_dynamic.model.steps import count_jobs
from bk_dynamic.model.text import count
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.syntax.interpolation import escape


def as_jobs(item: LinkedStep, inputs: Inputs) -> PlannedStep:
    step, (verdict, reason), score = item.step, item.decision, None
    if step.passed_over and verdict != SKIPPED:
        verdict, reason = SKIPPED, step.passed_over
    if inputs.project.priority:
        from bk_dynamic.stages.resolve.priority import priority_of

        score = priority_of(step, item.lanes, inputs.build, inputs.project.priority)
    return PlannedStep(
        item.key,
        step.label,
        step.kind,
        step.place,
        item.lanes,
        verdict,
        reason,
        step.group,
        step.mirror,
        step.machine,
        optional=step.optional,
        soft_fail=step.soft_fail,
        jobs=count_jobs(step.body),
        timeout_minutes=_number(step.body.get("timeout_in_minutes")),
        priority=score.priority if score else int(_number(step.body.get("priority")) or 0),
        priority_sum=score.sum if score else "",
        fields=step.written.values,
        noted=_noted(item, inputs),
        body=assemble(step) | ({"priority": score.priority} if score else {}) if item.uploaded else None,
        depends_on=item.depends_on,
    )


def join_step(join: Join, inputs: Inputs) -> PlannedStep:
    """A `wait` cannot serve: in an upload it would also hold, and wait for, the steps of other files."""
    label = f"Wait for {count(len(join.depends_on), 'step')}"
    body: dict[str, Any] = {"label": label, "command": "true", "env": {"BUILDKITE_SKIP_CHECKOUT": "true"}}
    body |= {"agents": {"queue": escape(inputs.planner.queue)}} if inputs.planner.queue else {}
    reason = Reason("wait", "it stands for a wait between many steps")
    place = inputs.project.place("lanes")
    return PlannedStep(join.key, label, "command", place, [], RUN, reason, body=body, depends_on=join.depends_on)


def _noted(item: LinkedStep, inputs: Inputs) -> Noted | None:
    step, body = item.step, item.step.body
    fingerprint = inputs.history.fingerprint_of(item.lanes, step.key) if inputs.history else None
    if fingerprint is None or not (item.uploaded or item.decision.reason.up_to_date):
        return None
    one_at_a_time = bool(body.get("concurrency_group")) and _number(body.get("concurrency")) == 1
    return Noted(
        step.key,
        fingerprint,
        conditional=step.starts is None,
        retryable=dig(body, "retry.manual.permit_on_passed") in (True, "true"),
        deploys=step.deploys,
        takes_turns=one_at_a_time and body.get("concurrency_method") != "eager",
    )


def _number(value: Any) -> float | None:
    if isinstance(value, str) and value.removeprefix("-").isdecimal() and len(value) < 20:
        return int(value)
    return value if isinstance(value, int | float) else None
