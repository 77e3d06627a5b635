"""Which selected steps need not run again."""

from bk_dynamic.model.build import Build
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.history import FAILED, OPEN, Fingerprint, History, StepRun
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.plan import RUN, SKIPPED, Reason, Reused
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane, StepReader
from bk_dynamic.model.steps import Step, count_jobs
from bk_dynamic.model.timings import timings_key
from bk_dynamic.reuse.passes import Passes
from bk_dynamic.syntax.globs import any_name_matches

_LABEL = "no-reuse"


def why_off(build: Build) -> str:
    """Say why nothing is reused in a build, whatever has passed. Empty if something may be."""
    if build.env.get("BK_DYNAMIC_REUSE", "").strip().lower() in ("off", "false", "0", "no"):
        return "BK_DYNAMIC_REUSE is off"
    if _LABEL in build.labels:
        return f"the pull request has the label {_LABEL}"
    if build.is_triggered:
        return "another build triggered this one, and may have handed it something new"
    return {"schedule": "a scheduled build reuses nothing", "tag": "a tag reuses nothing"}.get(build.event, "")


def why_never_reused(project: Project, graph: LaneGraph, step: Step, reader: StepReader) -> str:
    """Say why no pass ever serves a step. Empty if one can."""
    if not step.reusable:
        return "it says reuse: false"
    if any_name_matches(project.config.always, step.key):
        return "the config lists it under always"
    if step.body.get("async") not in (None, False, "false"):
        return "it passes without waiting for the build that it triggers"
    forms = [gate for gate in graph.guards if gate.body.get("fields")]
    if forms and not graph.ahead_of([step]).keys().isdisjoint(forms):
        return "it stands behind a form, whose answers may differ"
    if reader.uploads_steps(step):
        return "it uploads steps, whose results its own does not tell"
    return ""


class StepReuser:
    def __init__(self, inputs: Inputs, history: History, resolved: Resolved) -> None:
        self._inputs, self._history, self._lanes = inputs, history, resolved.lanes
        self._settings, self._own_files = inputs.project.reuse, resolved.own_files
        self.passes = Passes(history, self._settings.max_age_days if self._settings else 0)

    def with_reverted(self, lane: str, selected: SelectedLane) -> SelectedLane:
        """Run each step whose failure a revert has undone, since the last green build then shows no change."""
        decisions = dict(selected.decisions)
        for step, fingerprint in self._unmatched(lane, selected).items():
            last = self.passes.last_result(step.key, fingerprint)
            if last and last.outcome == FAILED and last in self.passes.undone(step.key, fingerprint):
                text = f"its last run failed, in build {last.build.number}, and its files have changed since"
                decisions[step] = Decision(RUN, Reason("owed", text))
        return selected._replace(decisions=decisions)

    def remaining(self, lane: str, selected: SelectedLane) -> SelectedLane:
        decisions = dict(selected.decisions)
        for step, fingerprint in self._candidates(lane, selected).items():
            decisions[step] = self._decide(lane, step, fingerprint, decisions[step])
        return selected._replace(decisions=decisions)

    def worth_asking(self, lane: str, selected: SelectedLane) -> list[StepRun]:
        """List the earlier runs whose outcomes could change a verdict, or that a run of this build will replace."""
        runs = []
        for step, fingerprint in self._candidates(lane, selected).items():
            if not (self._history.unreadable or self._why_never_reused(lane, step)):
                runs += self.passes.worth_asking(step.key, fingerprint)
                undone = [run for run in self.passes.undone(step.key, fingerprint) if run.outcome == OPEN]
                if undone and self.passes.standing(step.key, fingerprint).serving:
                    runs += undone
        for step, fingerprint in self._unmatched(lane, selected).items():
            runs += [run for run in self.passes.undone(step.key, fingerprint) if run.outcome == OPEN]
        return runs

    def why_never(self, lane: str, step: Step) -> str:
        """Say why no pass could serve the step in this build. Empty if one could."""
        return self._history.off or self._why_never_reused(lane, step)

    def _why_never_reused(self, lane: str, step: Step) -> str:
        return why_never_reused(self._inputs.project, self._lanes[lane].graph, step, self._own_files)

    def _candidates(self, lane: str, selected: SelectedLane) -> dict[Step, Fingerprint]:
        if self._settings is None or self._lanes[lane].rule.run == "all" or self._inputs.request.only:
            return {}
        fingerprints = self._history.fingerprints.get(lane, {})
        return {
            step: fingerprints[step.key]
            for step, decision in selected.decisions.items()
            if decision.verdict == RUN and not step.deploys and step.key in fingerprints
        }

    def _unmatched(self, lane: str, selected: SelectedLane) -> dict[Step, Fingerprint]:
        fingerprints = self._history.fingerprints.get(lane, {}) if self._history.on_default_branch else {}
        return {
            step: fingerprints[step.key]
            for step, decision in selected.decisions.items()
            if decision.reason.code == "unmatched" and not step.deploys and step.key in fingerprints
        }

    def _decide(self, lane: str, step: Step, fingerprint: Fingerprint, selected: Decision) -> Decision:
        why_not = self.why_never(lane, step)
        if not why_not:
            standing = self.passes.standing(step.key, fingerprint)
            if passed := standing.serving:
                text = f"it passed on the same inputs in build {passed.build.number}"
                return Decision(SKIPPED, Reason("reused", text, selected.reason.trigger, self._saving(step, passed)))
            why_not = standing.why_not
        return selected._replace(reason=selected.reason._replace(not_reused=why_not))

    def _saving(self, step: Step, passed: StepRun) -> Reused:
        build, timings = passed.build, self._inputs.timings
        if passed.minutes is not None:
            return Reused(build.number, build.url, passed.minutes, "measured")
        own = timings.steps.get(timings_key(step.key, step.machine and step.machine.name)) if timings else None
        if own and own.tests:
            return Reused(build.number, build.url, round(own.seconds / 60, 2), "timings")
        if isinstance(timeout := step.body.get("timeout_in_minutes"), int | float) and timeout > 0:
            return Reused(build.number, build.url, timeout * count_jobs(step.body), "timeout")
        return Reused(build.number, build.url, None, "none")
