"""Quotes that make a command do something other than it seems to."""

from bk_dynamic.checks.survey import Survey


def check(survey: Survey) -> None:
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
