"""Adds to a summary how its steps ended, and how long they took."""

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.history.summary import FailedTest, Failure, Outcome, Run, SlowTest, Stage, Summary
from bk_dynamic.model.rest_jobs import RestJob
from bk_dynamic.shards.closed_step import ClosedStep

_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("hard_failed", "soft_failed", "errored"), "failed"),
    "passed": "passed",
    "canceled": "cut-short",
    "neutral": "not-run",
}
_FAILED_STATES = ("failed", "timed_out")
_UNSAID = {"unfinished": "The job ended during this test."}  # For a failure that has no message.
_MOST_TESTS_OF_A_STEP, _MOST_TESTS, _LONGEST_NAME, _LONGEST_MESSAGE = 200, 2000, 500, 600
_MOST_SLOW_TESTS, _SLOW_SHARE = 3, 0.1  # Of a step; and of its target or timeout.


class Endings(NamedTuple):
    """What is known of a build's steps, each by its key."""

    outcomes: Mapping[str, str] = {}  # As the agent says, or "canceled".
    jobs: Mapping[str, Sequence[RestJob]] = {}  # If there is a token.
    tests: Mapping[str, ClosedStep] = {}  # From journals and JUnit reports.


def ended(planned: Summary, evidence: Endings, stage: Stage, earlier: Summary | None = None) -> Summary:
    """`earlier` is what a closing step of the same build found, before some of its jobs were retried."""
    failed_earlier = {each.step for each in (earlier.failures if earlier else ()) if not (each.passed and each.tests)}
    runs, failures, slow_tests = [], [], []
    for run in [*planned.runs, *_pressed(planned, evidence)]:
        jobs, tests = evidence.jobs.get(run.step, ()), evidence.tests.get(run.step)
        run = _timed(run._replace(outcome=outcome_of(run.step, evidence)), jobs, tests)
        was_retried = run.outcome == "passed" and run.step in failed_earlier
        if was_retried and run.attempts == 1:
            run = _with_estimated_retries(run, 1)
        runs.append(run)
        slow_tests += _slow_tests(run, tests) if tests else []
        if failure := failure_of(run.step, evidence, was_retried):
            devices = planned.hardware[run.hardware].devices
            costs = {"device_minutes": run.minutes * devices, "retry_device_minutes": run.retry_minutes * devices}
            failures.append(Failure.model_validate(dict(failure) | costs))
    ran = {run.step for run in runs}
    left_out = {
        why: [row for row in rows if why == "tests" or row.step not in ran] for why, rows in planned.left_out.items()
    }
    news = {"runs": runs, "left_out": left_out, "failures": _bounded(failures), "slow_tests": slow_tests}
    return Summary.model_validate(dict(planned) | news | {"stage": stage})


def outcome_of(step: str, evidence: Endings) -> Outcome:
    if step not in evidence.jobs:
        return _OUTCOMES.get(evidence.outcomes.get(step, ""), "open")
    jobs = [job for job in evidence.jobs[step] if not (job.retried or job.was_turned_off)]
    if any(map(_has_failed, jobs)):
        return "failed"
    if all(job.state == "passed" for job in jobs):
        return "passed" if jobs else "not-run"
    return "cut-short" if any(job.state in ("canceled", "expired") and job.started for job in jobs) else "open"


def has_soft_failed(step: str, evidence: Endings) -> bool:
    """Whether each of a step's failures is let pass. `soft_fail` may name only some statuses, or jobs of a matrix."""
    failed = [job for job in evidence.jobs.get(step, ()) if _has_failed(job) and not job.retried]
    return all(job.soft_failed for job in failed) if failed else evidence.outcomes.get(step) == "soft_failed"


def failure_of(step: str, evidence: Endings, was_retried: bool = False) -> Failure | None:
    """Return all that failed in a step that has ended, or None if nothing did."""
    outcome, closed = outcome_of(step, evidence), evidence.tests.get(step)
    failed_jobs = sorted(filter(_has_failed, evidence.jobs.get(step, ())), key=lambda job: not job.retried)
    job_ids = [job.id for job in failed_jobs] or _failed_attempts(closed)
    tests = [
        FailedTest(each.test, each.is_flaky, each.message or _UNSAID.get(each.outcome, ""), "".join(each.jobs[-1:]))
        for each in (closed.failures if closed else ())
    ]
    if outcome != "failed" and not (outcome == "passed" and (tests or job_ids or was_retried)):
        return None
    named = {job for each in (closed.failures if closed else ()) if not each.is_flaky for job in each.jobs}
    if failed_jobs:
        crashed = any(not job.retried and job.id not in named for job in failed_jobs)
    else:
        crashed = bool(outcome == "failed" and closed and closed.shards and closed.silent)
    return Failure(
        step=step,
        passed=outcome == "passed",
        errored=evidence.outcomes.get(step) == "errored" or any(job.state == "timed_out" for job in failed_jobs),
        job="".join(job_ids[-1:]),
        tests=tuple(tests),
        crashed=crashed and bool(named),
        tests_run=len(closed.tests) if closed else 0,
    )


def _has_failed(job: RestJob) -> bool:
    return job.state in _FAILED_STATES or job.soft_failed


def _failed_attempts(closed: ClosedStep | None) -> list[str]:
    """List the jobs that failed, going by their journals."""
    if closed is None:
        return []
    # A job may let a pytest command fail, so in a step that passed only those count that were retried.
    counted = (attempts[:-1] if closed.passed else attempts for attempts in closed.shards.values())
    return [attempt.first.job for attempts in counted for attempt in attempts if attempt.failed]


def _pressed(planned: Summary, evidence: Endings) -> list[Run]:
    """List the offered steps whose buttons were pressed. Only the REST API tells of those."""
    offered = (row for why, rows in planned.left_out.items() if why != "tests" for row in rows)
    return [
        Run(row.step, row.lane, row.hardware, "open", row.minutes, row.basis)
        for row in offered
        if any(job.started for job in evidence.jobs.get(row.step, ()))
    ]


def _timed(run: Run, jobs: Sequence[RestJob], tests: ClosedStep | None) -> Run:
    """Replace a run's estimate by the best that is known."""
    if times := [(job.minutes, job.retried) for job in jobs if job.minutes is not None]:
        waits = [max(job.started - job.ready, 0) / 60 for job in jobs if job.started and job.ready]
        return _measured(run, times)._replace(queued=round(max(waits), 2) if waits else None)
    if run.outcome not in ("passed", "failed") or tests is None:
        return run
    if tests.shards and not tests.silent:
        times = [
            (max(attempt.ended - attempt.first.job_began, 0) / 60, attempt is not attempts[-1])
            for attempts in tests.shards.values()
            for attempt in attempts
        ]
        if all(minutes < 1e5 for minutes, _ in times):  # A test may have frozen the clock.
            return _measured(run, times)
    if tests.reports and any(reported := [min(each, run.timeout or 1e5) for each in tests.reports.job_minutes]):
        minutes = sum(reported) / len(reported) * run.jobs  # A job without a report counts as the others do.
        run = run._replace(minutes=round(minutes, 2), basis="timings", longest=round(max(reported), 2))
    return _with_estimated_retries(run, tests.retried_jobs)


def _measured(run: Run, times: Sequence[tuple[float, bool]]) -> Run:
    """`times` has each job's minutes, and whether it was retried."""
    retried = [minutes for minutes, was_retried in times if was_retried]
    return run._replace(
        minutes=round(sum(minutes for minutes, _ in times), 2),
        basis="measured",
        longest=round(max(minutes for minutes, _ in times), 2),
        attempts=1 + len(retried),
        retry_minutes=round(sum(retried), 2),
    )


def _with_estimated_retries(run: Run, retries: int) -> Run:
    extra = round(run.minutes / max(run.jobs, 1) * retries, 2)
    return run._replace(minutes=run.minutes + extra, attempts=1 + retries, retry_minutes=extra)


def _slow_tests(run: Run, closed: ClosedStep) -> list[SlowTest]:
    least = _SLOW_SHARE * min(filter(None, [run.target, run.timeout]), default=1e5)
    slowest = heapq.nlargest(_MOST_SLOW_TESTS, closed.seconds.items(), key=lambda pair: pair[1])
    return [
        SlowTest(run.step, _cut(test, _LONGEST_NAME), round(seconds / 60, 2))
        for test, seconds in slowest
        if least <= seconds / 60 < 1e5
    ]


def _bounded(failures: Sequence[Failure]) -> list[Failure]:
    """Keep a share of each step's failed tests, those that did not pass in the end first."""
    most = min(_MOST_TESTS_OF_A_STEP, _MOST_TESTS // max(sum(bool(each.tests) for each in failures), 1))
    bounded = []
    for failure in failures:
        tests = tuple(
            test._replace(name=_cut(test.name, _LONGEST_NAME), message=_cut(test.message, _LONGEST_MESSAGE))
            for test in sorted(failure.tests, key=lambda test: test.passed)[:most]
        )
        bounded.append(failure.with_tests(tests, is_partial=len(failure.tests) > most))
    return bounded


def _cut(text: str, most: int) -> str:
    """Shorten a test's text, and make it valid Unicode."""
    return text[:most].encode(errors="replace").decode()
