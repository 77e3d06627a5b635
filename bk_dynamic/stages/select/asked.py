"""The verdicts when steps are asked for by key."""

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.graph import Target
from bk_dynamic.model.plan import RUN, SKIPPED, Reason
from bk_dynamic.model.stages import Decision, Decisions, ResolvedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.select.deploys import offered_deploy

_NOT_ASKED = Decision(SKIPPED, Reason("not-asked", "other steps were asked for by key"))


def asked_for(lane: ResolvedLane, findings: Findings) -> Decisions:
    decisions = dict.fromkeys(lane.graph.own, _NOT_ASKED)
    for key in lane.asked:
        target = lane.graph.targets[key]
        reason = Reason("only", f"{key} was asked for by key")
        for step in _meant(target):
            by_its_group = step.deploys and step.key not in lane.asked
            decisions[step] = offered_deploy(reason) if by_its_group else Decision(RUN, reason)
        for step in target.steps:
            if step.ruled_out:
                decisions[step] = Decision(SKIPPED, step.ruled_out)
            if absent := step.ruled_out or step.passed_over:
                findings.warn(step.place, "not-run", f"{step.key} was asked for, but {absent.text}")
    return decisions


def _meant(target: Target) -> list[Step]:
    """The steps that a key asks for.

    A group's key stands for its steps less the mirrors; and less the optional ones, if that leaves any work.
    """
    steps = [step for step in target.steps if not (target.is_group and step.mirror)]
    usual = [step for step in steps if not step.optional]
    return usual if any(not (step.is_gate or step.ruled_out or step.passed_over) for step in usual) else steps
