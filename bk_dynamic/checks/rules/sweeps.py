"""Each sweep's whole catalog must expand, and a change must pass its gates."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.config import Rule
from bk_dynamic.model.inputs import Changes
from bk_dynamic.plan.resolve.priority import check_prefixes
from bk_dynamic.plan.resolve.sweeps.lane import SweepLane


def check(survey: Survey, changes: Changes | None) -> None:
    project = survey.project
    if project.priority:
        check_prefixes(project, project.priority, survey.findings)
    for lane in project.sweeps:
        sweep = SweepLane(project, lane, survey.findings)
        survey.definitions.graph(lane, {}, sweep.as_file(sweep.everything(), Rule.model_construct()))
        sweep.asks(changes or Changes([], "nothing is compared"))
