"""The one step that follows all sharded steps of a build."""

from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.documents import map_text
from bk_dynamic.model.findings import Place
from bk_dynamic.model.inputs import Planner
from bk_dynamic.model.plan import CLOSING_KEY, GATE_KINDS, RUN, PlannedStep, Reason
from bk_dynamic.syntax.interpolation import escape

_LABEL = ":abacus: Check shards and save timings"


def closing_step(steps: Sequence[PlannedStep], planner: Planner, place: Place) -> PlannedStep | None:
    """It waits for no step that waits for a person, and runs whether or not the others passed."""
    held: set[str] = set()
    for step in steps:
        if step.body is not None and (step.kind in GATE_KINDS or not held.isdisjoint(step.depends_on)):
            held.add(step.key)
    sharded = [s.key for s in steps if s.verdict == RUN and s.shards and s.shards.timings_key and s.key not in held]
    if not sharded:
        return None
    body: dict[str, Any] = {"label": _LABEL, "command": "true" if planner.plugins else "bk-dynamic close"}
    body |= {"plugins": list(planner.plugins)} if planner.plugins else {}
    body |= {"agents": {"queue": planner.queue}} if planner.queue else {}
    body |= {"retry": {"automatic": [{"exit_status": -1, "limit": 2}]}}
    reason, waits = Reason("closing", "steps are sharded"), dict.fromkeys(sharded, True)
    return PlannedStep(
        CLOSING_KEY, _LABEL, "command", place, [], RUN, reason, body=map_text(body, escape), depends_on=waits
    )
