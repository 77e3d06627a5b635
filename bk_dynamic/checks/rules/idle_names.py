"""Names in the config that stand for nothing, or that nothing uses."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.findings import suggest
from bk_dynamic.syntax.globs import name_matches


def check_unmatched(survey: Survey) -> None:
    """Warn of a name in `always` or in a rule's `groups` that matches nothing."""
    project = survey.project
    survey.findings.extend(finding._replace(severity="warning") for finding in survey.lanes.unmatched_groups())
    keys = {step.key for _, graph in survey.graphs for step in graph.own}
    for index, pattern in enumerate(project.config.always):
        if not any(name_matches(pattern, key) for key in keys):
            hint = suggest(pattern, keys, "a support step runs only when it is needed")
            message = f'"{pattern}" in `always` matches no step of a lane{hint}'
            survey.findings.warn(project.place("always", index), "unmatched-name", message, pattern)


def check_unused_keys(survey: Survey) -> None:
    """Warn of a registry key that nothing names. Every list of paths must have been resolved by now."""
    if any(finding.rule in ("bad-yaml", "missing-file", "encoding") for finding in survey.findings):
        return  # The file that could not be read may name any of them.
    for paths in (survey.audit.tests, *(route.tests for route in survey.audit.routes)):
        survey.lanes.entries(paths, survey.project.place("audit"))
    for key, (_, place) in survey.project.registry.items():
        if key not in survey.lanes.used_keys:
            message = f'no step names the registry key "{key}"; use it or remove it'
            survey.findings.warn(place, "unused-key", message, key)
