"""Batches on the default branch: an owed step waits until enough commits have landed, or enough hours have passed."""

from functools import cached_property
from itertools import takewhile

from bk_dynamic.model.defer_config import Batch
from bk_dynamic.model.history import FAILED, OPEN, PASSED, UNANSWERED, Fingerprint, History, Ledger, StepRun
from bk_dynamic.model.text import count
from bk_dynamic.reuse.passes import Passes

_HOUR = 3600


class BatchRule:
    def __init__(self, settings: Batch, history: History) -> None:
        self._settings, self._history, self._passes = settings, history, Passes(history, 0)

    def worth_asking(self, step: str, fingerprint: Fingerprint) -> list[StepRun]:
        """List the step's runs since its last result. One may have failed, or been cancelled."""
        later = takewhile(lambda run: run.outcome not in (PASSED, FAILED), self._runs(step, fingerprint))
        return [run for run in later if run.outcome in (OPEN, UNANSWERED) and not run.offered]

    def why_due(self, step: str, fingerprint: Fingerprint) -> str:
        """Say why an owed step runs now. Empty if it can wait."""
        if why := self._why_in_doubt(step, fingerprint):
            return why
        last = self._last_run(step, fingerprint)
        if last is None:
            return "no recent run of it is known"
        since = f"since it last ran, in build {last.build.number}"
        if last.build.commit not in self._landed_since:
            return f"it has not run on any of the last {count(self._settings.commits, 'commit')}"
        hours = self._hours_since(last)
        if not -1 < hours < self._settings.hours:  # A run from the future was timed by a broken clock.
            return f"{_duration(self._settings.hours)} passed {since}"
        return ""

    def when_due(self, step: str, fingerprint: Fingerprint) -> str:
        """Say when a step that can wait will run."""
        last = self._last_run(step, fingerprint)
        assert last
        commits = count(self._settings.commits - self._landed_since[last.build.commit], "more commit")
        hours = _duration(self._settings.hours - self._hours_since(last))
        return f"it waits for its batch, which is due after {commits} or {hours} (last run: build {last.build.number})"

    def _why_in_doubt(self, step: str, fingerprint: Fingerprint) -> str:
        runs = self._runs(step, fingerprint)
        passed = next((run for run in runs if run.outcome == PASSED and not run.unverified), None)
        if passed is None or not self._history.own.trusts(step, passed.build):
            return "no pass of it is known"
        # A nightly has other variables, and its failure is news too.
        for results in (runs, self._passes.runs_of(step)):
            last = next((run for run in results if run.outcome in (PASSED, FAILED)), passed)
            if last.outcome == FAILED:
                return f"it failed last time, in build {last.build.number}"
        for run in self._passes.failures_so_far(step, fingerprint):
            return f"it failed on the same inputs in build {run.build.number}"
        for run in (run for run in runs if run.outcome == UNANSWERED and run.build.number > passed.build.number):
            return f"Buildkite did not say how it fared in build {run.build.number}"
        return ""

    def _last_run(self, step: str, fingerprint: Fingerprint) -> StepRun | None:
        return next(filter(_counts, self._runs(step, fingerprint)), None)

    def _runs(self, step: str, fingerprint: Fingerprint) -> list[StepRun]:
        """List the step's runs with this build's variables, newest first."""
        return [run for run in self._passes.runs_of(step) if run.fingerprint.variables == fingerprint.variables]

    def _hours_since(self, run: StepRun) -> float:
        return (self._history.now - run.build.planned) / _HOUR

    @cached_property
    def _landed_since(self) -> dict[str, int]:
        """Map each commit that is less than a batch old to how many have landed since."""
        return {commit: age for age, commit in enumerate(self._history.commits.last(self._settings.commits))}


def overdue(settings: Batch, ledger: Ledger, now: float) -> list[StepRun]:
    """List the first deferral of each step that the default branch has put off for longer than a batch's hours."""
    last_build, late = max((run.build.number for run in ledger.runs), default=0), []
    for runs in ledger.by_step.values():
        waiting = [run for run in takewhile(lambda run: not _counts(run), runs) if run.deferred and run.offered]
        # If the last build did not defer it, a revert has settled the debt.
        is_still_owed = waiting and waiting[0].build.number == last_build
        if is_still_owed and now - waiting[-1].build.planned > settings.hours * _HOUR:
            late.append(waiting[-1])
    return late


def _counts(run: StepRun) -> bool:
    """Whether a run finished or is still going. One that ran only for `shadow` would not have."""
    if run.offered:
        return run.outcome in (PASSED, FAILED)
    return run.outcome in (PASSED, FAILED, OPEN) and not run.deferred


def _duration(hours: float) -> str:
    return count(max(round(hours * 60), 1), "minute") if hours < 2 else f"{round(hours, 1):,g} hours"
