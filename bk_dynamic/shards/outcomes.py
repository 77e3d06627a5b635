"""The tests that a person should hear of: failed and flaky ones, and those that skipped themselves."""

import re
from collections.abc import Iterator

from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.journal import FAILED, PASSED, SKIPPED, UNFINISHED, Attempt, Mishap, Record, Shards, Skip

# What may be the name of a test in a sentence: not a plain word, and not a file.
_NAME = re.compile(r"\b(?:\w+_\w+|test[A-Z]\w*)\b(?!\.py)")


def final_outcomes(shards: Shards) -> dict[str, str]:
    """Of each test that ran in any attempt. If its commands disagree, the worst counts."""
    order = [SKIPPED, PASSED, UNFINISHED, FAILED]
    outcomes: dict[str, str] = {}
    for attempts in shards.values():
        for attempt in attempts:
            latest = {(run.command, test): outcome for run in attempt.runs for test, outcome in _outcomes(run)}
            ranked = sorted(latest.items(), key=lambda pair: order.index(pair[1]))
            outcomes |= {test: outcome for (_, test), outcome in ranked}
    return outcomes


def mishaps(shards: Shards) -> list[Mishap]:
    """A file that could not be collected stands for its tests."""
    failures: dict[str, list[Attempt]] = {}
    for attempt in (attempt for attempts in shards.values() for attempt in attempts):
        for test in {test for run in attempt.runs for test in _failures(run)}:
            failures.setdefault(test, []).append(attempt)
    final = final_outcomes(shards)
    final |= {file: FAILED for attempts in shards.values() for run in attempts[-1].deciding for file in run.broken}
    return [Mishap(test, final.get(test, PASSED), failures[test]) for test in sorted(failures)]


def _outcomes(run: Record) -> Iterator[tuple[str, str]]:
    return ((test, result.outcome) for test, result in run.ran.items())


def _failures(run: Record) -> list[str]:
    failed = (test for test, result in run.ran.items() if result.reran or result.outcome in (FAILED, UNFINISHED))
    return [*failed, *run.broken]


def suspect_skips(shards: Shards) -> list[Skip]:
    """Tests that skipped themselves, perhaps for want of one that passed in another shard."""
    passed = {test for test, outcome in final_outcomes(shards).items() if outcome == PASSED}
    runs = (run for attempts in shards.values() for run in attempts[-1].deciding)
    return sorted({skip for run in runs for skip in _skips(run, passed)})


def _skips(run: Record, passed: set[str]) -> Iterator[Skip]:
    skipped = {test: result.why for test, result in run.ran.items() if result.why}
    if not skipped:
        return
    mine = run.kept
    own_names = {_name(test) for test in mine}
    works_here = {split_id(test)[:2] for test in mine & passed}  # Then the skip is about that case, not a neighbour.
    elsewhere: dict[str, str] = {}
    parted: set[str] = set()  # Files in which, so far, a test belongs to another shard.
    follows_a_gap = set()
    for test in run.collected or ():
        if test in passed and test not in mine:
            elsewhere.setdefault(_name(test), test)
            parted.add(split_id(test)[0])
        elif split_id(test)[0] in parted:
            follows_a_gap.add(test)
    for test, why in skipped.items():
        words = set(_NAME.findall(why))
        # As pytest-dependency puts it. A test of this shard that it names has failed or was skipped itself.
        lacks_dependency = " depends on " in why and words.isdisjoint(own_names - {_name(test)})
        if named := sorted((words & elsewhere.keys()) - own_names):
            yield Skip(test, why, elsewhere[named[0]])
        elif (elsewhere and lacks_dependency) or (test in follows_a_gap and split_id(test)[:2] not in works_here):
            yield Skip(test, why)


def _name(test: str) -> str:
    return split_id(test)[1].rpartition("::")[2]
