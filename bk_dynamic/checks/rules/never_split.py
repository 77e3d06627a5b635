"""An `automatic_shard` that will always leave one job, or a `files` or `junit` that cannot be used."""

from bk_dynamic.checks.survey import Survey


def check(survey: Survey) -> None:
    for step in survey.steps:
        if step.runner or step.sharding or step.written.fields.junit:
            survey.prospects.check(step, survey.direct_commands(step), survey.findings)
