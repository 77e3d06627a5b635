"""A pytest command that selects no test, or names a path that is not there."""

from bk_dynamic.checks.survey import Survey


def check(survey: Survey) -> None:
    for step in survey.steps:
        for selection in survey.selections(step):
            elsewhere = selection.start is None or not survey.project.tree.has(selection.start or ".")
            doctests = any(option.startswith("--doctest") for option in selection.options.values)
            if selection.options.runs_nothing or elsewhere or doctests or selection.fault:
                continue
            cases = (
                (test, case) for file in selection.files for test in survey.suite.tests(file) for case in test.cases
            )
            missing = [path for path in selection.missing if path not in ("and", "or", "not")]
            if missing := missing + selection.missing_tests():
                message = f"`{selection.command}` names {missing[0]}, which is not in the repository; correct the path"
            elif all(selection.takes(test, case) is False for test, case in cases):
                message = f"`{selection.command}` selects no test; correct its paths, -m or -k, or remove it"
            else:
                continue
            survey.findings.warn(step.commands_place, "empty-selection", message)
