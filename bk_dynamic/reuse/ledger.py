"""How ledgers combine, so that builds which write at the same time lose nothing of one another's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bk_dynamic.model.history import CUT_SHORT, ENDED, FAILED, PASSED, UNANSWERED, Ledger, StepRun

_WORSE = {PASSED: 1, UNANSWERED: 2, CUT_SHORT: 3, FAILED: 4}


def merged(one: Ledger, other: Ledger) -> Ledger:
    """Combine two ledgers, in either order. Where they differ on a run, the later news holds, or else the worse."""
    runs = {run.identity: run for run in one.runs}
    for run in other.runs:
        known = runs.get(run.identity)
        if known is None or _rank(run) > _rank(known):
            runs[run.identity] = run
    forgotten = dict(one.forgotten_through)
    for step, number in other.forgotten_through.items():
        forgotten[step] = max(number, forgotten.get(step, number))
    return Ledger(
        runs=list(runs.values()),
        sweeps=list(dict.fromkeys([*one.sweeps, *other.sweeps])),
        variables={**one.variables, **other.variables},
        lost_through=max(one.lost_through, other.lost_through),
        forgotten_through=forgotten,
    )


def _rank(run: StepRun) -> tuple[bool, int, int]:
    return run.outcome in ENDED, run.revision, _WORSE.get(run.outcome, 0)


def with_outcomes(ledger: Ledger, news: Sequence[StepRun]) -> Ledger:
    """Bring runs up to date from news that is later than the ledger, oldest first. Unknown runs are added."""
    if not news:
        return ledger
    runs = {run.identity: run for run in ledger.runs}
    for run in news:
        known = runs.setdefault(run.identity, run)
        if run.outcome != known.outcome and (run.outcome in ENDED or known.outcome not in ENDED):
            runs[run.identity] = known._replace(outcome=run.outcome, minutes=run.minutes, revision=known.revision + 1)
    return replace(ledger, runs=list(runs.values()))


def last_pass(runs: Iterable[StepRun]) -> StepRun | None:
    """Return the first pass among runs that are sorted newest first."""
    return next((run for run in runs if run.outcome == PASSED), None)


def not_replaced(runs: Sequence[StepRun]) -> list[StepRun]:
    """Leave out those of a deploy's runs that a pass among them is known to have come after."""
    passes = [run for run in runs if run.outcome == PASSED]
    return [run for run in runs if not any(passed.came_after(run) for passed in passes)]
