"""What a green build proves about a lane: which of its steps could run there, and on what hardware.

A step that an `if`, a `skip`, a moved build or `optional` kept out was not tested at that commit, whatever changed.
A later build that can run it must not take that commit for its base.
"""

from collections.abc import Mapping

from bk_dynamic.model import meta_data
from bk_dynamic.model.keys import digest
from bk_dynamic.model.stages import ResolvedLane
from bk_dynamic.model.steps import Step

Reach = Mapping[str, str | None]  # Step key -> its hardware ("" for none), or None if it cannot run.
_COMPLETE = "complete"


def reach_of(lane: ResolvedLane) -> Reach:
    """Where each step of a lane would run, if the changes selected it."""

    def where(step: Step) -> str | None:
        kept_out = lane.rule.run == "none" or not step.starts or (step.optional and not lane.rule.optional)
        return None if kept_out else step.machine.name if step.machine else ""

    return {step.key: where(step) for step in lane.graph.own}


def unprovable(lane: ResolvedLane) -> set[str]:
    """The steps that Buildkite alone decides on, of which a green build says nothing."""
    return {step.key for step in lane.graph.own if step.starts is None and not step.is_gate}


def proof_of(reach: Reach) -> str | None:
    """`complete`, then key=hardware for each step that was kept out or has a preset, both as digests."""
    pairs = (f"{digest(key)}={_state(where)}" for key, where in reach.items() if where != "")
    text = " ".join([_COMPLETE, *pairs])
    return text if len(text) <= meta_data.MOST_BYTES else None


def proves(proof: object, reach: Reach) -> bool:
    first, *pairs = str(proof).split(" ")
    then = dict(pair.partition("=")[::2] for pair in pairs)
    runnable = ((key, _state(where)) for key, where in reach.items() if where is not None)
    return first == _COMPLETE and all(then.get(digest(key), now) == now for key, now in runnable)


def _state(where: str | None) -> str:
    return "" if where is None else digest(f"on {where}")
