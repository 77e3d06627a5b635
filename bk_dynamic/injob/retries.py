"""`retry: failed`: which tests a retried job may leave out, going by the records of its earlier attempts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .job import Job
from .journal import FORMAT, VERSION, lines_of
from .ownership import Test, without_positions
from .ties import Bundle


class EarlierRun(NamedTuple):
    """One pytest run of an earlier attempt."""

    attempt: int
    command: str
    after: list[bool]  # Whether each run of the same command before it passed.
    outcomes: dict[str, str]
    status: int | None


def earlier_runs(job: Job) -> list[EarlierRun]:
    """Read the journals that the plugin's hook has downloaded. If one cannot be read, none counts."""
    runs = []
    try:
        for path in (job.records / "earlier").rglob("*.jsonl") if job.plan["retry"] == "failed" else ():
            first, *rest = lines_of(path.read_bytes())
            about = [first[name] for name in ("format", "version", "build", "step", "index")]
            if about == [FORMAT, VERSION, job.build, job.plan["step"], job.index] and first["attempt"] < job.attempt:
                tests = [line for line in rest if "test" in line]
                outcomes = {line["test"]: line.get("outcome", "unfinished") for line in tests}
                outcomes.update({line["test"]: "failed" for line in tests if line.get("outcome") == "failed"})
                status = next((line["status"] for line in rest if "status" in line), None)
                runs.append(EarlierRun(first["attempt"], first["command"], first["after"], outcomes, status))
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return runs


def passed_before(runs: Sequence[EarlierRun], attempt: int, command: str, after: list[bool]) -> set[str]:
    """Return the tests that this command need not run again. Doubt runs everything."""
    last = [run for run in runs if run.attempt == attempt - 1]
    if not any("failed" in run.outcomes.values() for run in last):
        return set()
    # The same text may run twice with something changed in between, so the run must be at the same point in the job.
    same = [run for run in runs if (run.command, run.after) == (command, after)]
    if not any(run in last and (run.status == 0 or "failed" in run.outcomes.values()) for run in same):
        return set()
    latest: dict[str, str] = {}
    for run in sorted(same, key=lambda run: run.attempt):
        latest.update(run.outcomes)
    return {test for test, outcome in latest.items() if outcome == "passed"}


def left_out(
    mine: Sequence[Bundle], passed: set[str], positional: Sequence[str], source_ties: Callable[[str], bool]
) -> set[str]:
    """Return the passed tests that may be left out. One that has to run takes with it all that it belongs with."""
    if not passed:
        return set()

    def kind(test: Test) -> Test:  # A position may mean another value than it did in the earlier attempt.
        return test._replace(case=without_positions(test.case, [*positional, *test.arguments]))

    due = [test for bundle in mine if any(test.id not in passed for test in bundle.tests) for test in bundle.tests]
    kinds, files = set(map(kind, due)), set(filter(source_ties, {test.file for test in due}))
    free = (bundle for bundle in mine if not any(kind(test) in kinds or test.file in files for test in bundle.tests))
    return {test.id for bundle in free for test in bundle.tests}
