"""Which pass a step may rely on. docs/reuse.md has these rules as a table."""

from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from bk_dynamic.model.history import (
    CUT_SHORT,
    FAILED,
    OPEN,
    PASSED,
    UNANSWERED,
    Fingerprint,
    History,
    StepRun,
    newest_first,
)
from bk_dynamic.model.text import some

_DAY = 86400
_CLOCKS_DIFFER = 3600  # A pass from further in the future than this was timed by a broken clock.
_AGAINST = {
    FAILED: "it failed",
    CUT_SHORT: "it was cut short",
    UNANSWERED: "Buildkite did not say how it fared",
}


@dataclass(frozen=True)
class Standing:
    serving: StepRun | None
    why_not: str = ""


class Passes:
    def __init__(self, history: History, max_age_days: float) -> None:
        self._history, self._max_age_days = history, max_age_days
        self._own, self._shared = history.own.by_step, history.shared.by_step
        self._alike = cache(self._on_the_same_inputs)

    def runs_of(self, step: str) -> list[StepRun]:
        """Return the step's runs in this branch or pull request, on any inputs, newest first."""
        return self._own.get(step, [])

    def standing(self, step: str, fingerprint: Fingerprint) -> Standing:
        """Find the pass that serves the step on these inputs, or say why none does."""
        tested = self._tested(step, fingerprint)
        if (passed := tested.serving) is None:
            return tested
        number = passed.build.number
        if not self._is_fresh(passed):
            return Standing(None, f"its pass in build {number} is not of the last {self._max_age_days:g} days")
        last = self.last_result(step, fingerprint)
        if self._history.on_default_branch and last and last.outcome == FAILED and last.build.number > number:
            return Standing(None, f"its last run failed, in build {last.build.number}")
        return Standing(passed)

    def has_run(self, step: str) -> bool:
        """Whether a run of the step is known, here or on the default branch."""
        return any(not run.is_only_offered for run in (*self.runs_of(step), *self._shared.get(step, ())))

    def why_untested(self, step: str, fingerprint: Fingerprint) -> str:
        """Say why no pass on these inputs stands, however old. Empty if one does."""
        return self._tested(step, fingerprint).why_not

    def last_ran_on_other_files(self, step: str, fingerprint: Fingerprint) -> bool:
        last = next((run for run in self.runs_of(step) if not run.is_only_offered), None)
        return last is not None and last.fingerprint.files != fingerprint.files

    def last_result(self, step: str, fingerprint: Fingerprint) -> StepRun | None:
        """Return the step's last pass or failure here with the same variables, on any files."""
        results = (run for run in self.runs_of(step) if run.outcome in (PASSED, FAILED))
        return next((run for run in results if run.fingerprint.variables == fingerprint.variables), None)

    def undone(self, step: str, fingerprint: Fingerprint) -> list[StepRun]:
        """List the default branch's runs since the step's last pass there that had other files, and all else alike."""
        if not self._history.on_default_branch:
            return []
        runs = (run for run in self.runs_of(step) if run.fingerprint._replace(files=fingerprint.files) == fingerprint)
        since_a_pass = takewhile(lambda run: run.outcome != PASSED, runs)
        return [run for run in since_a_pass if run.fingerprint != fingerprint and not run.is_only_offered]

    def worth_asking(self, step: str, fingerprint: Fingerprint) -> list[StepRun]:
        """List the runs that may have ended, or been retried, since they were noted, and could change the standing."""
        own, shared = self._alike(step, fingerprint)
        passed = _newest_pass([*own, *shared])

        def matters(run: StepRun) -> bool:
            if run.outcome == PASSED and not run.retryable:
                return False
            if passed is None:
                return self._history.now - run.build.planned < max(self._max_age_days, 1) * _DAY
            if run.build.number >= passed.build.number or (run in own and passed not in own):
                return True
            if run.outcome in (FAILED, CUT_SHORT):
                return _cancels(run, passed)
            return self._history.now - run.build.planned < _DAY  # It may fail after that pass.

        return list(filter(matters, [*own, *shared]))

    def failures_so_far(self, step: str, fingerprint: Fingerprint) -> list[StepRun]:
        """List the failures that a run of this build will come after."""
        return [run for runs in self._alike(step, fingerprint) for run in runs if run.outcome == FAILED]

    def _tested(self, step: str, fingerprint: Fingerprint) -> Standing:
        """Find a pass on these inputs, of any age, that nothing has cancelled."""
        own, shared = self._alike(step, fingerprint)
        # A pull request's own failure beats the default branch's pass, whichever came first.
        has_own_failure = any(run.outcome in _AGAINST for run in own)
        passed = _newest_pass(own if has_own_failure else [*own, *shared])
        for run in (*own, *shared):
            if run.outcome in _AGAINST and (passed is None or _cancels(run, passed)):
                return Standing(None, f"{_AGAINST[run.outcome]} on the same inputs in build {run.build.number}")
        if passed is None:
            return Standing(None, self._what_differs(step, fingerprint, [*own, *shared]))
        if not (self._history.own.trusts(step, passed.build) and self._history.shared.trusts(step, passed.build)):
            return Standing(None, f"a part of the store has been lost since its pass in build {passed.build.number}")
        return Standing(passed)

    def _on_the_same_inputs(self, step: str, fingerprint: Fingerprint) -> tuple[list[StepRun], list[StepRun]]:
        own = [run for run in self._own.get(step, ()) if run.fingerprint == fingerprint]
        return own, [run for run in self._shared.get(step, ()) if run.fingerprint == fingerprint]

    def _is_fresh(self, run: StepRun) -> bool:
        age = self._history.now - run.build.planned
        return self._max_age_days > 0 and -_CLOCKS_DIFFER < age < self._max_age_days * _DAY

    def _what_differs(self, step: str, fingerprint: Fingerprint, alike: list[StepRun]) -> str:
        if unfinished := next((run for run in alike if run.outcome == OPEN and not run.offered), None):
            return f"it has not finished on the same inputs in build {unfinished.build.number}"
        last = _newest_pass(self._own.get(step, [])) or _newest_pass(self._shared.get(step, []))
        if last is None:
            return "no pass of it is known"
        parts = [name for name in Fingerprint._fields if getattr(last.fingerprint, name) != getattr(fingerprint, name)]
        verb = "differs" if parts == ["definition"] else "differ"
        text = f"its {' and '.join(parts)} {verb} from its last pass, in build {last.build.number}"
        return text + naming_variables(self._history, last.fingerprint, fingerprint)


def naming_variables(history: History, then: Fingerprint, now: Fingerprint) -> str:
    """Return the end of a sentence that names the variables which differ, or empty text if none is known to."""
    known = {**history.shared.variables, **history.own.variables, **history.variables}
    if then.variables not in known or now.variables not in known:
        return ""
    names = sorted({name for name, _ in known[then.variables].items() ^ known[now.variables].items()})
    advice = "list any that cannot change a result in `reuse.ignore_variables`"
    return f" ({some(names)}; {advice})" if names else ""


def _newest_pass(runs: list[StepRun]) -> StepRun | None:
    return next((run for run in newest_first(runs) if run.outcome == PASSED and not run.unverified), None)


def _cancels(run: StepRun, passed: StepRun) -> bool:
    """A failure cancels every pass that is not known to have begun after it.

    A run without a result cancels only those of earlier builds. Most often the next push cancelled it, and that push's
    pass must stand.
    """
    return run.build.number >= passed.build.number or (run.outcome == FAILED and not passed.came_after(run))
