"""Which pass a step may rely on. docs/reuse.md has these rules as a table."""

from collections.abc import Iterable
from typing import NamedTuple

from bk_dynamic.model.history import FAILED, OPEN, PASSED, UNANSWERED, Fingerprint, History, Ledger, Run
from bk_dynamic.reuse.ledger import newest_first

_DAY = 86400
_CLOCKS_DIFFER = 3600  # A pass from further in the future than this was timed by a broken clock.
_BUILDS_OVERLAP = 6 * 3600  # For this long, an earlier build may still fail after a later one has passed.


class Standing(NamedTuple):
    serving: Run | None
    why_not: str = ""


class Passes:
    def __init__(self, history: History, max_age_days: float) -> None:
        self._history, self._max_age_days = history, max_age_days
        self._own, self._shared = _by_step(history.own), _by_step(history.shared)
        self._void_before = max(history.own.void_before, history.shared.void_before)

    def standing(self, step: str, fingerprint: Fingerprint) -> Standing:
        own, shared = self._alike(step, fingerprint)
        own_failure = next((run for run in own if run.outcome in (FAILED, UNANSWERED)), None)
        # A pull request's own failure beats the default branch's pass, whichever came first.
        trusted = own if own_failure else newest_first([*own, *shared])
        passed = next((run for run in trusted if run.outcome == PASSED), None)
        against = [run for run in (*own, *shared) if run.outcome in (FAILED, UNANSWERED)]
        if voiding := next((run for run in against if passed is None or _voids(run, passed)), None):
            said = "it failed" if voiding.outcome == FAILED else "Buildkite did not say how it fared"
            return Standing(None, f"{said} on the same inputs in build {voiding.build.number}")
        if passed is None:
            return Standing(None, self._what_differs(step, fingerprint, [*own, *shared]))
        if passed.build.planned < self._void_before:
            return Standing(None, f"a part of the store has been lost since its pass in build {passed.build.number}")
        if not self._is_fresh(passed):
            return Standing(
                None, f"its pass in build {passed.build.number} is not of the last {self._max_age_days:g} days"
            )
        return Standing(passed)

    def worth_asking(self, step: str, fingerprint: Fingerprint) -> list[Run]:
        """The runs that may have ended, or been retried, since they were noted, and could change the standing."""
        own, shared = self._alike(step, fingerprint)
        passed = next((run for run in newest_first([*own, *shared]) if run.outcome == PASSED), None)

        def matters(run: Run, is_own: bool) -> bool:
            if passed is None:
                return self._is_fresh(run)
            if run.build.number > passed.build.number or (is_own and passed not in own):
                return True
            overlaps = passed.build.planned - run.build.planned < _BUILDS_OVERLAP
            return _voids(run, passed) if run.outcome == FAILED else overlaps and self._is_recent(run)

        unsettled = [(run, run in own) for run in (*own, *shared) if run.outcome in (OPEN, FAILED)]
        return [run for run, is_own in unsettled if matters(run, is_own)]

    def _alike(self, step: str, fingerprint: Fingerprint) -> tuple[list[Run], list[Run]]:
        own, shared = (
            [run for run in runs.get(step, ()) if run.fingerprint == fingerprint] for runs in (self._own, self._shared)
        )
        return own, shared

    def _is_fresh(self, run: Run) -> bool:
        age = self._history.now - run.build.planned
        return self._max_age_days > 0 and -_CLOCKS_DIFFER < age < self._max_age_days * _DAY

    def _is_recent(self, run: Run) -> bool:
        return self._history.now - run.build.planned < _DAY

    def _what_differs(self, step: str, fingerprint: Fingerprint, alike: list[Run]) -> str:
        if alike:
            return f"it has not finished on the same inputs in build {alike[0].build.number}"
        runs = (*self._own.get(step, ()), *self._shared.get(step, ()))
        last = next((run for run in runs if run.outcome == PASSED), None)
        if last is None:
            return "no pass of it is known"
        parts = [name for name in Fingerprint._fields if getattr(last.fingerprint, name) != getattr(fingerprint, name)]
        verb = "differs" if parts == ["definition"] else "differ"
        return f"its {' and '.join(parts)} {verb} from its last pass, in build {last.build.number}"


def _voids(run: Run, passed: Run) -> bool:
    """All that is known of when a pass came about is that it was after its build was planned."""
    return run.build.number >= passed.build.number or run.settled > passed.build.planned


def _by_step(ledger: Ledger) -> dict[str, list[Run]]:
    by_step: dict[str, list[Run]] = {}
    for run in newest_first(ledger.runs):
        by_step.setdefault(run.step, []).append(run)
    return by_step


def since_last_pass(runs: Iterable[Run]) -> tuple[Run | None, list[Run]]:
    """Of one step's runs on any inputs: its last pass, and those that were planned after it."""
    later: list[Run] = []
    for run in newest_first(runs):
        if run.outcome == PASSED:
            return run, later
        later.append(run)
    return None, later
