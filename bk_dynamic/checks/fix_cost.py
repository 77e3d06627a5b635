"""What `lint --fix` costs, by planning recent commits with the files as they were and as they are."""

from bk_dynamic.checks.lint_report import FixCost, Price
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Inputs, Project, Request
from bk_dynamic.replay.model import Replay
from bk_dynamic.replay.replay import replay
from bk_dynamic.shards.timings.sources import committed_timings

_COMMITS = 200


def cost_of_fix(workspace: Workspace, before: Project, after: Project) -> FixCost | str:
    """For a plain pull request or, if that triggers no lane, for the first lane. Text says why there is none."""
    try:
        workspace.git.stay_offline()
        commits = workspace.git.history("HEAD", _COMMITS)
        build, timings = simulated_build(workspace.git, Scenario()), committed_timings(before, Findings())

        def priced(project: Project, lanes: list[str]) -> Replay:
            return replay("", Inputs(project, build, {}, Request(lanes), timings), commits)

        lanes: list[str] = []
        if not (old := priced(before, lanes)).lanes:
            old = priced(before, lanes := list(before.lane_files)[:1])
        new = priced(after, lanes)
    except (ProcessError, UserError) as error:
        return str(error).partition("\n")[0]
    by_timeouts = any(step.basis == "timeout" for step in new.steps.values())
    return FixCost(len(commits), new.lanes, _price(old), _price(new), by_timeouts)


def _price(result: Replay) -> Price:
    total = result.total()
    return Price(total.runs, total.device_minutes)
