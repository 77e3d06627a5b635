"""All of a step that reaches the upload, less what timings decide."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.steps import Definition, Step

if TYPE_CHECKING:
    from bk_dynamic.suite.suite import Suite


class Uploaded(NamedTuple):
    definition: Definition  # Its `sharding` is None if the settings could not change the step.
    container_paths: frozenset[tuple[str, str]]  # They travel into a sharded job.
    priority: int | None  # From the config's rules.
    group: tuple[str, str] | None  # Its label and key.
    waits: tuple[bool, ...]  # For each that it stands right behind, whether that continues on failure.
    approvals: frozenset[Definition]
    support: "frozenset[Uploaded]" = frozenset()


class UploadedDefinitions:
    def __init__(self, project: Project, build: Build, lane: str, graph: LaneGraph) -> None:
        self._project, self._build, self._lane, self._graph = project, build, lane, graph

    def of(self, step: Step) -> Uploaded:
        return self._alone(step)._replace(support=frozenset(map(self._alone, self._graph.support_of(step))))

    def _alone(self, step: Step) -> Uploaded:
        links, sharded = self._graph.links[step], self._may_be_split(step)
        return Uploaded(
            step.definition if sharded else step.definition._replace(sharding=None),
            frozenset(self._project.config.container_paths.items() if sharded else ()),
            self._priority(step),
            (step.group.label, step.group.key) if step.group else None,
            tuple(barrier.lenient for barrier in links.behind),
            frozenset(gate.definition for gate in links.requires if gate.is_gate),
        )

    def _priority(self, step: Step) -> int | None:
        if not self._project.priority:
            return None
        from bk_dynamic.stages.resolve.priority import priority_of

        score = priority_of(step, [self._lane], self._build, self._project.priority)
        return score.priority if score else None

    def _may_be_split(self, step: Step) -> bool:
        """The config's default reaches every step, but leaves those that run no pytest as they are."""
        if step.sharding is None or step.runner or "automatic_shard" in step.written.raw:
            return step.sharding is not None
        from bk_dynamic.stages.commands import commands_of
        from bk_dynamic.suite.pytest_calls import pytest_arguments

        return any(pytest_arguments(command) is not None for command in commands_of(step, self._build, self._suite))

    @cached_property
    def _suite(self) -> "Suite":
        from bk_dynamic.stages.commands import suite_of

        return suite_of(self._project, Findings())
