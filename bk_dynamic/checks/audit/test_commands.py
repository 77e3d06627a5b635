"""The commands that run tests, or may."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bk_dynamic.checks.audit.model import BLOCKING, RunningStep, Status, Unreadable
from bk_dynamic.checks.descriptions import Description, describe
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import texts
from bk_dynamic.model.steps import Step, is_skipped
from bk_dynamic.stages.conditions import never_holds
from bk_dynamic.suite.hidden_tests import Hidden, hidden_tests
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.suite.selection import Selection
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import Argument

How = Selection | Hidden | Description


class TestCommand(NamedTuple):
    runs: list[RunningStep]  # One for each lane of its step.
    command: Command
    how: How
    devices: int | None  # None if the step does not say.

    @property
    def is_unreadable(self) -> bool:
        if isinstance(self.how, Selection):
            return self.how.is_unreadable
        return isinstance(self.how, Hidden) and "" in self.how.paths


def find_test_commands(survey: Survey) -> Iterator[TestCommand]:
    lanes_of: dict[Step, dict[str, None]] = {}
    for lane, graph in survey.graphs:
        own = [step for step in graph.own if _can_run(step, lane, survey)]
        for step in (*own, *(support for each in own for support in graph.support_of(each))):
            lanes_of.setdefault(step, {})[lane] = None
    for step, lanes in lanes_of.items():
        hardware = step.machine and step.machine.name
        devices = step.machine.devices if step.machine else step.written.fields.num_devices
        for command, how in _ways_to_tests(step, survey):
            status = _status(step, command)
            yield TestCommand([RunningStep(lane, step.key, hardware, status) for lane in lanes], command, how, devices)


def _status(step: Step, command: Command) -> Status:
    if step.optional:
        return "optional"
    return "soft-fail" if step.soft_fail or command.tolerated else BLOCKING


def unreadable_among(test_commands: list[TestCommand]) -> list[Unreadable]:
    steps: dict[tuple[str, str], dict[str, None]] = {}
    for test_command in test_commands:
        if test_command.is_unreadable:
            steps.setdefault((test_command.command.pattern, test_command.command.script), {})[
                test_command.runs[0].step
            ] = None
    return [Unreadable(pattern, script, list(keys)) for (pattern, script), keys in steps.items()]


def _ways_to_tests(step: Step, survey: Survey) -> Iterator[tuple[Command, How]]:
    """Find how each command runs tests. The config's description beats a guess, but not a readable pytest command."""
    commands, selections = survey.commands(step), survey.selections(step)
    ways: list[tuple[Command, How | None]] = [(selection.command, selection) for selection in selections]
    ways += [(each, hidden_tests(each, survey.suite, ())) for each in commands if pytest_arguments(each) is None]
    for text in texts(step.body.get("plugins")):
        if re.search(r"\bpytest\b", text):
            ways.append((Command([Argument(text)], ".", {}), Hidden([""], "one of its plugins starts pytest")))
    seen = set()
    for command, how in ways:
        is_read = isinstance(how, Selection) and not (how.doubt or how.is_unreadable)
        described = None if is_read else describe(command, survey.descriptions)
        if described is None and how is not None:
            yield command, how
        elif described and (known_as := (described.description.place, described.command.tolerated)) not in seen:
            seen.add(known_as)
            yield described


def _can_run(step: Step, lane: str, survey: Survey) -> bool:
    """Whether some build runs it. An `if` or a branch filter only narrows the builds, unless it can never hold."""
    bodies = (step.body, step.group.body if step.group else {})
    if any(is_skipped(body) or never_holds(body.get("if") or "true") for body in bodies):
        return False
    rules = survey.project.config.lanes[lane].when
    reached = not rules or any(
        rule.groups is None or (step.group and any_name_matches(rule.groups, step.group.label)) for rule in rules
    )
    return reached and not step.lacks_hardware
