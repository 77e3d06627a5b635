"""The tests that a person should hear of: failed and flaky ones, and those that skipped themselves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.journal import FAILED, PASSED, SKIPPED, UNFINISHED, Outcome, Result, ShardJournal, Shards

WORST_LAST = (SKIPPED, PASSED, UNFINISHED, FAILED)
# What may be the name of a test in a sentence: not a plain word, and not a file.
_NAME = re.compile(r"\b(?:\w+_\w+|test[A-Z]\w*)\b(?!\.py)")


@dataclass(frozen=True)
class TestFailure:
    """A test that failed at least once."""

    __test__ = False  # It is no class of tests, whatever pytest makes of its name.

    test: str
    outcome: Outcome  # In the end: PASSED for a flaky test.
    seconds: float  # Of the last run in which it failed.
    message: str  # The first lines of that failure, with secrets masked.
    jobs: Sequence[str]  # The ids of those in which it failed.

    @property
    def is_flaky(self) -> bool:
        return self.outcome == PASSED


@dataclass(frozen=True, order=True)
class Skip:
    """A test that skipped itself."""

    test: str
    why: str
    needs: str = ""  # The test of another shard that its reason names, if any.


def final_results(shards: Shards) -> dict[str, Result]:
    """Return the last result of each test that ran in any attempt. If its commands disagree, the worst counts."""
    results: dict[str, Result] = {}
    for attempts in shards.values():
        for attempt in attempts:
            latest = {(run.command, test): result for run in attempt.runs for test, result in run.ran.items()}
            ranked = sorted(latest.items(), key=lambda pair: WORST_LAST.index(pair[1].outcome))
            results |= {test: result for (_, test), result in ranked}
    return results


def journal_failures(shards: Shards) -> list[TestFailure]:
    """Return the failed and flaky tests of a step's shards. A file that could not be collected stands for its tests."""
    final = final_results(shards)
    for attempts in shards.values():
        final |= {file: result for run in attempts[-1].deciding for file, result in _not_collected(run).items()}
    runs = (run for attempts in shards.values() for attempt in attempts for run in attempt.runs)
    return failures_among([(run.job, {**run.ran, **_not_collected(run)}) for run in runs], final)


def _not_collected(run: ShardJournal) -> dict[str, Result]:
    messages = {file: run.why_broken.get(file, "pytest could not collect it") for file in run.broken}
    return {file: Result(0.0, 0.0, FAILED, message=message) for file, message in messages.items()}


def failures_among(runs: Sequence[tuple[str, dict[str, Result]]], final: dict[str, Result]) -> list[TestFailure]:
    """Return the tests that failed in any run, each given as a job and its results, with how they ended."""
    failed: dict[str, dict[str, Result]] = {}
    for job, results in runs:
        for test, result in results.items():
            if result.reran or result.outcome in (FAILED, UNFINISHED):
                failed.setdefault(test, {})[job] = result
    failures = []
    for test, by_job in sorted(failed.items()):
        last = list(by_job.values())[-1]
        outcome = final[test].outcome if test in final else PASSED
        failures.append(TestFailure(test, outcome, last.seconds, last.message, list(by_job)))
    return failures


def suspect_skips(shards: Shards) -> list[Skip]:
    """Return the tests that skipped themselves, perhaps for want of one that passed in another shard."""
    passed = {test for test, result in final_results(shards).items() if result.outcome == PASSED}
    runs = (run for attempts in shards.values() for run in attempts[-1].deciding)
    return sorted({skip for run in runs for skip in _skips(run, passed)})


def _skips(run: ShardJournal, passed: set[str]) -> Iterator[Skip]:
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
