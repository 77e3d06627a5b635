"""Every lane of a project at once, triggered or not: the planner as lint and the audit use it."""

from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Finding, Findings, Place
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.model.plan import RUN, Reason
from bk_dynamic.model.stages import Decision
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.lint import ShardLint
from bk_dynamic.shards.pytest.steps import splits_itself
from bk_dynamic.stages.link.merging import DecidedLane
from bk_dynamic.stages.link.stage import link_lanes
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.resolve.priority import check_priority
from bk_dynamic.stages.select.groups import unmatched_groups
from bk_dynamic.stages.trigger.stage import trigger
from bk_dynamic.sweeps.lane import SweepLane
from bk_dynamic.syntax.shell.commands import Command

__all__ = ["AllLanes", "ShardLint"]


class AllLanes:
    """Resolves every lane. Mistakes go to the findings that it is given."""

    def __init__(self, project: Project, build: Build, findings: Findings) -> None:
        self._project, self._findings = project, findings
        self._definitions = Definitions(project, build, findings)
        self.paths = self._definitions.paths
        findings.extend(trigger(project, build).findings)
        # Each lane under each set of variables that its rules give it, since those can change what a command selects.
        self.graphs: list[tuple[str, LaneGraph]] = []
        for name in project.lane_files:
            envs = {repr(rule.env): rule.env for rule in project.config.lanes[name].when} or {"": {}}
            self.graphs += [(name, self._definitions.graph(name, {name: env})) for env in envs.values()]

    def entries(self, value: Any, place: Place) -> Entries:
        """Resolve a list of paths from the config, with its registry keys."""
        return self._definitions.registry.entries(value, place)

    def registered(self) -> Iterator[Entry]:
        return self._definitions.registry.registered()

    @property
    def used_keys(self) -> set[str]:
        return self._definitions.registry.used

    def check_sweeps(self, changes: Changes | None) -> None:
        """Check that each sweep's whole catalog expands, and that a change passes its gates."""
        project = self._project
        if project.priority:
            check_priority(project, project.priority, self._definitions.build, self._findings)
        for lane in project.sweeps:
            sweep = SweepLane(project, lane, self._definitions.build, self._findings)
            self._definitions.graph(lane, {}, sweep.whole_file())
            sweep.check(changes or Changes([], "nothing is compared"))

    def check_shard_flags(self, step: Step, commands: Sequence[Command]) -> None:
        splits_itself(step, commands, self._findings)

    def clashes(self) -> Sequence[Finding]:
        """Find what would go wrong if every step of every lane ran in one build."""
        everything = Decision(RUN, Reason("all", ""))
        graphs = dict(reversed(self.graphs))
        lanes = {lane: DecidedLane(graph, dict.fromkeys(graph.steps, everything)) for lane, graph in graphs.items()}
        return link_lanes(lanes, set()).findings

    def unmatched_groups(self) -> Iterator[Finding]:
        for lane, graph in self.graphs:
            for rule in self._project.config.lanes[lane].when:
                yield from unmatched_groups(self._project, lane, rule, graph)
