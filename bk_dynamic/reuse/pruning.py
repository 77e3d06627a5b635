"""What a ledger may forget, so that its size follows the number of steps and of builds in flight.

Forgetting never lets a step be left out: where a failure goes, the passes that it could cancel stop counting.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile, islice, takewhile

from bk_dynamic.model.history import (
    CUT_SHORT,
    ENDED,
    FAILED,
    NOT_DUE,
    OPEN,
    PASSED,
    UNANSWERED,
    Fingerprint,
    Ledger,
    PlannedSweep,
    StepRun,
    newest_first,
)
from bk_dynamic.reuse.ledger import last_pass, not_replaced

_DAY = 86400
_KEPT_DAYS = 90  # The most that `max_age_days` can be. A deploy's last pass is kept for ever.
_IN_FLIGHT_DAYS = 3  # After that, a run without an outcome is taken to have been abandoned.
_FINGERPRINTS = 8  # For each step. Older ones matter only after a revert.
_FAILED_FINGERPRINTS = 16  # Further ones, whose failures may cancel the passes of pull requests.
_OFFERS = 8  # For each step: those whose buttons someone may yet press.
_KINDS_OF_BUILD = 4  # Sets of variables, such as a nightly's, for which a step's last pass and last result stay.
_DEPLOY_TARGETS = 32  # Sets of variables for which a deploy's last pass stays.
_DEPLOY_RUNS = 30  # For each of those: offers, and runs that may have overlapped the last pass.
_DEPLOY_RETRIES = 3  # Failed runs from before the last pass, which someone may yet retry.
_SWEEPS = 8  # For each lane.
_VARIABLE_SETS = 64


def pruned(ledger: Ledger, now: float) -> Ledger:
    runs: list[StepRun] = []
    forgotten: dict[str, int] = {}
    for step, own in ledger.by_step.items():
        if own[0].deploys:
            runs += _of_a_deploy(own, now)
        else:
            kept, through = _of_a_test(own, now)
            runs += kept
            through = max(through, ledger.forgotten_through.get(step, -1))
            forgotten |= {step: through} if kept and through > ledger.lost_through else {}
    in_use = dict.fromkeys(run.fingerprint.variables for run in newest_first(runs) if run.outcome in (PASSED, OPEN))
    named = islice((digest for digest in in_use if digest in ledger.variables), _VARIABLE_SETS)
    variables = {digest: ledger.variables[digest] for digest in named}
    return replace(ledger, runs=runs, sweeps=_last_sweeps(ledger), variables=variables, forgotten_through=forgotten)


def _of_a_test(runs: list[StepRun], now: float) -> tuple[list[StepRun], int]:
    """Return the runs to keep, and the last build whose possible failure is forgotten. `runs` are newest first."""
    # A run is no older than those of earlier builds, whatever its agent's clock said.
    runs = list(dropwhile(lambda run: _days_old(run, now) >= _KEPT_DAYS, reversed(runs)))[::-1]
    put_off = _first_put_off(runs)
    old_offers = {run.identity for run in [run for run in runs if run.is_only_offered][_OFFERS:] if run not in put_off}
    groups: dict[Fingerprint, list[StepRun]] = {}
    for run in runs:
        if run.identity not in old_offers:
            groups.setdefault(run.fingerprint, []).append(run)
    batch_began = islice((run for run in runs if not (run.deferred or run.offered or run.outcome == CUT_SHORT)), 1)
    wanted = {*islice(groups, _FINGERPRINTS), *_last_results(runs)}
    wanted |= {run.fingerprint for run in (*put_off, *batch_began)}
    kept: list[StepRun] = []
    forgotten_through, failed = -1, 0
    for fingerprint, alike in groups.items():
        telling = _telling(alike, now)
        doubts = [run for run in telling if run.outcome != PASSED and not run.is_only_offered]
        if fingerprint in wanted or any(_may_yet_end(run, now) for run in telling):
            kept += telling
        elif failed < _FAILED_FINGERPRINTS and any(run.outcome == FAILED for run in doubts):
            kept += telling
            failed += 1
        elif doubts:
            forgotten_through = max(forgotten_through, doubts[0].build.number)
    return kept, forgotten_through


def _first_put_off(runs: list[StepRun]) -> list[StepRun]:
    """Return the oldest run that was deferred since the step last ran, if there is one. It tells what is overdue."""
    since = takewhile(lambda run: run.deferred or run.is_only_offered or run.outcome == CUT_SHORT, runs)
    return [run for run in since if run.deferred][-1:]


def _last_results(runs: list[StepRun]) -> Iterator[Fingerprint]:
    """Yield the fingerprints of the last pass and the last failure in each kind of build."""
    for outcome in (PASSED, FAILED):
        last: dict[str, Fingerprint] = {}
        for run in runs:
            if run.outcome == outcome:
                last.setdefault(run.fingerprint.variables, run.fingerprint)
        yield from islice(last.values(), _KINDS_OF_BUILD)


def _telling(alike: list[StepRun], now: float) -> list[StepRun]:
    """Drop those runs on one fingerprint that a later result has replaced."""
    if len(alike) == 1:
        return alike
    results = [run for run in alike if run.outcome == FAILED or (run.outcome == PASSED and not run.unverified)]
    passed = last_pass(results)
    replaced = {earlier for run in results for earlier in run.after if earlier[0] < run.build.number}

    def tells(run: StepRun) -> bool:
        if run.outcome == FAILED:
            return (run.build.number, FAILED) not in replaced
        if passed is None or run.build.number >= passed.build.number:
            return True
        may_change = run.outcome in (OPEN, UNANSWERED) or (run.outcome == PASSED and run.retryable)
        return may_change and _days_old(run, now) < _IN_FLIGHT_DAYS

    return list(filter(tells, alike))


def _of_a_deploy(runs: list[StepRun], now: float) -> Iterator[StepRun]:
    by_target: dict[str, list[StepRun]] = {}
    for run in runs:
        by_target.setdefault(run.fingerprint.variables, []).append(run)
    passing = [own for own in by_target.values() if last_pass(own)]
    others = [own for own in by_target.values() if not last_pass(own)]
    for own in (*passing[:_DEPLOY_TARGETS], *others[:_KINDS_OF_BUILD]):
        yield from _of_a_target(own, now)


def _of_a_target(runs: list[StepRun], now: float) -> Iterable[StepRun]:
    """Choose among a deploy's runs with one set of variables."""
    ended = [run for run in runs if run.outcome in ENDED]
    standing = not_replaced(ended)
    retryable = [run for run in ended if run not in standing and run.outcome in (FAILED, CUT_SHORT)]
    waiting = [run for run in runs if run.is_only_offered and _days_old(run, now) < _KEPT_DAYS]
    kept = [
        runs[0] if runs[0].outcome != NOT_DUE else None,
        last_pass(runs),
        next((run for run in runs if run.up_to_date), None),
        *standing[:_DEPLOY_RUNS],
        *(run for run in retryable[:_DEPLOY_RETRIES] if _days_old(run, now) < _IN_FLIGHT_DAYS),
        *waiting[:_DEPLOY_RUNS],
        *(run for run in runs if not run.offered and _may_yet_end(run, now)),
    ]
    return dict.fromkeys(run for run in kept if run)


def _last_sweeps(ledger: Ledger) -> list[PlannedSweep]:
    by_lane: dict[str, list[PlannedSweep]] = {}
    for each in sorted(ledger.sweeps, key=lambda each: -each.build.number):
        by_lane.setdefault(each.lane, []).append(each)
    return [each for sweeps in by_lane.values() for each in sweeps[:_SWEEPS]]


def _may_yet_end(run: StepRun, now: float) -> bool:
    return run.outcome in (OPEN, UNANSWERED) and _days_old(run, now) < _IN_FLIGHT_DAYS


def _days_old(run: StepRun, now: float) -> float:
    return (now - run.build.planned) / _DAY
