"""From each lane's verdicts to the steps of one build, with the edges between them."""

from collections.abc import Mapping

from bk_dynamic.model.findings import Finding
from bk_dynamic.model.ordering import in_order
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.stages import Linked, LinkedStep, Resolved, SelectedLane
from bk_dynamic.stages.link.edges import connect
from bk_dynamic.stages.link.merging import DecidedLane, Shared, merge_lanes
from bk_dynamic.stages.link.prerequisites import with_prerequisites


def link(resolved: Resolved, selected: Mapping[str, SelectedLane]) -> Linked:
    lanes: dict[str, DecidedLane] = {}
    findings: list[Finding] = []
    for name, lane in resolved.lanes.items():
        decisions, found = with_prerequisites(lane.graph, selected[name])
        lanes[name] = DecidedLane(lane.graph, decisions)
        findings += found
    linked = link_lanes(lanes, resolved.outside_keys)
    return linked._replace(findings=[*findings, *linked.findings])


def running(resolved: Resolved, selected: Mapping[str, SelectedLane]) -> list[LinkedStep]:
    """The steps of `link` that run, for a caller that needs no edges. One lane alone has nothing to merge."""
    if len(selected) != 1:
        return [item for item in link(resolved, selected).steps if item.decision.verdict == RUN]
    [(name, lane)] = selected.items()
    graph = resolved.lanes[name].graph
    chosen = {step: decision for step, decision in lane.decisions.items() if decision.verdict == RUN}
    decisions, _ = with_prerequisites(graph, lane._replace(decisions=chosen))
    return [
        LinkedStep(step, step.key, decisions[step], [] if step in graph.support else [name], True, {})
        for step in graph.steps
        if step in decisions and decisions[step].verdict == RUN
    ]


def link_lanes(lanes: Mapping[str, DecidedLane], outside_keys: set[str]) -> Linked:
    """A shared step waits for what either lane puts before it, unless the two lanes order it in opposite ways."""
    linked = _linked(lanes, outside_keys, share_only_in_same_order=False)
    if len(lanes) > 1 and any(finding.rule == "cycle" for finding in linked.findings):
        return _linked(lanes, outside_keys, share_only_in_same_order=True)
    return linked


def _linked(lanes: Mapping[str, DecidedLane], outside_keys: set[str], share_only_in_same_order: bool) -> Linked:
    merged = merge_lanes(lanes, share_only_in_same_order)
    order = connect(lanes, merged, outside_keys)
    findings = list(merged.findings)

    def report(nodes: list[Shared | str]) -> None:
        cycle = [node for node in nodes if isinstance(node, Shared)]
        keys = " -> ".join(item.key for item in (*cycle, cycle[0]))
        message = f"steps of two lanes wait for one another: {keys}; remove one link"
        findings.append(Finding(cycle[0].step.place, "cycle", message))

    starts: list[Shared | str] = list(merged.steps)
    steps = [
        LinkedStep(item.step, item.key, item.decision, item.lanes, item.uploaded, order.depends_on(item))
        for item in in_order(starts, order.ahead_of, report)
        if isinstance(item, Shared)
    ]
    return Linked(steps, order.joins, findings)
