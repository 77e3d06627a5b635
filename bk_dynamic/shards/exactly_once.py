"""The closing check: each test that any shard collected belongs to exactly one shard, which ran it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.closed_step import Faults
from bk_dynamic.shards.journal import PASSED, UNFINISHED, Attempt, ShardJournal, Shards

_Runs = Mapping[int, Sequence[ShardJournal]]  # Of one command, in each shard's last attempt.


def check_exactly_once(shards: Shards, passed: bool) -> Faults:
    """Find the tests that ran in no shard or in several. One that two of the step's commands select is due under each.

    A step that failed is checked too, since a retry can turn it green when this check is long over.
    """
    last = {index: attempts[-1] for index, attempts in shards.items()}
    anywhere = {index: _kept(attempt.runs) for index, attempt in last.items()}
    # Version 1 names no shard for a test, so after a failure one that did not run may merely not have been reached.
    stopped = any(attempt.failed or (not passed and len(last) < attempt.first.count) for attempt in last.values())
    lost = {test for attempts in shards.values() for test in _dropped(attempts)}
    cut_short = {test for attempt in last.values() for test in _cut_short(attempt)}
    if passed:
        lost |= cut_short
    doubled: set[str] = set()
    unchecked = set() if passed else cut_short
    for runs in _by_command(last).values():
        keepers = Counter(test for own in runs.values() for test in _kept(own))
        doubled |= {test for test, number in keepers.items() if number > 1}
        for test, owner, witness in _unclaimed(runs, keepers.keys()):
            if owner is None:
                (unchecked if stopped else lost).add(test)
            elif owner not in runs and test in anywhere.get(owner, ()):
                continue  # Its shard had no need of this command, as the second of `pytest || pytest -v`.
            elif not _fell_short(test, runs.get(owner, ()), runs[witness]):
                lost.add(test)
            elif not passed:
                unchecked.add(test)
            elif not (owner in last and _has_failed(last[owner])):  # After an allowed failure, one job stops too.
                lost.add(test)
    if passed and not lost:  # If every shard ends while collecting, none names a test.
        runs_that_ended = (run for attempt in last.values() for run in attempt.deciding if run.status is None)
        lost = {f"all of shard {run.index + 1}" for run in runs_that_ended if run.collected is None}
    return Faults(sorted(lost), sorted(doubled), sorted(unchecked - lost))


def _dropped(attempts: Sequence[Attempt]) -> Iterable[str]:
    """Yield the tests that a run kept and then passed without. One that failed may have been told to stop, as by -x."""
    earlier = {
        (run.command, test)
        for attempt in attempts[:-1]
        for run in attempt.runs
        for test, result in run.ran.items()
        if result.outcome == PASSED
    }
    for run in attempts[-1].runs:
        excused = {test for test in run.left_out if (run.command, test) in earlier}.union(run.reused)
        yield from run.kept - _finished(run) - excused if run.status == 0 else ()


def _cut_short(attempt: Attempt) -> Iterator[str]:
    """Yield the tests that a run never finished because its process ended, which it may do with status 0."""
    for run in attempt.deciding:
        if run.status is None:
            yield from run.kept - _finished(run) - {*run.left_out, *run.reused}


def _finished(run: ShardJournal) -> set[str]:
    return {test for test, result in run.ran.items() if result.outcome != UNFINISHED}


def _has_failed(attempt: Attempt) -> bool:
    return any(run.status for run in attempt.deciding)


def _by_command(last: Mapping[int, Attempt]) -> Mapping[str, _Runs]:
    """Group the runs by command. Commands that no two shards share, as with a temporary path in them, count as one."""
    runs = [run for attempt in last.values() for run in attempt.runs if run.collected is not None]
    shards = Counter(command for command, _ in {(run.command, run.index) for run in runs})
    grouped: dict[str, dict[int, list[ShardJournal]]] = {}
    for run in runs:
        grouped.setdefault(run.command if shards[run.command] > 1 else "", {}).setdefault(run.index, []).append(run)
    return grouped


def _unclaimed(runs: _Runs, kept: Collection[str]) -> Iterator[tuple[str, int | None, int]]:
    """Yield each test that no shard kept, the shard that should have, and the shard that says so."""
    settled = _judged_by_count(runs)
    for witness, own in runs.items():
        for run in own:
            for test, owner in (run.collected or {}).items():
                if test not in kept and _function(test) not in settled:
                    yield test, owner, witness


def _judged_by_count(runs: _Runs) -> set[tuple[str, str]]:
    """Return the functions of which as many cases ran as each run saw. Their ids may differ in every process."""
    seen: dict[tuple[str, str], set[int]] = {}
    kept: Counter[tuple[str, str]] = Counter()
    for own in runs.values():
        most: Counter[tuple[str, str]] = Counter()
        for run in own:
            most |= Counter(map(_function, run.kept))
            for function, cases in Counter(map(_function, run.collected or ())).items():
                seen.setdefault(function, set()).add(cases)
        kept += most
    return {function for function, counts in seen.items() if counts == {kept[function]}}


def _fell_short(test: str, owners: Sequence[ShardJournal], witnesses: Sequence[ShardJournal]) -> bool:
    """Whether the test's shard stopped before this command, or could not read the test's file."""
    file = split_id(test)[0]
    broken = (path for run in owners for path in run.broken)
    return len(owners) < len(witnesses) or any(path == "." or f"{file}/".startswith(f"{path}/") for path in broken)


def _kept(runs: Iterable[ShardJournal]) -> set[str]:
    return {test for run in runs for test in run.kept}


def _function(test: str) -> tuple[str, str]:
    return split_id(test)[:2]
