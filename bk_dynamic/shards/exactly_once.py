"""The closing check: each test that any shard collected belongs to exactly one shard, which ran it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.closed_step import Faults
from bk_dynamic.shards.journal import PASSED, Attempt, Record, Shards

_Runs = Mapping[int, Sequence[Record]]  # Of one command, in each shard's last attempt.


def check_once(shards: Shards, passed: bool) -> Faults:
    """A test that two of the step's commands select is due under each, as it was before sharding.

    A step that failed is checked too, since a retry can turn it green when this check is long over.
    """
    last = {index: attempts[-1] for index, attempts in shards.items()}
    anywhere = {index: _kept(attempt.runs) for index, attempt in last.items()}
    # Version 1 names no shard for a test, so after a failure one that did not run may merely not have been reached.
    stopped = any(attempt.failed or (not passed and len(last) < attempt.first.count) for attempt in last.values())
    lost = {test for attempts in shards.values() for test in _dropped(attempts)}
    doubled: set[str] = set()
    unchecked: set[str] = set()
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
            elif not (owner in last and last[owner].failed):  # After a failure that the step allows, one job stops too.
                lost.add(test)
    return Faults(sorted(lost), sorted(doubled), sorted(unchecked - lost))


def _dropped(attempts: Sequence[Attempt]) -> Iterable[str]:
    """The tests that a run kept and then passed without. One that failed may have been told to stop, as by -x."""
    earlier = {
        (run.command, test)
        for attempt in attempts[:-1]
        for run in attempt.runs
        for test, result in run.ran.items()
        if result.outcome == PASSED
    }
    for run in attempts[-1].runs:
        excused = {test for test in run.left_out if (run.command, test) in earlier}.union(run.reused)
        yield from run.kept - run.ran.keys() - excused if run.status == 0 else ()


def _by_command(last: Mapping[int, Attempt]) -> Mapping[str, _Runs]:
    """Commands that no two shards share, such as those with a temporary path among their arguments, count as one."""
    runs = [run for attempt in last.values() for run in attempt.runs if run.collected is not None]
    shards = Counter(command for command, _ in {(run.command, run.index) for run in runs})
    grouped: dict[str, dict[int, list[Record]]] = {}
    for run in runs:
        grouped.setdefault(run.command if shards[run.command] > 1 else "", {}).setdefault(run.index, []).append(run)
    return grouped


def _unclaimed(runs: _Runs, kept: Collection[str]) -> Iterator[tuple[str, int | None, int]]:
    """Each test that no shard kept, the shard that should have, and the shard that says so."""
    settled = _judged_by_count(runs)
    for witness, own in runs.items():
        for run in own:
            for test, owner in (run.collected or {}).items():
                if test not in kept and _function(test) not in settled:
                    yield test, owner, witness


def _judged_by_count(runs: _Runs) -> set[tuple[str, str]]:
    """Ids made from a random value or an address differ in every process, so as many cases as any run saw will do."""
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


def _fell_short(test: str, owners: Sequence[Record], witnesses: Sequence[Record]) -> bool:
    """Whether the test's shard stopped before this command, or could not read the test's file."""
    file = split_id(test)[0]
    broken = (path for run in owners for path in run.broken)
    return len(owners) < len(witnesses) or any(path == "." or f"{file}/".startswith(f"{path}/") for path in broken)


def _kept(runs: Iterable[Record]) -> set[str]:
    return {test for run in runs for test in run.kept}


def _function(test: str) -> tuple[str, str]:
    return split_id(test)[:2]
