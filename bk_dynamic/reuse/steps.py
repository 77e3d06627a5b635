"""Which selected steps need not run again."""

from bk_dynamic.model.history import Fingerprint, History, Run
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, SKIPPED, Reason, Reused
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane
from bk_dynamic.model.steps import Step, count_jobs
from bk_dynamic.model.timings import timings_key, typical
from bk_dynamic.reuse.deploys import follows_its_last_pass, since_it_deployed
from bk_dynamic.reuse.passes import Passes, since_last_pass
from bk_dynamic.syntax.globs import any_name_matches


class StepReuser:
    def __init__(self, inputs: Inputs, history: History, resolved: Resolved) -> None:
        self._inputs, self._history, self._lanes = inputs, history, resolved.lanes
        self._settings = inputs.project.reuse
        self._passes = Passes(history, self._settings.max_age_days if self._settings else 0)

    def remaining(self, lane: str, selected: SelectedLane) -> SelectedLane:
        decisions = dict(selected.decisions)
        for step, decision in selected.decisions.items():
            fingerprint = self._history.fingerprint_of([lane], step.key)
            if fingerprint and follows_its_last_pass(step, decision, self._history):
                decisions[step] = since_it_deployed(step.key, fingerprint, decision, self._history)
            elif fingerprint and self._is_candidate(lane, step, decision):
                decisions[step] = self._decide(lane, step, fingerprint, decision)
        return selected._replace(decisions=decisions)

    def worth_asking(self, lane: str, selected: SelectedLane) -> list[Run]:
        """The earlier runs whose outcomes could change a verdict."""
        runs = []
        for step, decision in selected.decisions.items():
            fingerprint = self._history.fingerprint_of([lane], step.key)
            if fingerprint and follows_its_last_pass(step, decision, self._history):
                runs += since_last_pass(run for run in self._history.own.runs if run.step == step.key)[1]
            elif fingerprint and self._is_candidate(lane, step, decision) and not self.why_never(lane, step):
                runs += self._passes.worth_asking(step.key, fingerprint)
        return runs

    def _is_candidate(self, lane: str, step: Step, decision: Decision) -> bool:
        runs_all = self._lanes[lane].rule.run == "all" or self._inputs.request.only
        return decision.verdict == RUN and self._settings is not None and not (runs_all or step.deploys)

    def _decide(self, lane: str, step: Step, fingerprint: Fingerprint, selected: Decision) -> Decision:
        passed, why_not = None, self.why_never(lane, step)
        if not why_not:
            passed, why_not = self._passes.standing(step.key, fingerprint)
        if passed is None:
            return selected._replace(reason=selected.reason._replace(not_reused=why_not))
        text = f"it passed on the same inputs in build {passed.build.number}"
        return Decision(SKIPPED, Reason("reused", text, selected.reason.trigger, self._saving(step, passed)))

    def why_never(self, lane: str, step: Step) -> str:
        if self._history.off:
            return self._history.off
        if not step.reusable:
            return "it says reuse: false"
        if any_name_matches(self._inputs.project.config.always, step.key):
            return "its key is in always"
        if step.body.get("async") not in (None, False, "false"):
            return "it passes without waiting for the build that it triggers"
        if any(gate.is_gate and gate.body.get("fields") for gate in self._lanes[lane].graph.links[step].requires):
            return "it stands behind a form, whose answers may differ"
        return ""

    def _saving(self, step: Step, passed: Run) -> Reused:
        build, timings = passed.build, self._inputs.timings
        if passed.minutes is not None:
            return Reused(build.number, build.url, passed.minutes, "measured")
        own = timings.steps.get(timings_key(step.key, step.machine and step.machine.name)) if timings else None
        if own and own.tests:
            return Reused(build.number, build.url, round(sum(map(typical, own.tests.values())) / 60, 2), "timings")
        if isinstance(timeout := step.body.get("timeout_in_minutes"), int | float) and timeout > 0:
            return Reused(build.number, build.url, timeout * count_jobs(step.body), "timeout")
        return Reused(build.number, build.url, None, "none")
