"""The one step that follows all sharded steps of a build."""

from collections.abc import Sequence

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import CLOSING_KEY, GATE_KINDS, RUN, PlannedStep, Reason
from bk_dynamic.plan.placement import own_step

_LABEL = ":abacus: Check shards and save timings"


def closing_step(steps: Sequence[PlannedStep], inputs: Inputs) -> PlannedStep | None:
    """It waits for no step that waits for a person, and runs whether or not the others passed."""
    held: set[str] = set()
    for step in steps:
        if step.body is not None and (step.kind in GATE_KINDS or not held.isdisjoint(step.depends_on)):
            held.add(step.key)
    sharded = [s.key for s in steps if s.verdict == RUN and s.shards and s.shards.timings_key and s.key not in held]
    if not sharded:
        return None
    retry = {"automatic": [{"exit_status": -1, "limit": 2}]}
    body = {"label": _LABEL, "retry": retry, **own_step(inputs, {"closing": True}, "bk-dynamic close")}
    reason, waits = Reason("closing", "steps are sharded"), dict.fromkeys(sharded, True)
    place = inputs.project.place("sharding")
    return PlannedStep(CLOSING_KEY, _LABEL, "command", place, [], RUN, reason, body=body, depends_on=waits)
