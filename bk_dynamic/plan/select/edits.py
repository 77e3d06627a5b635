"""Which steps a change to the CI files themselves has touched."""

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Changes, Inputs, Project
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.file_index import FileIndex
from bk_dynamic.plan.resolve.definitions import Definitions
from bk_dynamic.plan.select.uploaded import UploadedDefinitions
from bk_dynamic.plan.trigger.stage import trigger


class Edits:
    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._project, self._build, self._lanes = inputs.project, inputs.build, resolved.lanes

    def of_lane(self, lane: str, changes: Changes, index: FileIndex) -> dict[Step, Reason]:
        touched = {source for path, source in self._project.sources.items() if path in index}
        if not touched or self._lanes[lane].rule.run == "all" or lane in self._project.sweeps:
            return {}
        graph, project = self._lanes[lane].graph, changes.base_project
        base = self._base_graph(lane, project) if project else None
        if project is None or base is None:
            return _drawing_on(touched, graph)
        now = UploadedDefinitions(self._project, self._build, lane, graph)
        before = set(map(UploadedDefinitions(project, self._build, lane, base).of, base.own))
        keys = {step.key for step in base.own}
        return {step: _reason(step, step.key in keys) for step in graph.own if now.of(step) not in before}

    def _base_graph(self, lane: str, project: Project) -> LaneGraph | None:
        """The lane as the base would have planned it for this build, unless the base's files are unusable."""
        triggered = trigger(project, self._build)
        findings = Findings([*project.findings, *triggered.findings])
        variables = {name: each.rule.env for name, each in self._lanes.items()}
        if rule := triggered.rules.get(lane):
            variables[lane] = rule.env
        base = Definitions(project, self._build, findings)
        graph = base.graph(lane, variables)
        unused = project.documents.keys() - base.drawn_on
        return None if any(error.place.file not in unused for error in findings.errors) else graph


def _drawing_on(touched: set[str], graph: LaneGraph) -> dict[Step, Reason]:
    edited = {}
    for step in graph.own:
        sources = step.sources.union(*(support.sources for support in graph.support_of(step)))
        if file := min(sources & touched, default=None):
            text = f"{file} defines it and changed, and there is no base to compare with"
            edited[step] = Reason("definition", text, file)
    return edited


def _reason(step: Step, existed: bool) -> Reason:
    if existed:
        return Reason("definition", f"its definition changed ({step.place})", step.place.file)
    return Reason("new", f"it is new to the lane ({step.place})", step.place.file)
