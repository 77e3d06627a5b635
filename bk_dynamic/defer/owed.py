"""What the default branch owes: each step of its push lanes that has no pass on today's inputs.

That goes by the ledger alone, and not by the build's base, so a deferred step is late and never lost.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

from bk_dynamic.defer.push import Owable, push_lanes
from bk_dynamic.model.history import Fingerprint, History, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.reuse.passes import Passes

_OWED = Decision(RUN, Reason("owed", "the default branch owes it, since it has no pass on today's inputs"))


class Debts:
    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._inputs, self._resolved = inputs, resolved

    def owable(self, history: History) -> Iterator[tuple[str, Step, Fingerprint]]:
        """Yield each step that this build can owe, with its lane and its inputs."""
        if history.on_default_branch and history.has_store and not self._inputs.request.only:
            for lane, steps in self._of_push_lanes.items():
                fingerprints = history.fingerprints.get(lane, {})
                yield from ((lane, step, fingerprints[step.key]) for step in steps if step.key in fingerprints)

    def worth_asking(self, history: History) -> list[StepRun]:
        """List the earlier runs that tell whether a step is owed."""
        passes = self._passes(history)
        return [run for _, step, now in self.owable(history) for run in passes.worth_asking(step.key, now)]

    def selected(self, history: History, lanes: Mapping[str, SelectedLane]) -> dict[str, SelectedLane]:
        """Select the owed steps that the changes did not."""
        passes, decisions = self._passes(history), {name: dict(lane.decisions) for name, lane in lanes.items()}
        for lane, step, now in self.owable(history):
            if decisions[lane][step].verdict != RUN and not passes.standing(step.key, now).serving:
                decisions[lane][step] = _OWED
        return {name: lane._replace(decisions=decisions[name]) for name, lane in lanes.items()}

    def _passes(self, history: History) -> Passes:
        assert self._inputs.project.reuse  # `defer` includes it.
        return Passes(history, self._inputs.project.reuse.max_age_days)

    @cached_property
    def _of_push_lanes(self) -> dict[str, list[Step]]:
        steps = {}
        for name in push_lanes(self._inputs, self._resolved):
            lane = self._resolved.lanes[name]
            owable = Owable(self._inputs.project, lane, self._resolved.own_files)
            steps[name] = list(filter(owable.includes, lane.graph.own))
        return steps
