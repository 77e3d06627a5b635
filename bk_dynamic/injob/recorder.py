"""Writes each test's start, time and outcome to the journal. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .journal import Clock, Journal


class Recorder:
    """It is registered in the process that runs the tests: under xdist, in each worker."""

    def __init__(self, journal: Journal, clock: Clock, names: dict[Any, str]) -> None:
        self._journal, self._clock, self._names = journal, clock, names
        self._by_nodeid = {item.nodeid: name for item, name in names.items()}
        self._result: dict[str, Any] | None = None  # Of the test that is running.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name, start = self._names.get(item), self._clock.now()
        if name:
            self._journal.write(test=name, start=start)
        self._result = result = {"outcome": "passed"}
        outcome = yield
        self._result = None
        if name and outcome.excinfo is None:  # Else pytest was interrupted, and the test never ended.
            self._journal.write(test=name, seconds=round(self._clock.now() - start, 4), **result)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._result is not None:
            self._result.update(result_of(report, self._result["outcome"]))
        elif report.nodeid in self._by_nodeid and (report.when == "call" or not report.passed):
            # A plugin that runs tests side by side has a loop of its own, and only reports.
            result = {"outcome": "passed", "start": self._clock.now() - report.duration, **result_of(report, "passed")}
            self._journal.write(test=self._by_nodeid[report.nodeid], seconds=report.duration, **result)


def result_of(report: Any, so_far: str) -> dict[str, Any]:
    """What one phase's report adds to a test's result."""
    if report.outcome == "rerun":  # pytest-rerunfailures
        return {"outcome": "passed", "reran": True}
    if report.failed:
        return {"outcome": "failed"}
    if not report.skipped or so_far == "failed" or hasattr(report, "context"):  # The last is one of its subtests.
        return {}
    why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    # A mark decides before any test has run, and an expected failure did run, so no missing neighbour explains them.
    by_mark = report.when == "setup" and ("skip" in report.keywords or "skipif" in report.keywords)
    return {"outcome": "skipped", "why": "" if by_mark else why.removeprefix("Skipped: ")[:300]}
