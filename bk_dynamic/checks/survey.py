"""Every lane of a project at once, triggered or not."""

from collections.abc import Mapping
from functools import cache, cached_property

from bk_dynamic.checks.all_lanes import AllLanes, ShardLint
from bk_dynamic.checks.descriptions import Description, describe, read_description
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.commands import audit_settings, commands_of, suite_of
from bk_dynamic.stages.packages.entries import Packages
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.indirect import seen_through
from bk_dynamic.suite.selection import Selection, selections_of
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command


class Survey:
    def __init__(
        self, project: Project, inventory: Mapping[str, list[Test]] | None = None, suite: Suite | None = None
    ) -> None:
        """`suite` is that of an earlier survey of the same tests, so that none is read again."""
        self.project, self.findings = project, Findings(project.findings)
        self.build = Build({"BUILDKITE_BRANCH": "any"})
        self.lanes = AllLanes(project, self.build, self.findings)
        self.graphs = self.lanes.graphs
        self.suite = suite or suite_of(project, self.findings, inventory)
        self.shard_lint = ShardLint(project, self.build, self.suite)
        self.audit = audit_settings(project, self.findings)
        self.packages = cache(lambda kind: Packages(kind, project.tree))
        self.descriptions = self._descriptions()
        self.direct_commands = cache(self._direct_commands)
        self.commands, self.selections = cache(self._commands), cache(self._selections)
        self.files_run_by = cache(self._files_run_by)

    @cached_property
    def steps(self) -> list[Step]:
        return list(dict.fromkeys(step for _, graph in self.graphs for step in graph.steps))

    def _descriptions(self) -> list[Description]:
        found = []
        for index, entry in enumerate(self.audit.commands):
            place = self.project.place("audit", "commands", index)
            paths = self.lanes.entries(entry.runs, place)
            found.append(read_description(entry, paths, place, self.suite, self.findings))
        if self.audit.runs_no_tests:
            found.append(Description(self.audit.runs_no_tests, self.project.place("audit", "runs_no_tests")))
        return found

    def _commands(self, step: Step) -> list[Command]:
        return list(seen_through(self.direct_commands(step), self.suite))

    def _direct_commands(self, step: Step) -> list[Command]:
        """As planning sees them."""
        if step.runner:
            return self.shard_lint.whole_commands(step, step.runner)
        return commands_of(step, self.build, self.suite) if step.kind == "command" else []

    def _selections(self, step: Step) -> list[Selection]:
        return selections_of(self.commands(step), self.suite)

    def _files_run_by(self, step: Step) -> list[str]:
        """The files of which the step surely runs a test."""
        found = [
            file
            for selection in self.selections(step)
            for file in selection.files
            if any(selection.takes(test, case) for test in self.suite.tests(file) for case in test.cases)
        ]
        for command in self.commands(step):
            described = describe(command, self.descriptions)
            found += described.description.files if described else ()
        return list(dict.fromkeys(found))
