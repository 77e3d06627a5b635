"""Writes each test's start, time and outcome to the journal. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from .journal import Clock, Journal, first_lines
from .masking import Mask
from .shared_setup import SharedSetup

_REASON_CHARACTERS = 300
_RERUN_OUTCOMES = ("rerun", "retried")  # Of pytest-rerunfailures and pytest-retry.


class Recorder:
    """A pytest plugin for the process that runs the tests: under xdist, for each worker."""

    def __init__(self, journal: Journal, clock: Clock, mask: Mask, names: dict[Any, str], shared: SharedSetup) -> None:
        self._shared = shared
        self._journal, self._clock, self._mask, self._names = journal, clock, mask, names
        self._by_nodeid = {item.nodeid: name for item, name in names.items()}
        self._result: dict[str, Any] | None = None  # Of the test that is running.
        self._first_failure: str | None = None  # Its message. A plugin may overwrite the report.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name, start = self._names.get(item), self._clock.now()
        if name:
            self._journal.write(test=name, start=start)
        result: dict[str, Any] = {"outcome": "passed"}
        self._result = result
        self._first_failure = None
        outcome = yield
        self._result = None
        if self._first_failure is not None and result["outcome"] == "passed":
            result.update(reran=True, message=self._first_failure)
        if shared := self._shared.take():
            result.update(shared=shared, process=os.getpid())
        if name and outcome.excinfo is None:  # Else pytest was interrupted, and the test never ended.
            self._journal.write(test=name, seconds=round(self._clock.now() - start, 4), **result)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """Note a failure before other plugins see it. Some run the test again and never report the failure."""
        outcome = yield
        is_first = self._result is not None and self._first_failure is None
        if is_first and outcome.excinfo is None and outcome.get_result().failed:
            self._first_failure = self._message(outcome.get_result())

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._result is not None:
            self._result.update(self._added_by(report, self._result["outcome"]))
        elif report.nodeid in self._by_nodeid and (report.when == "call" or not report.passed):
            # A plugin that runs tests side by side has a loop of its own, and only reports.
            start = self._clock.now() - report.duration
            result = {"outcome": "passed", "start": start, **self._added_by(report, "passed")}
            self._journal.write(test=self._by_nodeid[report.nodeid], seconds=report.duration, **result)

    def _added_by(self, report: Any, outcome_so_far: str) -> dict[str, Any]:
        """Return `result_of` the report, with the text that explains it."""
        added = result_of(report, outcome_so_far)
        if added.get("outcome") == "skipped":
            added["why"] = self._mask(skip_reason(report))[:_REASON_CHARACTERS]
        elif added:
            added["message"] = self._message(report)
        return added

    def _message(self, report: Any) -> str:
        crash = getattr(report.longrepr, "reprcrash", None)
        return first_lines(self._mask(str(crash.message if crash else report.longrepr or "")))


def result_of(report: Any, outcome_so_far: str) -> dict[str, Any]:
    """Return what one phase's report changes in a test's result."""
    if report.outcome in _RERUN_OUTCOMES:
        return {"outcome": "passed", "reran": True}
    if outcome_so_far == "failed":
        return {}
    if report.failed:
        return {"outcome": "failed"}
    is_subtest = hasattr(report, "context")
    return {"outcome": "skipped"} if report.skipped and not is_subtest else {}


def skip_reason(report: Any) -> str:
    """Return why a test skipped itself. No missing neighbour explains a mark or an expected failure, so not theirs."""
    by_mark = report.when == "setup" and ("skip" in report.keywords or "skipif" in report.keywords)
    if by_mark or not isinstance(report.longrepr, tuple):
        return ""
    return str(report.longrepr[2]).removeprefix("Skipped: ")
