"""Leaves out the selected steps that have passed on the same inputs. It comes before `link`, so that a reused step
builds no image, and one that a running step needs comes back."""

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Remaining, Resolved, Selected


def reuse(inputs: Inputs, resolved: Resolved, selected: Selected) -> Remaining:
    if inputs.history is None:
        return Remaining(selected.lanes)
    from bk_dynamic.plan.reuse.steps import StepReuser

    reuser = StepReuser(inputs, inputs.history, resolved)
    return Remaining({name: reuser.remaining(name, lane) for name, lane in selected.lanes.items()})
