"""Adds up what a build spends of its budget."""

from collections.abc import Iterable, Mapping

from bk_dynamic.defer.prices import Price
from bk_dynamic.model.graph import Node
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.stages import Resolved, SelectedLane
from bk_dynamic.model.steps import Barrier, Step

Lanes = Mapping[str, SelectedLane]


class Bill:
    """The device-minutes of the steps that are to run. A step brings its prerequisites, and what it waits for."""

    def __init__(self, resolved: Resolved, lanes: Lanes, price: Price) -> None:
        self._resolved, self._lanes, self.price = resolved, lanes, price
        self.paid: set[str] = set()
        self.total = 0.0

    def pay(self, steps: Iterable[tuple[str, Step]]) -> None:
        prices = self.unpaid(steps)
        self.paid.update(prices)
        self.total += sum(prices.values())

    def unpaid(self, steps: Iterable[tuple[str, Step]]) -> dict[str, float]:
        """Price these steps and all that they bring, less what is paid for. Each step comes with its lane."""
        prices: dict[str, float] = {}
        waiting: list[tuple[str, Node]] = list(steps)
        waits: set[Barrier] = set()
        while waiting:
            lane, node = waiting.pop()
            if isinstance(node, Barrier):
                if node not in waits:
                    waits.add(node)
                    waiting += [(lane, each) for each in node.next_ahead if self._is_waited_for(lane, each)]
            elif not (node.key in self.paid or node.key in prices or node.ruled_out or node.passed_over):
                prices[node.key] = self.price(node)
                links = self._resolved.lanes[lane].graph.links[node]
                waiting += [(lane, step) for step in links.requires]
                waiting += [(lane, wait) for wait in links.behind]
        return prices

    def _is_waited_for(self, lane: str, node: Node) -> bool:
        if isinstance(node, Barrier):
            return True
        decision = self._lanes[lane].decisions.get(node)
        return decision is not None and decision.verdict == RUN


def running_steps(lanes: Lanes) -> list[tuple[str, Step]]:
    """List the steps that are to run, each with its lane."""
    return [
        (name, step)
        for name, lane in lanes.items()
        for step, decision in lane.decisions.items()
        if decision.verdict == RUN and not step.passed_over
    ]
