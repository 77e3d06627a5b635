"""The `depends_on` of each uploaded step. Nothing waits for a step that is only offered, unless it needs that step."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.model.keys import unused
from bk_dynamic.model.plan import JOIN_PREFIX
from bk_dynamic.model.stages import Edges, Join
from bk_dynamic.model.steps import Barrier
from bk_dynamic.stages.link.merging import DecidedLane, Merged, Shared
from bk_dynamic.stages.link.reach import Ahead, Reach, add_edges, forgives

_MOST_EDGES = 1000  # For one wait. Past this, a join is cheaper than an edge from each step to each before it.
_FEWEST_JOINED = 5  # With fewer steps on one side, the edges grow no faster than the steps on the other.


class Order(NamedTuple):
    edges: Mapping[Shared | str, Ahead]  # Of each uploaded step, and of each join by its key.

    def ahead_of(self, node: Shared | str) -> Ahead:
        return self.edges.get(node, {})

    def depends_on(self, node: Shared | str) -> Edges:
        return {each if isinstance(each, str) else each.key: may_fail for each, may_fail in self.ahead_of(node).items()}

    @property
    def joins(self) -> list[Join]:
        return [Join(key, self.depends_on(key)) for key in self.edges if isinstance(key, str)]


class _Wait(NamedTuple):
    lane: str
    barrier: Barrier
    forgiven: bool  # For the steps behind it that run whatever fails, whose join must do so too.


def connect(lanes: Mapping[str, DecidedLane], merged: Merged, outside_keys: set[str]) -> Order:
    reach = Reach(lanes, merged)
    uploaded = [
        (lane, step, shared) for lane in lanes for step, shared in merged.of_lane[lane].items() if shared.uploaded
    ]
    followers = Counter(
        _Wait(lane, barrier, forgives(step))
        for lane, step, _ in uploaded
        for barrier in lanes[lane].graph.links[step].behind
    )
    edges: dict[Shared | str, Ahead] = {}
    behind: dict[_Wait, Ahead] = {}
    taken = outside_keys | {shared.key for shared in merged.steps}
    for wait, count in followers.items():
        ahead = behind[wait] = reach.of_wait(wait.lane, wait.barrier)
        if min(count, len(ahead)) >= _FEWEST_JOINED and count * len(ahead) > _MOST_EDGES:
            key = unused(f"{JOIN_PREFIX}{len(edges) + 1}", taken)
            edges[key], behind[wait] = dict.fromkeys(ahead, True) if wait.forgiven else ahead, {key: False}
    for lane, step, shared in uploaded:
        links, own = lanes[lane].graph.links[step], edges.setdefault(shared, {})
        add_edges(own, links.outside.items())
        if links.follows:
            add_edges(own, reach.of_steps(lane, links.follows).items())
        for barrier in links.behind:
            add_edges(own, behind[_Wait(lane, barrier, forgives(step))].items())
        for key in links.after_elsewhere:
            add_edges(own, reach.of_key(key).items())
        for other, may_fail in links.requires.items():
            needed = merged.of_lane[lane].get(other)
            left_out = other.skippable and shared.runs and not (needed and needed.runs)  # It may still be offered.
            if needed and needed.uploaded and not (step.passed_over or other.passed_over or left_out):
                add_edges(own, [(needed, may_fail)])
            else:
                add_edges(own, reach.of_steps(lane, {other: may_fail}).items())
    return Order(edges)
