"""Leaves out the selected steps that have passed on the same inputs. It comes before `link`, so that a reused step
builds no image, and one that a running step needs comes back."""

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Decision, Remaining, Resolved, Selected, SelectedLane


def reuse(inputs: Inputs, resolved: Resolved, selected: Selected) -> Remaining:
    if inputs.history is None:
        return Remaining(selected.lanes)
    from bk_dynamic.reuse.steps import StepReuser

    reuser = StepReuser(inputs, inputs.history, resolved)
    if inputs.history.tests is None:
        chosen = selected.lanes
        remaining = Remaining({name: reuser.remaining(name, lane) for name, lane in chosen.items()})
    else:
        from bk_dynamic.reuse_tests.reuser import TestReuser

        tests = TestReuser(inputs, inputs.history, inputs.history.tests, resolved, reuser)
        chosen = tests.also_selected(selected)
        lanes = {name: tests.remaining(name, lane, reuser.remaining(name, lane)) for name, lane in chosen.items()}
        remaining = Remaining(lanes, tuple(tests.findings))
    if inputs.project.reuse and inputs.project.reuse.shadow:
        return remaining._replace(
            lanes={name: _in_shadow(chosen[name], lane) for name, lane in remaining.lanes.items()}
        )
    return remaining


def _in_shadow(selected: SelectedLane, remaining: SelectedLane) -> SelectedLane:
    """Each reused step runs after all, and says that it need not."""
    decisions = dict(remaining.decisions)
    for step, (_, reason) in remaining.decisions.items():
        if reason.reused:
            verdict, selected_for = selected.decisions[step]
            decisions[step] = Decision(verdict, selected_for._replace(shadow=reason.reused, tests=reason.tests))
    return remaining._replace(decisions=decisions)
