"""What goes wrong only when lanes run together or in full: clashing keys, cycles between lanes, too many jobs."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.plan import RUN, Reason
from bk_dynamic.model.steps import count_jobs
from bk_dynamic.plan.link.merging import merge_lanes, prerequisites_first
from bk_dynamic.plan.select.selection import Decision
from bk_dynamic.plan.shard.settings import settings_of
from bk_dynamic.plan.shard.steps import splits_itself


def check(survey: Survey) -> None:
    project, findings, most = survey.project, survey.findings, survey.project.config.limits
    graphs = dict(reversed(survey.graphs))
    everything = Decision(RUN, Reason("all", ""))
    if not any(finding.rule == "cycle" for finding in findings):
        lanes = {lane: (graph, dict.fromkeys(graph.steps, everything)) for lane, graph in graphs.items()}
        prerequisites_first(merge_lanes(lanes, findings), findings)
    for lane, graph in graphs.items():
        jobs = sum(count_jobs(step.body) for step in graph.own) + len(
            {step.group.label for step in graph.own if step.group}
        )
        if jobs > most.jobs_per_build:
            message = f'in full, the lane "{lane}" has {jobs:,} jobs, and a build\'s limit is {most.jobs_per_build:,}'
            findings.error(
                project.place("lanes", lane), "limit", f"{message}; split it, or raise limits.jobs_per_build"
            )
    for step in survey.steps:
        if (jobs := count_jobs(step.body) + bool(step.group)) > most.jobs_per_upload:
            message = (
                f'"{step.label}" makes {jobs:,} jobs, and one upload holds {most.jobs_per_upload:,}; make it smaller'
            )
            findings.error(step.place, "limit", message)
        if settings_of(step, project.config):
            splits_itself(step, survey.commands(step), findings)
