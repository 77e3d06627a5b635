"""A name in `always` or in a rule's `groups` that matches nothing."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.findings import suggest
from bk_dynamic.syntax.globs import name_matches


def check(survey: Survey) -> None:
    project = survey.project
    survey.findings.extend(finding._replace(severity="warning") for finding in survey.lanes.unmatched_groups())
    keys = {step.key for _, graph in survey.graphs for step in graph.own}
    for index, pattern in enumerate(project.config.always):
        if not any(name_matches(pattern, key) for key in keys):
            hint = suggest(pattern, keys, "a support step runs only when it is needed")
            message = f'"{pattern}" in `always` matches no step of a lane{hint}'
            survey.findings.warn(project.place("always", index), "unmatched-name", message, pattern)
