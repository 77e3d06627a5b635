"""`plan(Inputs) -> Plan`: the one decision that the hook, `simulate`, the annotation and the spans all show.

Each stage is a function from one frozen value to the next, in the folder of its name.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from bk_dynamic.model.findings import Finding, MistakesError
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stages import Resolved, Stages, Triggered
from bk_dynamic.plan.link.stage import link
from bk_dynamic.plan.resolve.stage import resolve
from bk_dynamic.plan.select.stage import select
from bk_dynamic.plan.shard.stage import shard
from bk_dynamic.plan.summary import summarise
from bk_dynamic.plan.trigger.stage import trigger

# The planning job runs the first two stages by themselves, to learn what to gather for the rest.
__all__ = ["decide", "plan", "raise_mistakes", "resolve", "stages", "trigger"]

Phase = Callable[[str], AbstractContextManager[object]]  # Entered around a stage, for a caller that times them.


def plan(inputs: Inputs, phase: Phase = nullcontext) -> Plan:
    """Raises UserError, with every mistake at once, rather than return a plan that cannot be trusted."""
    return stages(inputs, phase).plan


def stages(inputs: Inputs, phase: Phase = nullcontext) -> Stages:
    triggered = trigger(inputs.project, inputs.build, inputs.request.lanes)
    resolved = resolve(inputs, triggered)
    return decide(inputs, triggered, resolved, phase)


def decide(inputs: Inputs, triggered: Triggered, resolved: Resolved, phase: Phase = nullcontext) -> Stages:
    findings = [*inputs.project.findings, *inputs.warnings, *triggered.findings, *resolved.findings]
    with phase("select"):
        raise_mistakes(findings, resolved)
        selected = select(inputs, resolved)
        linked = link(resolved, selected.lanes)
    with phase("shard"):
        sharded = shard(inputs, linked)
    findings += [*selected.findings, *linked.findings, *sharded.findings]
    raise_mistakes(findings, resolved)
    made = summarise(inputs, triggered, resolved, selected, linked, sharded, findings)
    return Stages(triggered, resolved, selected, linked, sharded, made)


def raise_mistakes(findings: Iterable[Finding], resolved: Resolved) -> None:
    """A mistake in a lane that does not run is no reason to stop this build."""
    errors = [finding for finding in findings if finding.severity == "error"]
    if any(error.place.file not in resolved.unused_files for error in errors):
        raise MistakesError(errors)
