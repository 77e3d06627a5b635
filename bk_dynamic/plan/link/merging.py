"""Joins the triggered lanes into one build, in which equal steps run once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.keys import unused
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED
from bk_dynamic.model.steps import Barrier, Step
from bk_dynamic.plan.ordering import in_order
from bk_dynamic.plan.resolve.graph import LaneGraph
from bk_dynamic.plan.select.selection import Decision, Decisions

_RANK = {SKIPPED: 0, BLOCKED: 1, RUN: 2}


@dataclass(eq=False, slots=True)
class Merged:
    step: Step
    key: str
    decision: Decision
    lanes: list[str] = field(default_factory=list)
    edges: "dict[Merged, bool]" = field(default_factory=dict)  # -> whether it may fail.
    outside: dict[str, bool] = field(default_factory=dict)

    @property
    def uploaded(self) -> bool:
        return self.decision.verdict == RUN or (self.decision.verdict == BLOCKED and not self.step.passed_over)


def merge_lanes(lanes: Mapping[str, tuple[LaneGraph, Decisions]], findings: Findings) -> list[Merged]:
    """A shared step waits for what either lane puts before it, unless the two lanes order it in opposite ways."""
    merged, cycles = _merge(lanes, False, findings), Findings()
    if len(lanes) > 1:
        prerequisites_first(merged, cycles)
    return _merge(lanes, True, findings) if cycles.errors else merged


def _merge(lanes: Mapping[str, tuple[LaneGraph, Decisions]], same_order: bool, findings: Findings) -> list[Merged]:
    by_identity: dict[Any, Merged] = {}
    numbers: dict[Any, int] = {}
    of_lane: dict[str, dict[Step, Merged]] = {}
    for lane, (graph, decisions) in lanes.items():
        identities = _identities(graph, same_order, numbers) if len(lanes) > 1 else {}
        of_lane[lane] = {}
        for step in filter(decisions.__contains__, graph.steps):
            merged = by_identity.setdefault(identities.get(step, step), Merged(step, step.key, decisions[step]))
            merged.decision = max(merged.decision, decisions[step], key=lambda decision: _RANK[decision.verdict])
            merged.lanes += [] if step in graph.support else [lane]
            of_lane[lane][step] = merged
    _make_keys_distinct(of_lane, findings)
    by_key: dict[str, list[Merged]] = {}
    for lane, (graph, _) in lanes.items():
        for key, target in graph.targets.items():
            by_key.setdefault(key, []).extend(of_lane[lane][step] for step in target.steps)
    for lane, (graph, _) in lanes.items():
        _connect(graph, of_lane[lane], by_key)
    return list(by_identity.values())


def prerequisites_first(merged: list[Merged], findings: Findings) -> list[Merged]:
    def report(cycle: list[Merged]) -> None:
        keys = " -> ".join(item.key for item in (*cycle, cycle[0]))
        findings.error(
            cycle[0].step.place, "cycle", f"steps of two lanes wait for one another: {keys}; remove one link"
        )

    return in_order(merged, lambda item: item.edges, report)


def _identities(graph: LaneGraph, same_order: bool, numbers: dict[Any, int]) -> dict[Step | Barrier, int]:
    """Equal numbers for equal steps with equal prerequisites, behind the same gates however far back."""
    identities: dict[Step | Barrier, int] = {}
    gates: dict[Step | Barrier, frozenset[int]] = {}
    seen: Counter[Any] = Counter()
    for node in graph.nodes:
        ahead: list[Step | Barrier]
        if isinstance(node, Barrier):
            ahead = [*node.steps, *([node.earlier] if node.earlier else [])]
            shape: Any = node.lenient
        else:
            links = graph.links[node]
            ahead = [*links.requires, *links.follows, *links.behind]
            # Two approvals are two decisions, even if they read alike.
            shape = graph.definition(node), frozenset(map(identities.get, links.requires)), node.is_gate and node.place
        held = frozenset().union(*(gates.get(other, ()) for other in ahead))
        shape = shape, held, same_order and frozenset(map(identities.get, ahead))
        seen[shape] += isinstance(node, Step)  # Twins within one lane are both meant to run.
        identities[node] = numbers.setdefault((shape, seen[shape]), len(numbers))
        gates[node] = held | {identities[node]} if isinstance(node, Step) and node.is_gate else held
    return identities


def _make_keys_distinct(of_lane: dict[str, dict[Step, Merged]], findings: Findings) -> None:
    """One step can differ between lanes by their rules' variables. Each later version gets its lane's name."""
    holders: dict[str, Merged] = {}
    taken = {step.key for steps in of_lane.values() for step in steps}
    pairs = [(lane, merged) for lane, steps in of_lane.items() for merged in steps.values()]
    for lane, merged in sorted(pairs, key=lambda pair: -_RANK[pair[1].decision.verdict]):
        first = holders.setdefault(merged.key, merged)
        if first is merged:
            continue
        _report_clash(first.step, merged.step, findings)
        merged.key = unused(f"{merged.key}-{lane}", taken)
        taken.add(merged.key)
        holders[merged.key] = merged


def _report_clash(one: Step, other: Step, findings: Findings) -> None:
    """For steps of two lanes that have the same key."""
    first, second = sorted((one.place, other.place))
    if first != second and one.definition() != other.definition():
        message = f'the key "{one.key}" is used for different steps, here and at {first}; rename one'
        findings.error(second, "repeated-key", message)


def _connect(graph: LaneGraph, merged_of: dict[Step, Merged], by_key: dict[str, list[Merged]]) -> None:
    """Nothing waits for a step that is only offered, unless it needs that step."""
    running_ahead: dict[Barrier, list[tuple[Merged, bool]]] = {}

    def running(pairs: Any) -> list[tuple[Merged, bool]]:
        found = ((merged_of.get(other), may_fail) for other, may_fail in pairs)
        return [(other, may_fail) for other, may_fail in found if other and other.decision.verdict == RUN]

    for step, merged in merged_of.items():
        if not merged.uploaded:
            continue
        links = graph.links[step]
        edges = running(links.follows.items())
        for barrier in links.behind:
            if barrier not in running_ahead:
                running_ahead[barrier] = running(barrier.ahead())
            edges += running_ahead[barrier]
        for key in links.after_elsewhere:
            edges += [(other, False) for other in by_key.get(key, ()) if other.decision.verdict == RUN]
        if step.passed_over:
            edges += running(links.requires.items())
        else:
            needed = ((merged_of.get(other), may_fail) for other, may_fail in links.requires.items())
            edges += [(other, may_fail) for other, may_fail in needed if other and other.uploaded]
        for other, may_fail in edges:
            merged.edges[other] = may_fail and merged.edges.get(other, True)
        merged.outside = links.outside
