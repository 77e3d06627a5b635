"""An approval holds even if the steps between it and another step do not run."""

from collections.abc import Iterable, Mapping, Sequence

from bk_dynamic.model.graph import Links, Node
from bk_dynamic.model.steps import Barrier, Step

_Gates = dict[Step, bool]  # As in `Links.requires`. A gate is never one that may fail.


def with_approvals(nodes: Sequence[Node], links: Mapping[Step, Links]) -> dict[Step, Links]:
    """Each step requires the blocks and inputs that it might otherwise lose. `nodes` has prerequisites first."""
    gates: dict[Node, _Gates] = {}  # All that stand ahead of each node, however far back.

    def at_or_ahead_of(others: Iterable[Node]) -> _Gates:
        found: _Gates = {}
        for other in others:
            found |= gates.get(other, {})
            if isinstance(other, Step) and other.is_gate:
                found[other] = False
        return found

    requires: dict[Step, _Gates] = {}
    for node in nodes:
        if isinstance(node, Barrier):
            gates[node] = at_or_ahead_of(node.next_ahead)
            continue
        own = links[node]
        # A required step that can run is pulled in, and brings its own gates. Any other may be absent.
        cannot_run = dict.fromkeys(
            other for other in own.requires if other.ruled_out or other.passed_over or other.skippable
        )
        brought = at_or_ahead_of(other for other in own.requires if other not in cannot_run)
        followed = {gate: False for gate in at_or_ahead_of(own.follows) if gate not in brought}
        inherited = at_or_ahead_of([*own.behind, *cannot_run]) | followed
        # A mirror has its own prerequisites, but its parent's approvals.
        of_parent = gates.get(node.parent, {}) if node.parent else {}
        requires[node] = {**own.requires, **inherited, **of_parent}
        gates[node] = at_or_ahead_of(requires[node])
    for step in links:  # For a mirror that another step brought ahead of its parent.
        requires[step] |= gates.get(step.parent, {}) if step.parent else {}
    return {step: own._replace(requires=requires[step]) for step, own in links.items()}
