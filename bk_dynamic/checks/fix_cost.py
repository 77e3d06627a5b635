"""What `lint --fix` costs, by planning recent commits with the files as they were and as they are."""

from bk_dynamic.checks.lint_report import FixCost, Price
from bk_dynamic.checks.survey import Survey
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Inputs, Request
from bk_dynamic.replay.model import Replay
from bk_dynamic.replay.replay import replay
from bk_dynamic.shards.timings.sources import committed_timings
from bk_dynamic.stages.trigger.stage import trigger

_COMMITS = 200


def cost_of_fix(workspace: Workspace, before: Survey, after: Survey) -> FixCost | str:
    """Replays the lanes whose steps were edited, or all if none was. Text says why that cannot be done."""
    lanes = _edited_lanes(before, after) or list(before.project.lane_files)
    try:
        workspace.git.stay_offline()
        commits = workspace.git.history("HEAD", _COMMITS)
        build, timings = simulated_build(workspace.git, Scenario()), committed_timings(before.project, Findings())
        # A lane that runs all of its steps, as a nightly one does, would hide the cost in those that it shares.
        rules = trigger(before.project, build, lanes).rules
        lanes = [lane for lane in lanes if rules[lane].run == "changed"] or lanes
        old, new = (
            replay("", Inputs(survey.project, build, {}, Request(lanes), timings), commits)
            for survey in (before, after)
        )
    except (ProcessError, UserError) as error:
        return str(error).partition("\n")[0]
    by_timeouts = any(step.basis == "timeout" for step in new.steps.values())
    has_devices = any(step.machine or step.written.fields.num_devices for step in after.steps)
    return FixCost(len(commits), new.lanes, _price(old), _price(new), by_timeouts, has_devices)


def _edited_lanes(before: Survey, after: Survey) -> list[str]:
    edited = (
        lane
        for (lane, old), (_, new) in zip(before.graphs, after.graphs, strict=True)
        if [step.definition for step in old.own] != [step.definition for step in new.own]
    )
    return list(dict.fromkeys(edited))


def _price(result: Replay) -> Price:
    total = result.total()
    return Price(total.runs, total.device_minutes)
