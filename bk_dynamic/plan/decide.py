"""From lanes and changes to a verdict for every step. What does not depend on the changes is worked out once."""

from collections.abc import Mapping

from bk_dynamic.history.proof import Reach
from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Finding, Findings, MistakesError, UserError, suggest
from bk_dynamic.model.inputs import Changes, Project, Request
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.file_index import FileIndex
from bk_dynamic.plan.link.merging import Merged, merge_lanes
from bk_dynamic.plan.link.prerequisites import add_prerequisites
from bk_dynamic.plan.resolve.definitions import Definitions
from bk_dynamic.plan.resolve.graph import LaneGraph
from bk_dynamic.plan.select.edits import edited_steps
from bk_dynamic.plan.select.selection import Decisions, Selector, check_groups, select_only
from bk_dynamic.plan.trigger.lanes import Trigger, trigger_lanes

NOT_GATHERED = Changes(None, "they were not looked for")


class Decider:
    def __init__(self, project: Project, build: Build, request: Request) -> None:
        self.project, self.request = project, request
        self.findings = Findings(project.findings)
        self.definitions = Definitions(project, build, self.findings)
        self.triggers = trigger_lanes(project, build, request.lanes, self.findings)
        self.graphs: dict[str, LaneGraph] = {}
        self._indexes: dict[int, FileIndex] = {}
        if project.priority:
            from bk_dynamic.plan.resolve.priority import check_prefixes

            check_prefixes(project, project.priority, self.findings)

    @property
    def rules(self) -> dict[str, Rule]:
        return {lane: trigger.rule for lane, trigger in self.triggers.items() if trigger.rule}

    def decide(self, changes: Mapping[str, Changes]) -> list[Merged]:
        """Raises MistakesError, with every mistake, if the lanes that run cannot be trusted."""
        self._indexes = {}
        self.graphs = {lane: self._graph(lane, changes.get(lane, NOT_GATHERED)) for lane in self.rules}
        asked = self._assign_only()
        self.raise_mistakes()
        lanes = {}
        for lane, graph in self.graphs.items():
            if self.request.only:
                lanes[lane] = (
                    graph,
                    add_prerequisites(graph, select_only(graph, asked.get(lane, [])), False, self.findings),
                )
            else:
                lanes[lane] = graph, self._select(lane, graph, changes.get(lane, NOT_GATHERED))
        merged = merge_lanes(lanes, self.findings)
        self.raise_mistakes()
        return merged

    def reach(self, lane: str) -> Reach:
        """Where each step of a triggered lane would run, if the changes selected it."""
        if lane in self.project.sweeps:
            return {}
        optional = self.rules[lane].optional

        def where(step: Step) -> str | None:
            kept_out = step.ruled_out or step.passed_over or (step.optional and not optional)
            return None if kept_out else step.machine.name if step.machine else ""

        return {step.key: where(step) for step in self._graph(lane, NOT_GATHERED).own}

    def index(self, changes: Changes) -> FileIndex:
        if id(changes.files) not in self._indexes:
            self._indexes[id(changes.files)] = FileIndex(changes.files or ())
        return self._indexes[id(changes.files)]

    def raise_mistakes(self) -> None:
        errors = self.findings.errors
        if not all(map(self._is_out_of_reach, errors)):
            raise MistakesError(errors)

    def warnings(self) -> list[Finding]:
        """A mistake in a lane that does not run is no reason to stop this build, but it is still said."""
        return sorted(
            finding._replace(severity="warning")
            for finding in self.findings
            if finding.severity == "error" or not self._is_out_of_reach(finding)
        )

    def _is_out_of_reach(self, finding: Finding) -> bool:
        return finding.place.file in self.project.documents and finding.place.file not in self.definitions.drawn_on

    def _graph(self, lane: str, changes: Changes) -> LaneGraph:
        sweep = None
        if lane in self.project.sweeps:
            from bk_dynamic.plan.resolve.sweeps.lane import sweep_file

            sweep = sweep_file(self.project, lane, self.rules[lane], changes, self.findings)
        return self.definitions.graph(lane, {name: rule.env for name, rule in self.rules.items()}, sweep)

    def _select(self, lane: str, graph: LaneGraph, changes: Changes) -> Decisions:
        rule, index = self.rules[lane], self.index(changes)
        selector = Selector(self.definitions, self.project.config.lanes[lane], rule, changes, index)
        check_groups(self.project, lane, rule, graph, self.findings)
        edited = {}
        if rule.run != "all" and lane not in self.project.sweeps:
            overrides = {name: other.env for name, other in self.rules.items()}
            edited = edited_steps(self.definitions, lane, graph, changes, index, overrides)
        return add_prerequisites(graph, selector.select(graph, edited), selector.only_ignorable, self.findings)

    def _assign_only(self) -> dict[str, list[str]]:
        """Each key goes to the first triggered lane that has it, else to the first lane that has it."""
        asked: dict[str, list[str]] = {}
        for key in self.request.only:
            lane = next((lane for lane, graph in self.graphs.items() if key in graph.targets), None)
            if lane is None:
                owners = self.definitions.owners().get(key)
                lane = owners[0][0] if owners else next(iter(self.project.lane_files), "")
                if lane and lane not in self.graphs:
                    self.triggers[lane] = Trigger(Rule.model_construct(), f"a request for its step {key}")
                    self.graphs[lane] = self._graph(lane, NOT_GATHERED)
            if lane not in self.graphs or key not in self.graphs[lane].targets:
                self.findings.raise_errors()
                known = {
                    *self.definitions.owners(),
                    *(name for graph in self.graphs.values() for name in graph.targets),
                }
                raise UserError(
                    f'no step has the key "{key}", which --only or BK_DYNAMIC_ONLY names{suggest(key, known)}'
                )
            asked.setdefault(lane, []).append(key)
            for step in self.graphs[lane].targets[key].steps:
                if reason := step.ruled_out or step.passed_over:
                    self.findings.warn(step.place, "not-run", f"{step.key} was asked for, but {reason.text}")
        return asked

    def warn_if_idle(self, build: Build) -> None:
        if not self.rules:
            message = f"{build.describe()} triggers no lane, so nothing runs; add a `when` rule if something should"
            self.findings.warn(self.project.place("lanes"), "no-lane", message)
