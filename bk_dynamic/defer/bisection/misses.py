"""A miss teaches: the files of a commit that broke a step unseen select that step from then on."""

from collections.abc import Mapping

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import LEFT_OUT_BY_PATHS, RUN, Reason
from bk_dynamic.model.stages import Decision, SelectedLane
from bk_dynamic.model.steps import Step


def with_misses(inputs: Inputs, lanes: Mapping[str, SelectedLane]) -> dict[str, SelectedLane]:
    if inputs.request.only:
        return dict(lanes)
    taught = {}
    for name, lane in lanes.items():
        changed = set(inputs.changes_of(name).files or ())
        selected = {
            step: Decision(RUN, reason)
            for step, decision in lane.decisions.items()
            if decision.verdict == RUN or decision.reason.code in LEFT_OUT_BY_PATHS
            if (reason := _missed_before(inputs, step, changed))
        }
        taught[name] = lane._replace(decisions={**lane.decisions, **selected})
    return taught


def _missed_before(inputs: Inputs, step: Step, changed: set[str]) -> Reason | None:
    for miss in inputs.misses.get(step.key, ()) if not step.deploys else ():
        if miss.selects and (file := next((file for file in miss.files if file in changed), None)):
            return Reason("missed-before", f"{file} changed, as in {miss.commit[:10]}, which broke it unseen", file)
    return None
