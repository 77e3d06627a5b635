"""An `automatic_shard` that will always leave one job, or whose `files` gives no list."""

from bk_dynamic.checks.survey import Survey


def check(survey: Survey) -> None:
    for step in survey.steps:
        if step.runner or step.sharding:
            survey.prospects.check(step, survey.direct_commands(step), survey.findings)
