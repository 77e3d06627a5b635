"""The one step that follows all steps of a build that are sharded, or whose outcomes are remembered."""

from collections.abc import Sequence

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import CLOSING_KEY, RUN, PlannedStep, Reason, held_by_a_person

_LABEL = ":abacus: Check shards and save timings"
_REPORTS_LABEL = ":abacus: Read test reports"
_NOTING_LABEL = ":memo: Note what passed"


def closing_step(steps: Sequence[PlannedStep], inputs: Inputs) -> PlannedStep | None:
    """It waits for no step that waits for a person, and runs whether or not the others passed."""
    held = held_by_a_person(steps)
    free = [step for step in steps if step.verdict == RUN and step.key not in held]
    sharded = [step.key for step in free if step.is_checked]
    has_store = inputs.project.config.store_under(inputs.build.env)
    noted = [step.key for step in free if has_store and (step.noted or step.kind == "command")]
    reporting = [step.key for step in free if step.junit]
    if not (sharded or noted or reporting):
        return None
    from bk_dynamic.stages.placement import own_step

    label = _LABEL if sharded else _NOTING_LABEL if noted else _REPORTS_LABEL
    retry = {"automatic": [{"exit_status": -1, "limit": 2}]}
    body = {"label": label, "retry": retry, **own_step(inputs, {"closing": True}, "bk-dynamic close")}
    body |= {} if sharded else {"soft_fail": True}  # With nothing to check, it has no reason to fail a build.
    why = "steps are sharded" if sharded else "their outcomes are remembered" if noted else "steps write test reports"
    reason = Reason("closing", why)
    waits = dict.fromkeys([*sharded, *noted, *reporting], True)
    place = inputs.project.place("sharding")
    return PlannedStep(CLOSING_KEY, label, "command", place, [], RUN, reason, body=body, depends_on=waits)
