"""`plan(Inputs) -> Plan`: the one decision that the hook, `simulate`, the annotation and the spans all show.

Each stage is a function from one frozen value to the next, in the folder of its name.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from bk_dynamic.model.findings import Finding, MistakesError
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stages import Resolved, Selected, Stages, Triggered
from bk_dynamic.plan.reuse_stage import reuse
from bk_dynamic.plan.shard_stage import shard
from bk_dynamic.plan.summary import summarise
from bk_dynamic.stages.link.stage import link
from bk_dynamic.stages.resolve import stage as resolve_stage
from bk_dynamic.stages.select.stage import select
from bk_dynamic.stages.trigger.stage import trigger

# The planning job runs the first stages one by one, since each tells it what to gather for the next.
__all__ = ["Outline", "finish", "outline", "plan", "raise_mistakes", "resolve", "stages", "trigger"]

Phase = Callable[[str], AbstractContextManager[object]]  # Entered around some stages, for a caller that times them.


class Outline(NamedTuple):
    """The stages that do not depend on earlier builds."""

    triggered: Triggered
    resolved: Resolved
    selected: Selected


def plan(inputs: Inputs, phase: Phase = nullcontext) -> Plan:
    """Raises UserError, with every mistake at once, rather than return a plan that cannot be trusted."""
    return stages(inputs, phase).plan


def stages(inputs: Inputs, phase: Phase = nullcontext) -> Stages:
    with phase("select"):
        triggered = trigger(inputs.project, inputs.build, inputs.request.lanes)
        resolved = resolve(inputs, triggered)
        first = outline(inputs, triggered, resolved)
    with phase("shard"):
        return finish(inputs, first)


def resolve(inputs: Inputs, triggered: Triggered) -> Resolved:
    if not inputs.project.sweeps:
        return resolve_stage.resolve(inputs, triggered, None)
    from bk_dynamic.sweeps.stage import Sweeps

    return resolve_stage.resolve(inputs, triggered, Sweeps)


def outline(inputs: Inputs, triggered: Triggered, resolved: Resolved) -> Outline:
    raise_mistakes([*inputs.project.findings, *triggered.findings, *resolved.findings], resolved)
    selected = select(inputs, resolved)
    return Outline(triggered, resolved, selected)


def finish(inputs: Inputs, first: Outline) -> Stages:
    triggered, resolved, selected = first
    remaining = reuse(inputs, resolved, selected)
    linked = link(resolved, remaining.lanes)
    sharded = shard(inputs, linked)
    values = triggered, resolved, selected, remaining, linked, sharded
    findings = [*inputs.project.findings, *inputs.warnings, *(each for value in values for each in value.findings)]
    raise_mistakes(findings, resolved)
    return Stages(*values, summarise(inputs, triggered, resolved, selected, linked, sharded, findings))


def raise_mistakes(findings: Iterable[Finding], resolved: Resolved) -> None:
    """A mistake in a lane that does not run is no reason to stop this build."""
    errors = [finding for finding in findings if finding.severity == "error"]
    if any(error.place.file not in resolved.unused_files for error in errors):
        raise MistakesError(errors)
