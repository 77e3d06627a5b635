"""What it means to come after a step or a wait, in a build where only some steps run.

Order holds through a step that does not run: what comes after it waits for what it would have waited for.
"""

from collections.abc import Iterable, Mapping

from bk_dynamic.model.graph import Node
from bk_dynamic.model.steps import Barrier, Step
from bk_dynamic.stages.link.merging import DecidedLane, Merged, Shared

Ahead = dict[Shared | str, bool]  # A running step, or a key of pipeline.yml -> whether it may fail.
_MOST_REPEATED = 32  # Up to this many steps before an earlier wait are named again, which reads more plainly.


def add_edges(edges: Ahead, more: Iterable[tuple[Shared | str, bool]]) -> None:
    """Of two ways to the same step, the strict one holds."""
    for other, may_fail in more:
        edges[other] = may_fail and edges.get(other, True)


def forgives(step: Step) -> bool:
    return step.body.get("allow_dependency_failure") in (True, "true")


class Reach:
    def __init__(self, lanes: Mapping[str, DecidedLane], merged: Merged) -> None:
        self._lanes, self._of_lane = lanes, merged.of_lane
        self._waits: dict[tuple[str, Barrier], Ahead] = {}
        for lane, (graph, _) in lanes.items():
            for node in graph.nodes:  # Earlier waits first, so that a chain of thousands needs no recursion.
                if isinstance(node, Barrier):
                    self._waits[lane, node] = self._ahead_of_wait(lane, node)

    def of_wait(self, lane: str, barrier: Barrier) -> Ahead:
        return self._waits[lane, barrier]

    def of_key(self, key: str) -> Ahead:
        """For a key of other lanes."""
        return self._walk((lane, step, False) for lane, step in self._having(key))

    def of_steps(self, lane: str, steps: Mapping[Step, bool]) -> Ahead:
        return self._walk((lane, step, may_fail) for step, may_fail in steps.items())

    def _ahead_of_wait(self, lane: str, barrier: Barrier) -> Ahead:
        """A step may fail only if every wait between it and here continues on failure."""
        earlier = barrier.earlier
        ahead = self._walk(((lane, step, barrier.lenient) for step in barrier.steps), known=earlier)
        before = self._waits.get((lane, earlier), {}) if earlier else {}
        if len(before) > _MOST_REPEATED and any(self._passes_on(lane, step, earlier) for step in barrier.steps):
            # That step waits for them all. It says too little only where one of the two waits forgives a failure.
            before = {other: may_fail for other, may_fail in before.items() if may_fail != barrier.lenient}
        add_edges(ahead, ((other, may_fail and barrier.lenient) for other, may_fail in before.items()))
        return ahead

    def _passes_on(self, lane: str, step: Step, barrier: Barrier | None) -> bool:
        """Whether the step is sure to start only once the barrier's steps have finished as it demands."""
        shared = self._of_lane[lane].get(step)
        waits = barrier in self._lanes[lane].graph.links[step].behind
        return shared is not None and shared.runs and waits and bool(step.starts) and not forgives(step)

    def _walk(self, starts: Iterable[tuple[str, Node, bool]], known: Barrier | None = None) -> Ahead:
        """Goes back from each start to the nearest steps that run. What is ahead of `known` is the caller's to add."""
        found: Ahead = {}
        seen: set[tuple[str, Node, bool]] = set()
        waiting = list(starts)[::-1]
        while waiting:
            lane, node, may_fail = state = waiting.pop()
            if state in seen or node is known:
                continue
            seen.add(state)
            if isinstance(node, Barrier):
                ahead = self._waits.get((lane, node), {})
                add_edges(found, ((other, may_fail or lenient) for other, lenient in ahead.items()))
                continue
            shared = self._of_lane[lane].get(node)
            if shared and shared.runs:
                add_edges(found, [(shared, may_fail)])
                if not node.passed_over:  # Buildkite counts a skipped step as done, without waiting.
                    continue
            links, may_fail = self._lanes[lane].graph.links[node], may_fail or forgives(node)
            add_edges(found, ((key, may_fail or lenient) for key, lenient in links.outside.items()))
            steps = (*links.requires.items(), *links.follows.items())
            waiting += [(lane, other, may_fail or lenient) for other, lenient in reversed(steps)]
            waiting += [(lane, barrier, may_fail) for barrier in links.behind]
            waiting += [(there, other, may_fail) for key in links.after_elsewhere for there, other in self._having(key)]
        return found

    def _having(self, key: str) -> list[tuple[str, Node]]:
        targets = ((lane, graph.targets[key]) for lane, (graph, _) in self._lanes.items() if key in graph.targets)
        found = [(lane, node) for lane, target in targets for node in (*target.steps, target.barrier) if node]
        if found or key not in self._lanes:
            return found
        # A lane's name stands for its steps, less those that themselves come after the lane.
        graph = self._lanes[key].graph
        return [(key, step) for step in graph.own if key not in graph.links[step].after_elsewhere]
