"""One lane's steps and the edges between them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.findings import Place
from bk_dynamic.model.ordering import in_order
from bk_dynamic.model.steps import Barrier, Step

Node = Step | Barrier


class Target(NamedTuple):
    """What a key stands for: a step, a group's steps, or a wait."""

    place: Place
    steps: Sequence[Step]
    is_group: bool = False
    barrier: Barrier | None = None


class Links(NamedTuple):
    requires: Mapping[Step, bool]  # Pulled in with the step -> whether it may fail.
    follows: Mapping[Step, bool]  # Only waited for, if they run anyway.
    behind: Sequence[Barrier]
    outside: Mapping[str, bool]  # Keys of pipeline.yml.
    after_elsewhere: Sequence[str]  # Keys of other lanes, and names of lanes.

    @property
    def ahead(self) -> list[Node]:
        return [*self.behind, *self.requires, *self.follows]


class Notify(NamedTuple):
    file: str
    rules: Sequence[Any]
    is_support: bool


class LaneGraph(NamedTuple):
    own: Sequence[Step]  # Those of the lane's files, as written.
    support: Collection[Step]
    steps: Sequence[Step]  # Both, and those borrowed from other lanes; prerequisites first.
    nodes: Sequence[Node]  # The same, with the barriers between them.
    links: Mapping[Step, Links]
    targets: Mapping[str, Target]
    guards: Collection[Step]  # Blocks and inputs with work behind them, which are there for that work.
    notify: Sequence[Notify]

    def ahead_of(self, steps: Iterable[Step]) -> dict[Step, Step]:
        """Map each step that ends before one of these may start, however far back, to one that it holds up."""
        held_up: dict[Node, Step] = {}
        waiting = [(node, step) for step in steps for node in self.links[step].ahead]
        while waiting:
            node, step = waiting.pop()
            if node not in held_up:
                held_up[node] = step
                ahead = node.next_ahead if isinstance(node, Barrier) else self.links[node].ahead
                waiting += [(other, step) for other in ahead]
        return {node: step for node, step in held_up.items() if isinstance(node, Step)}

    def support_of(self, step: Step) -> list[Step]:
        def supporting(current: Step) -> list[Step]:
            return [other for other in self.links[current].requires if other in self.support]

        return in_order(supporting(step), supporting, lambda _: None)
