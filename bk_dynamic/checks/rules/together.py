"""What goes wrong only when lanes run together or in full: clashing keys, cycles between lanes, too many jobs."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.steps import count_jobs


def check(survey: Survey) -> None:
    project, findings, most = survey.project, survey.findings, survey.project.config.limits
    graphs = dict(reversed(survey.graphs))
    if not any(finding.rule == "cycle" for finding in findings):
        findings.extend(survey.lanes.clashes())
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
        if step.sharding and not step.runner:
            survey.lanes.check_shard_flags(step, survey.direct_commands(step))
