"""Which steps a change to the CI files themselves has touched."""

from collections.abc import Mapping

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Changes
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.file_index import FileIndex
from bk_dynamic.plan.resolve.definitions import Definitions, Overrides
from bk_dynamic.plan.resolve.graph import LaneGraph
from bk_dynamic.plan.trigger.lanes import trigger_lanes


def edited_steps(
    head: Definitions,
    lane: str,
    graph: LaneGraph,
    changes: Changes,
    index: FileIndex,
    overrides: Mapping[str, Overrides],
) -> dict[Step, Reason]:
    touched = {source for path, source in head.project.sources.items() if path in index}
    if not touched:
        return {}
    base = _base_graph(head, lane, changes, overrides)
    edited = {}
    if base is None:
        for step in graph.own:
            sources = step.sources.union(*(support.sources for support in graph.support_of(step)))
            if file := min(sources & touched, default=None):
                text = f"{file} defines it and changed, and there is no base to compare with"
                edited[step] = Reason("definition", text, file)
        return edited
    before = set(map(base.full_definition, base.own))
    keys = {step.key for step in base.own}
    for step in graph.own:
        if graph.full_definition(step) not in before:
            code, text = (
                ("definition", "its definition changed") if step.key in keys else ("new", "it is new to the lane")
            )
            edited[step] = Reason(code, f"{text} ({step.place})", step.place.file)
    return edited


def _base_graph(head: Definitions, lane: str, changes: Changes, overrides: Mapping[str, Overrides]) -> LaneGraph | None:
    """The lane as the base would have planned it for this build, unless the base's files are unusable."""
    project = changes.base_project
    if project is None:
        return None
    findings = Findings(project.findings)
    base = Definitions(project, head.build, findings)
    rule = trigger_lanes(project, head.build, (), findings).get(lane, (None,))[0]
    graph = base.graph(lane, {**overrides, lane: rule.env} if rule else overrides)
    unused = project.documents.keys() - base.drawn_on
    return None if any(error.place.file not in unused for error in findings.errors) else graph
