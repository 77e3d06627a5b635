"""Adds what the selected and the offered steps need."""

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Reason
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.resolve.graph import LaneGraph
from bk_dynamic.plan.select.selection import Decision, Decisions

_UNNEEDED = Decision(SKIPPED, Reason("unneeded", "no running step needs it"))


def add_prerequisites(graph: LaneGraph, own: Decisions, quiet: bool, findings: Findings) -> Decisions:
    """With `quiet`, a lane in which nothing runs offers nothing either."""
    decisions = dict.fromkeys(graph.support, _UNNEEDED) | own
    if quiet and not any(decision.verdict == RUN and not step.passed_over for step, decision in decisions.items()):
        return {step: decision._replace(verdict=SKIPPED) for step, decision in decisions.items()}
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
                    findings.error(step.place, "unknown-device", message)
            elif current == SKIPPED or (current, verdict) == (BLOCKED, RUN):
                decisions[other] = _needed(other, step, verdict)
    return decisions


def _needed(step: Step, by: Step, verdict: str) -> Decision:
    who = by.key if verdict == RUN else f"{by.key}, which is offered,"
    return Decision(
        verdict, Reason("guard", f"{who} stands behind it") if step.is_gate else Reason("needed", f"{who} needs it")
    )
