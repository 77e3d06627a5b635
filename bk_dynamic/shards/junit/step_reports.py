"""The JUnit reports of all of a step's jobs, and what they say together."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bk_dynamic.shards.failures import WORST_LAST, TestFailure, failures_among
from bk_dynamic.shards.journal import FAILED, PASSED, Result
from bk_dynamic.shards.junit.names import files_by_name
from bk_dynamic.shards.junit.reader import Report
from bk_dynamic.shards.timings.file import is_plausible

ByJob = Mapping[str, Sequence[Report]]


@dataclass(frozen=True)
class StepReports:
    globs: Sequence[str]
    last: ByJob  # Of the last attempt of each job.
    retried: ByJob
    problems: Sequence[str] = ()  # Reports that could not be had or read.

    @property
    def _last_reports(self) -> list[Report]:
        return [report for reports in self.last.values() for report in reports]

    def results(self, step_passed: bool) -> dict[str, Result]:
        """Return each test's result in the last attempts. If the jobs disagree, as in a matrix, the worst counts."""
        results: dict[str, Result] = {}
        for reports in self.last.values():
            runs = [run for report in reports for run in report.results.items()]
            passes = {test for test, result in runs if result.outcome == PASSED or result.reran}
            for test, result in runs:
                # A rerun may be a second entry or a second report, so only the job's status shows that it was one.
                is_forgiven = step_passed and result.outcome == FAILED and test in passes
                own = result._replace(outcome=PASSED, reran=True) if is_forgiven else result
                results[test] = max(own, results.get(test, own), key=lambda each: WORST_LAST.index(each.outcome))
        return results

    def failures(self, step_passed: bool, jobs: int) -> list[TestFailure]:
        runs = [(job, report.results) for job, reports in {**self.retried, **self.last}.items() for report in reports]
        final = self.results(step_passed)
        if not step_passed:
            # A test that a failed retry never reached has not passed, even if it has in another job of a matrix.
            failed = {test: each for _, results in runs for test, each in results.items() if each.outcome == FAILED}
            final = final | failed if len(self.last) < jobs else failed | final
        return failures_among(runs, final)

    @property
    def job_minutes(self) -> list[float]:
        """How long the tests took in each job that left a report."""
        return [sum(report.elapsed for report in reports) / 60 for reports in self.last.values()]

    @cached_property
    def seconds(self) -> dict[str, float]:
        """The times to learn from: those of the tests that did not fail."""
        seconds: dict[str, float] = {}
        for report in self._last_reports:
            for test, each in report.seconds.items():
                seconds[test] = seconds.get(test, 0.0) + each
        failed = {test for test, result in self.results(False).items() if result.outcome == FAILED}
        return {test: each for test, each in seconds.items() if test not in failed and is_plausible(each)}

    def lacking(self, files: Sequence[str], start: str) -> list[str]:
        """Return those of the files that no report names, or none if the runner's reports do not name files."""
        reports = self._last_reports
        if not any(report.names_files for report in reports):
            return []
        suites = [suite for report in reports for suite in report.names]
        named = files_by_name({name for suite in suites for names in suite for name in names} - {""}, files, start)
        # A test is in one file, so a class called "cart" vouches for no cart.js once the test's own file is found.
        found = ({next(filter(named.get, names), "") for names in suite} for suite in suites)
        times = Counter(name for names in found for name in names if name)
        lacking = set(files).difference(*(named[name] for name in times))
        if not any("/" in name for name in times):  # The runner may write no folders, so namesakes are counted.
            namesakes = Counter(map(posixpath.basename, files))
            lacking = {file for file in lacking if times[name := posixpath.basename(file)] < namesakes[name]}
        return sorted(lacking)
