"""What `reuse: tests` adds to a step's jobs, and takes from the work that they share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.recording import Choice, Records, TestsLeft
from bk_dynamic.reuse_tests.orders import leave_list, orders, packages


class SkipList(NamedTuple):
    orders: dict[str, Any]
    gone: set[str]  # The tests that no command runs.
    seconds: Mapping[str, float]  # Of the record's other tests.
    note: str

    def remaining(self, seconds: Mapping[str, float]) -> dict[str, float]:
        """The record's own times stand in where there are no timings."""
        return (
            {test: each for test, each in seconds.items() if test not in self.gone} if seconds else dict(self.seconds)
        )


def skip_lists(records: Records, on_default_branch: bool) -> Callable[[PlannedStep], SkipList]:
    """Return what the sharder calls for each step. Only the default branch's jobs record."""
    recorded = packages(records.files) if on_default_branch else None
    return lambda step: _skip_list(step.reason.tests, recorded)


def _skip_list(tests: TestsLeft | None, packages: list[str] | None) -> SkipList:
    """`packages` is None unless the jobs are to record."""
    tests = tests or TestsLeft(Choice({}))
    listed = leave_list(tests.choice)
    left_out = {test for entry in listed for test in entry.tests}
    seconds: dict[str, float] = {}
    for test, row in tests.choice.rows.items():
        if tests.shadow or test not in left_out:
            seconds[test.id] = seconds.get(test.id, 0.0) + row.seconds
    dropped = len(tests.choice.left_out) - len(left_out)
    note = f"{dropped:,} more tests run, to keep the list of those left out small" if dropped else ""
    gone = {test.id for test in left_out} - seconds.keys()
    return SkipList(orders(listed, tests.choice.python, packages, tests.shadow), gone, seconds, note)
