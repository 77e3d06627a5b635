"""What the closing step found out about a step from its shards' journals or its JUnit reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bk_dynamic.shards.failures import Skip, TestFailure, final_results, journal_failures, suspect_skips
from bk_dynamic.shards.journal import Outcome, Result, Shards
from bk_dynamic.shards.junit.step_reports import StepReports


class Faults(NamedTuple):
    """Tests, or a runner's files, that did not run exactly once."""

    lost: list[str]
    doubled: list[str]
    unchecked: list[str]  # Their shard failed, or could not upload its record, before it said that it ran them.


@dataclass(frozen=True)
class ClosedStep:
    key: str
    timings_key: str  # Empty if no plan goes by its times.
    planned: int  # The number of jobs.
    outcome: str  # Buildkite's: passed, soft_failed, hard_failed, errored, or neutral if it was skipped.
    shards: Shards  # Empty unless its jobs carry our pytest plugin.
    faults: Faults
    reports: StepReports | None = None  # Set instead if its tests are known from JUnit reports.
    upload_failed: bool = False
    other_failures: Sequence[TestFailure] = ()  # Of another runner, in a step whose pytest tests have journals.

    @cached_property
    def results(self) -> Mapping[str, Result]:
        """The last result of each test."""
        return self.reports.results(self.passed) if self.reports else final_results(self.shards)

    @cached_property
    def tests(self) -> Mapping[str, Outcome]:
        return {test: result.outcome for test, result in self.results.items()}

    @cached_property
    def seconds(self) -> Mapping[str, float]:
        return {test: result.seconds - result.shared_seconds for test, result in self.results.items()}

    @cached_property
    def failures(self) -> Sequence[TestFailure]:
        """The failed and the flaky tests."""
        if self.reports:
            return self.reports.failures(self.passed, self.planned)
        return [*journal_failures(self.shards), *self.other_failures]

    @cached_property
    def skips(self) -> Sequence[Skip]:
        return suspect_skips(self.shards)

    @property
    def retried_jobs(self) -> int:
        """How many jobs left a record and were then retried."""
        return len(self.reports.retried) if self.reports else sum(len(each) - 1 for each in self.shards.values())

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def ran_each_test(self) -> bool:
        in_doubt = self.faults.unchecked or self.upload_failed
        return not (self.faults.lost or in_doubt or any(skip.needs for skip in self.skips))

    @property
    def holds_the_build(self) -> bool:
        """Whether it keeps the build red until someone retries it."""
        return self.outcome in ("hard_failed", "errored")

    @property
    def silent(self) -> list[int]:
        """The shards that left no record, numbered from 1. Of reports, only the count is known."""
        if self.reports:
            return list(range(len(self.reports.last) + 1, self.planned + 1))
        return [index + 1 for index in range(self.planned) if index not in self.shards]
