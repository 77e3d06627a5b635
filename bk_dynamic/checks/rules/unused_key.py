"""A registry key that nothing names."""

from bk_dynamic.checks.survey import Survey


def check(survey: Survey) -> None:
    if any(finding.rule in ("bad-yaml", "missing-file", "encoding") for finding in survey.findings):
        return  # The file that could not be read may name any of them.
    for paths in (survey.audit.tests, *(route.tests for route in survey.audit.routes)):
        survey.lanes.entries(paths, survey.project.place("audit"))
    for key, (_, place) in survey.project.registry.items():
        if key not in survey.lanes.used_keys:
            message = f'no step names the registry key "{key}"; use it or remove it'
            survey.findings.warn(place, "unused-key", message, key)
