"""`decide`: the one list of stages, which the hook, `simulate` and `replay` all go through.

Each stage is a function from one frozen value to the next. All that they know beyond the project comes from `Sources`.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bk_dynamic.model.findings import Finding, MistakesError
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import Plan, Reason
from bk_dynamic.model.stages import Remaining, Resolved, Selected, Stages, Triggered
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.shard_stage import shard
from bk_dynamic.plan.summary import summarise
from bk_dynamic.stages.link.stage import link
from bk_dynamic.stages.resolve import stage as resolve_stage
from bk_dynamic.stages.select.stage import Selector, select
from bk_dynamic.stages.trigger.stage import trigger

if TYPE_CHECKING:
    from bk_dynamic.defer.rules import DeferRules

__all__ = ["Decided", "Prepared", "Sources", "decide", "plan", "prepare", "raise_mistakes", "resolve", "trigger"]


class Sources:
    """Adds to the inputs between stages, since each stage tells what to gather for the next. These add nothing."""

    # By lane, the steps that the change redefines, from a caller that knows. Else the changes' base is compared.
    redefined: Mapping[str, Mapping[Step, Reason]] | None = None

    def phase(self, name: str) -> AbstractContextManager[object]:
        """Entered around a stage, for a caller that times them."""
        return nullcontext()

    def before_resolving(self, inputs: Inputs, triggered: Triggered) -> Inputs:
        """Add the changes of sweeps, from which their steps are made."""
        return inputs

    def before_selecting(self, inputs: Inputs, triggered: Triggered, resolved: Resolved) -> Inputs:
        """Add the other lanes' changes, and the timings."""
        return inputs

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        """Add what earlier builds found."""
        return inputs


GIVEN = Sources()


@dataclass(frozen=True)
class Prepared:
    """The stages that no changed file alters. A caller that decides for many commits keeps them."""

    triggered: Triggered
    resolved: Resolved
    selector: Selector
    defer: "DeferRules | None"  # None if the config has no `defer`.


@dataclass(frozen=True)
class Decided:
    """Each step's verdict. Edges and shards are worked out when they are asked for, since a replay needs neither."""

    inputs: Inputs  # With all that the sources added.
    prepared: Prepared
    selected: Selected
    remaining: Remaining

    @cached_property
    def stages(self) -> Stages:
        """Raises UserError, with every mistake at once, rather than return a plan that cannot be trusted."""
        inputs, triggered, resolved = self.inputs, self.prepared.triggered, self.prepared.resolved
        linked = link(resolved, self.remaining.lanes)
        sharded = shard(inputs, linked)
        values = triggered, resolved, self.selected, self.remaining, linked, sharded
        findings = [*inputs.project.findings, *inputs.warnings, *(each for value in values for each in value.findings)]
        raise_mistakes(findings, resolved)
        made = summarise(inputs, triggered, resolved, self.selected, linked, sharded, findings)
        if inputs.build.is_probe:
            from bk_dynamic.defer.bisection.probes import as_a_probe

            made = as_a_probe(made)
        return Stages(*values, made)

    @property
    def plan(self) -> Plan:
        return self.stages.plan


def plan(inputs: Inputs, phase: Callable[[str], AbstractContextManager[object]] = nullcontext) -> Plan:
    """Decide from these inputs alone, for a user's program, which may time the two phases. Raises UserError."""
    with phase("select"):
        decided = decide(inputs)
    with phase("shard"):
        return decided.plan


def decide(inputs: Inputs, sources: Sources = GIVEN, prepared: Prepared | None = None) -> Decided:
    """Run the stages up to `reuse`; the result runs the last two when its plan is asked for. Both raise UserError."""
    if prepared is None:
        with sources.phase("resolve"):
            triggered = trigger(inputs.project, inputs.build, inputs.request.lanes)
            inputs = sources.before_resolving(inputs, triggered)
            prepared = prepare(inputs, triggered)
    inputs = sources.before_selecting(inputs, prepared.triggered, prepared.resolved)
    with sources.phase("select"):
        selected = select(inputs, prepared.resolved, prepared.selector, sources.redefined)
    inputs = sources.before_reusing(inputs, prepared.resolved, selected)
    return Decided(inputs, prepared, selected, _reuse(inputs, prepared, selected))


def prepare(inputs: Inputs, triggered: Triggered) -> Prepared:
    resolved = resolve(inputs, triggered)
    raise_mistakes([*inputs.project.findings, *triggered.findings, *resolved.findings], resolved)
    selector = Selector(inputs, resolved)
    if inputs.project.defer is None:
        return Prepared(triggered, resolved, selector, None)
    from bk_dynamic.defer.rules import DeferRules

    return Prepared(triggered, resolved, selector, DeferRules(inputs, resolved, selector))


def resolve(inputs: Inputs, triggered: Triggered) -> Resolved:
    if not inputs.project.sweeps:
        return resolve_stage.resolve(inputs, triggered, None)
    from bk_dynamic.sweeps.stage import Sweeps

    return resolve_stage.resolve(inputs, triggered, Sweeps)


def _reuse(inputs: Inputs, prepared: Prepared, selected: Selected) -> Remaining:
    if inputs.build.is_probe:
        from bk_dynamic.defer.bisection.probes import in_a_probe

        return Remaining(in_a_probe(inputs.project, prepared.resolved, selected.lanes))
    if not (inputs.history or inputs.misses or prepared.defer or prepared.resolved.has_deploys):
        return Remaining(selected.lanes)
    from bk_dynamic.plan.reuse_stage import reuse

    return reuse(inputs, prepared.resolved, selected, prepared.defer)


def raise_mistakes(findings: Iterable[Finding], resolved: Resolved) -> None:
    """Raise the errors among the findings, unless all are in lanes that do not run."""
    errors = [finding for finding in findings if finding.severity == "error"]
    if any(error.place.file not in resolved.unused_files for error in errors):
        raise MistakesError(errors)
