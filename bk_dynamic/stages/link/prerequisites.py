"""Adds what the selected and the offered steps need."""

from bk_dynamic.model.findings import Finding
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Reason, Verdict
from bk_dynamic.model.stages import Decision, Decisions, SelectedLane
from bk_dynamic.model.steps import Step

_UNNEEDED = Decision(SKIPPED, Reason("unneeded", "no running step needs it"))
_UNSELECTED = ("unmatched", "unless", "skip-if-only")


def with_prerequisites(graph: LaneGraph, selected: SelectedLane) -> tuple[Decisions, list[Finding]]:
    decisions = {**dict.fromkeys(graph.support, _UNNEEDED), **selected.decisions}
    if selected.only_ignorable and not any(map(_pulls_in, decisions, decisions.values())):
        # A docs change that runs nothing offers nothing either.
        return {step: decision._replace(verdict=SKIPPED) for step, decision in decisions.items()}, []
    findings = []
    for step in reversed(graph.steps):  # Each step comes before all that it needs.
        verdict = decisions.get(step, _UNNEEDED).verdict
        if verdict == SKIPPED or step.passed_over:
            continue
        for other in graph.links[step].requires:
            current = decisions.get(other, _UNNEEDED).verdict
            if other.ruled_out:
                decisions[other] = Decision(SKIPPED, other.ruled_out)
                if other.lacks_hardware and other.ruled_out.code != "condition" and verdict == RUN:
                    message = f'"{step.label}" needs "{other.label}", which has no hardware in this build; give it some'
                    findings.append(Finding(step.place, "unknown-device", message))
            elif other.skippable and decisions.get(other, _UNNEEDED).reason.code in _UNSELECTED:
                continue
            elif current == SKIPPED or (current == BLOCKED and verdict == RUN):
                decisions[other] = _needed(other, step, verdict)
    return decisions, findings


def _pulls_in(step: Step, decision: Decision) -> bool:
    return decision.verdict == RUN and not step.passed_over


def _needed(step: Step, by: Step, verdict: Verdict) -> Decision:
    who = by.key if verdict == RUN else f"{by.key}, which is offered,"
    reason = Reason("guard", f"{who} stands behind it") if step.is_gate else Reason("needed", f"{who} needs it")
    return Decision(verdict, reason)
