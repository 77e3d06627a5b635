"""Commands that do something other than they seem to."""

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.folders import folders_up
from bk_dynamic.suite.selection import Selection


def check_quoting(survey: Survey) -> None:
    """Warn of a quote that is never closed, or that ends early."""
    for step in survey.steps:
        faults = [command.fault for command in survey.commands(step) if command.fault and not command.script]
        for selection in survey.selections(step):
            if loose := [target.text for target in selection.options.targets if target.text in ("and", "or", "not")]:
                faults.append(
                    f"pytest takes `{loose[0]}` for a path, since the expression is not in one pair of quotes"
                )
            faults += filter(None, [selection.fault])
        for fault in faults:
            message = f'in "{step.label}", {fault}; check the quotes, and nest one kind within the other'
            survey.findings.warn(step.commands_place, "broken-quoting", message)


def check_selections(survey: Survey) -> None:
    """Warn of a pytest command that selects no test, or names a path that is not there."""
    for step in survey.steps:
        for selection in survey.selections(step):
            elsewhere = selection.start is None or (selection.start and not survey.project.tree.has(selection.start))
            doctests = any(option.startswith("--doctest") for option in selection.options.values)
            if (
                selection.options.runs_nothing
                or elsewhere
                or doctests
                or selection.fault
                or _enters_a_link(selection, survey)
            ):
                continue
            cases = (
                (test, case) for file in selection.files for test in survey.suite.tests(file) for case in test.cases
            )
            missing = [path for path in selection.missing if path not in ("and", "or", "not")]
            if missing := missing + selection.missing_tests():
                message = f"`{selection.command}` names {missing[0]}, which is not in the repository; correct the path"
                subject = missing[0]
            elif all(selection.takes(test, case) is False for test, case in cases):
                message = f"`{selection.command}` selects no test; correct its paths, -m or -k, or remove it"
                subject = str(selection.command)
            else:
                continue
            survey.findings.warn(step.commands_place, "empty-selection", message, subject)


def _enters_a_link(selection: Selection, survey: Survey) -> bool:
    """Whether it reaches into a submodule or through a link to a folder, whose tests are not read."""
    tree, written = survey.project.tree, [argument.text for argument in selection.options.targets] or ["."]
    paths = (survey.suite.locate(selection.command.folder, text.partition("::")[0]) or "" for text in written)
    above = (place for path in paths for place in folders_up(path))
    return any(place in tree.submodules or (place in tree.links and not place.endswith(".py")) for place in above)


def check_splitting(survey: Survey) -> None:
    """Warn of an `automatic_shard` that will always leave one job, or a `files` or `junit` that cannot be used."""
    for step in survey.steps:
        if step.runner or step.sharding or step.written.fields.junit:
            survey.shard_lint.check(step, survey.direct_commands(step), survey.findings)
