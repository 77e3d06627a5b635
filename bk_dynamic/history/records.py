"""What the shards of a step recorded: the check that each test ran once, and the times to keep."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bk_dynamic.model.records import Record
from bk_dynamic.model.timings import StepTimings
from bk_dynamic.shards.formats import extended
from bk_dynamic.shards.packing import split_id

Attempts = dict[int, list[Record]]  # By shard.


class Faults(NamedTuple):
    lost: list[str]
    doubled: list[str]


def last_attempts(records: Iterable[Record]) -> Attempts:
    shards: Attempts = {}
    for record in sorted(records, key=lambda record: (-record.attempt, record.began)):
        kept = shards.setdefault(record.index, [])
        if not kept or kept[0].attempt == record.attempt:
            kept.append(record)
    return dict(sorted(shards.items()))


def check_once(shards: Attempts) -> Faults:
    """A test that two of the step's commands select is due twice, as it was before sharding."""
    collected = [Counter(test for record in records for test in record.collected) for records in shards.values()]
    ran = Counter(test for records in shards.values() for record in records for test in record.ran)
    due: Counter[str] = Counter()
    for counts in collected:
        due |= counts
    # Ids made from a random value or an address differ in every process. Such a function is judged by its count.
    totals = [_by_function(counts) for counts in collected]
    varying = {_function(test) for test in due if any(test not in counts for counts in collected)}
    runs = _by_function(ran)
    even = {name for name in varying if all(total[name] == runs[name] for total in totals)}
    lost = [test for test in due - ran if _function(test) not in even]
    return Faults(sorted(lost), sorted(ran - due))


def updated(old: StepTimings, shards: Attempts, complete: bool) -> StepTimings:
    """A failed test's time says little. Only a `complete` run shows which tests are gone."""
    seconds: dict[str, float] = {}
    failed = set()
    for record in (record for records in shards.values() for record in records):
        for test, (_, duration, outcome) in record.ran.items():
            seconds[test] = seconds.get(test, 0.0) + duration
            failed |= {test} if outcome == "failed" else set()
    tests = {test: samples for test, samples in old.tests.items() if not complete or test in seconds}
    tests |= {test: extended(tests.get(test, []), [round(seconds[test], 3)]) for test in seconds.keys() - failed}
    overheads = sorted(map(_overhead, shards.values()))
    return StepTimings(tests, extended(old.setup, [round(overheads[len(overheads) // 2], 1)] if complete else []))


def _overhead(records: Sequence[Record]) -> float:
    """From the job's first command to the end of its last pytest, less the time from first test to last in each."""
    testing = 0.0
    for record in records:
        spans = [(start, start + seconds) for start, seconds, _ in record.ran.values()]
        testing += max(end for _, end in spans) - min(spans)[0] if spans else 0.0
    return max(0.0, records[-1].ended - records[0].job_began - testing)


def _function(test: str) -> tuple[str, str]:
    return split_id(test)[:2]


def _by_function(counts: Counter[str]) -> Counter[tuple[str, str]]:
    return Counter(map(_function, counts.elements()))
