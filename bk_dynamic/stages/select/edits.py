"""Which steps a change to the CI files themselves has touched."""

from collections.abc import Callable

from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Changes, Inputs, Project
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.review import ADDED, StepEdit
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import some
from bk_dynamic.stages.file_index import FileIndex


class Edits:
    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._project, self._build, self._lanes = inputs.project, inputs.build, resolved.lanes

    def of_lane(self, lane: str, changes: Changes, index: FileIndex) -> dict[Step, Reason]:
        touched = {source for path, source in self._project.sources.items() if path in index}
        if not touched or self._lanes[lane].rule.run == "all" or lane in self._project.sweeps:
            return {}
        graph = self._lanes[lane].graph
        edited = self._compared(lane, graph, changes.base_project) if changes.base_project else None
        return _drawing_on(touched, graph) if edited is None else edited

    def _compared(self, lane: str, graph: LaneGraph, base: Project) -> dict[Step, Reason] | None:
        """The steps that differ from the base's, or None if its files are unusable."""
        from bk_dynamic.stages.select.comparison import Comparison, LaneVersion, version_of

        variables = {name: each.rule.env for name, each in self._lanes.items()}
        before = version_of(base, self._build, lane, variables)
        if before is None:
            return None
        now = LaneVersion(self._project, self._build, lane, graph, variables)
        unedited, keys = set(map(before.uploaded, before.graph.own)), {step.key for step in before.graph.own}
        comparison = Comparison(now, before)
        return {
            step: _changed(step, graph, comparison.of_step) if step.key in keys else _new(comparison.whole(ADDED, step))
            for step in graph.own
            if now.uploaded(step) not in unedited
        }


def _drawing_on(touched: set[str], graph: LaneGraph) -> dict[Step, Reason]:
    edited = {}
    for step in graph.own:
        sources = step.sources.union(*(support.sources for support in graph.support_of(step)))
        if file := min(sources & touched, default=None):
            text = f"{file} defines it and changed, and there is no usable earlier version to compare with"
            edited[step] = Reason("definition", text, file)
    return edited


def _new(edit: StepEdit) -> Reason:
    return Reason("new", f"it is new to the lane ({edit.place})", edit.place.file)


def _changed(step: Step, graph: LaneGraph, edit_of: Callable[[Step], StepEdit | None]) -> Reason:
    """Names the fields that changed: the step's own, or else those of a support step or approval that is part of it."""
    gates = [gate for gate in graph.links[step].requires if gate.is_gate]
    for part in (step, *graph.support_of(step), *gates):
        if (edit := edit_of(part)) and edit.fields:
            places = list(dict.fromkeys(field.place for field in edit.fields))
            whose = "its definition" if part is step else f"its prerequisite {part.key}"
            text = (
                f"{whose} changed: {some([field.field for field in edit.fields], 5)} ({some(list(map(str, places)))})"
            )
            return Reason("definition", text, places[0].file)
    return Reason("definition", f"its definition changed ({step.place})", step.place.file)
