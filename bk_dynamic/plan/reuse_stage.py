"""What earlier builds change about the verdicts: which deploys are due, and which steps are owed, reused or deferred.

It comes before `link`, so that a reused step builds no image, and one that a running step needs comes back.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bk_dynamic.model.history import History, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Decision, Remaining, Resolved, Selected, SelectedLane
from bk_dynamic.reuse.ahead import StepsAhead
from bk_dynamic.reuse.deploys import DeployRule
from bk_dynamic.reuse.steps import StepReuser

if TYPE_CHECKING:
    from bk_dynamic.defer.rules import DeferRules


def reuse(inputs: Inputs, resolved: Resolved, selected: Selected, defer: "DeferRules | None") -> Remaining:
    history = inputs.history or History(0.0, {}, has_store=False, on_default_branch=inputs.build.on_default_branch)
    deploys, reuser = DeployRule(inputs, history, resolved), StepReuser(inputs, history, resolved)
    chosen = {name: reuser.with_reverted(name, deploys.decide(name, lane)) for name, lane in selected.lanes.items()}
    findings, tests = list(deploys.findings), None
    if history.tests is not None:
        from bk_dynamic.reuse_tests.reuser import TestReuser

        tests = TestReuser(inputs, history, history.tests, resolved, reuser)
        chosen = tests.also_selected(selected._replace(lanes=chosen))
    if inputs.misses:
        from bk_dynamic.defer.bisection.misses import with_misses

        chosen = with_misses(inputs, chosen)
    if defer:
        chosen = defer.with_owed(history, chosen)
    lanes = {name: reuser.remaining(name, lane) for name, lane in chosen.items()}
    if tests:
        lanes = {name: tests.remaining(name, chosen[name], lane) for name, lane in lanes.items()}
        findings += tests.findings
    if defer:
        findings += defer.warnings(inputs, history, chosen)
        lanes = defer.put_off(inputs, history, chosen, lanes, tests.choice if tests else None)
    lanes = StepsAhead(inputs, history, resolved, reuser.passes).brought_back(chosen, lanes)
    if defer:
        lanes = defer.in_shadow(chosen, lanes)
    if inputs.project.reuse and inputs.project.reuse.shadow:
        lanes = {name: _in_shadow(chosen[name], lane) for name, lane in lanes.items()}
    return Remaining(lanes, tuple(findings))


def worth_asking(
    inputs: Inputs, history: History, resolved: Resolved, lanes: Mapping[str, SelectedLane]
) -> list[StepRun]:
    """List the earlier runs whose outcomes could change a verdict of `reuse`."""
    deploys, reuser = DeployRule(inputs, history, resolved), StepReuser(inputs, history, resolved)
    runs = [run for name, lane in lanes.items() for rule in (deploys, reuser) for run in rule.worth_asking(name, lane)]
    if inputs.project.defer:
        from bk_dynamic.defer.rules import worth_asking as for_deferring

        runs += for_deferring(inputs, history, resolved, lanes)
    runs += StepsAhead(inputs, history, resolved, reuser.passes).worth_asking()
    if history.tests is not None:
        from bk_dynamic.reuse_tests.later_failures import worth_settling

        runs += worth_settling(history)
    return list(dict.fromkeys(runs))


def _in_shadow(selected: SelectedLane, remaining: SelectedLane) -> SelectedLane:
    """Run each reused step after all, with a reason that says that it need not."""
    decisions = dict(remaining.decisions)
    for step, (_, reason) in remaining.decisions.items():
        if reason.reused:
            verdict, selected_for = selected.decisions[step]
            decisions[step] = Decision(verdict, selected_for._replace(shadow=reason.reused, tests=reason.tests))
    return remaining._replace(decisions=decisions)
