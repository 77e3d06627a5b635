"""Joins the triggered lanes into one build, in which equal steps run once."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.graph import LaneGraph, Node
from bk_dynamic.model.keys import unused
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED
from bk_dynamic.model.stages import Decision, Decisions
from bk_dynamic.model.steps import Barrier, Definition, Step

_RANK = {SKIPPED: 0, BLOCKED: 1, RUN: 2}


class DecidedLane(NamedTuple):
    graph: LaneGraph
    decisions: Decisions  # With the prerequisites'.


@dataclass(frozen=True, eq=False, slots=True)
class Shared:
    """One step of the build, which several lanes may have."""

    step: Step
    key: str
    decision: Decision
    lanes: list[str]

    @property
    def runs(self) -> bool:
        return self.decision.verdict == RUN

    @property
    def uploaded(self) -> bool:
        return self.runs or (self.decision.verdict == BLOCKED and not self.step.passed_over)


class Merged(NamedTuple):
    steps: Sequence[Shared]
    of_lane: Mapping[str, Mapping[Step, Shared]]
    findings: Sequence[Finding]


class _Member(NamedTuple):
    """A step as one lane has it."""

    lane: str
    step: Step
    decision: Decision


class _Shape(NamedTuple):
    """Steps of two lanes are one step if all of this is equal. Other nodes are named by their identities."""

    definition: Definition | None  # None for a wait.
    lenient: bool
    place: Place | None  # Of a gate: two approvals are two decisions, even if they read alike.
    prerequisites: frozenset[int | None]
    gates: frozenset[int]  # All that stand ahead, however far back.
    ahead: frozenset[int | None]  # Empty, unless order is to keep steps apart.


def merge_lanes(lanes: Mapping[str, DecidedLane], share_only_in_same_order: bool) -> Merged:
    alike: dict[Hashable, list[_Member]] = {}
    numbers: dict[tuple[_Shape, int], int] = {}
    for lane, (graph, decisions) in lanes.items():
        identities = _identities(graph, share_only_in_same_order, numbers) if len(lanes) > 1 else {}
        for step in graph.steps:
            if step in decisions:
                alike.setdefault(identities.get(step, step), []).append(_Member(lane, step, decisions[step]))
    groups = list(alike.values())
    keys, findings = _distinct_keys(groups)
    steps = []
    of_lane: dict[str, dict[Step, Shared]] = {lane: {} for lane in lanes}
    for members, key in zip(groups, keys, strict=True):
        own = [member.lane for member in members if member.step not in lanes[member.lane].graph.support]
        steps.append(Shared(members[0].step, key, _strongest(members), own))
        for member in members:
            of_lane[member.lane][member.step] = steps[-1]
    return Merged(steps, of_lane, findings)


def _strongest(members: list[_Member]) -> Decision:
    return max((member.decision for member in members), key=lambda decision: _RANK[decision.verdict])


def _identities(graph: LaneGraph, with_order: bool, numbers: dict[tuple[_Shape, int], int]) -> dict[Node, int]:
    """Equal numbers for equal shapes. `numbers` holds those that earlier lanes were given, and gains this lane's."""
    identities: dict[Node, int] = {}
    gates: dict[Node, frozenset[int]] = {}
    twins: Counter[_Shape] = Counter()  # Equal steps within one lane are all meant to run.
    for node in graph.nodes:
        ahead = node.next_ahead if isinstance(node, Barrier) else graph.links[node].ahead
        held = frozenset[int]().union(*(gates.get(other, ()) for other in ahead))
        order = frozenset(map(identities.get, ahead if with_order else ()))
        if isinstance(node, Barrier):
            shape = _Shape(None, node.lenient, None, frozenset(), held, order)
        else:
            prerequisites = frozenset(map(identities.get, graph.links[node].requires))
            shape = _Shape(node.definition, False, node.place if node.is_gate else None, prerequisites, held, order)
            twins[shape] += 1
        identities[node] = numbers.setdefault((shape, twins[shape]), len(numbers))
        gates[node] = held | {identities[node]} if isinstance(node, Step) and node.is_gate else held
    return identities


def _distinct_keys(groups: list[list[_Member]]) -> tuple[list[str], list[Finding]]:
    """One step can differ between lanes by their rules' variables. The version that runs first keeps the key."""
    keys = [members[0].step.key for members in groups]
    taken, findings = set(keys), []
    if len(taken) == len(keys):
        return keys, []
    holders: dict[str, Step] = {}
    for index in sorted(range(len(groups)), key=lambda index: -_RANK[_strongest(groups[index]).verdict]):
        lane, step, _ = groups[index][0]
        if step.key in holders:
            findings += _clash(holders[step.key], step)
            keys[index] = unused(f"{step.key}-{lane}", taken)
            taken.add(keys[index])
        holders.setdefault(step.key, step)
    return keys, findings


def _clash(one: Step, other: Step) -> list[Finding]:
    """For steps of two lanes that have the same key."""
    first, second = sorted((one.place, other.place))
    if first == second or one.definition == other.definition:
        return []
    message = f'the key "{one.key}" is used for different steps, here and at {first}; rename one'
    return [Finding(second, "repeated-key", message)]
