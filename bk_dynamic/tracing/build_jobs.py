"""Where a build's time went: each job's wait and run, and the chain of jobs that decided when the build ended."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bk_dynamic.model.rest_jobs import jobs_of
from bk_dynamic.shards.journal import Attempt, Shards
from bk_dynamic.tracing.timed_job import JobTimes, Phase

_CLOCK_SLACK = 1.0  # Seconds by which a job may seem to end after the one that waited for it became ready.


def jobs_of_build(build: Mapping[str, Any], now: float) -> list[JobTimes]:
    """From the REST API's account, without the jobs that never reached a queue. One that still runs ends `now`."""
    return [
        JobTimes(
            job.id, job.name or job.step_key or "job", ready, job.started, job.finished or now, job.state, job.described
        )
        for job in jobs_of(build)
        if job.kind in ("script", "trigger") and (ready := job.ready or job.started) and (job.started or job.finished)
    ]


def jobs_of_records(steps: Iterable[Shards], planned: float) -> Iterator[JobTimes]:
    """A job knows only when its commands began, so its wait also holds its prerequisites, checkout and image."""
    for attempts in (attempts for shards in steps for attempts in shards.values()):
        ready = planned
        for attempt in attempts:
            first = attempt.first
            name = f"{first.step} {first.index + 1}/{first.count}" + f", retry {first.attempt}" * bool(first.attempt)
            state = "failed" if attempt.failed else "passed"
            ready = min(ready, first.job_began)
            yield JobTimes(first.job or name, name, ready, first.job_began, attempt.ended, state, attempt=attempt)
            ready = attempt.ended


def joined(known: Sequence[JobTimes], estimated: Iterable[JobTimes]) -> list[JobTimes]:
    """The API's times where it has any, with the shards' records."""
    jobs = {job.id: job for job in known}
    for job in estimated:
        jobs[job.id] = jobs[job.id]._replace(attempt=job.attempt) if job.id in jobs else job
    return sorted(jobs.values(), key=lambda job: (job.ready, job.name))


def with_critical_path(jobs: Sequence[JobTimes]) -> list[JobTimes]:
    """Back from the job that ended last: each was held up by the last one that ended before it became ready."""
    critical, ready = set(), float("inf")
    for job in sorted(jobs, key=lambda job: (job.ended, job.ready), reverse=True):
        if job.ended <= ready + _CLOCK_SLACK and job.ready < ready:
            critical.add(job.id)
            ready = job.ready
    return [job._replace(critical=job.id in critical) for job in jobs]


def phases(attempt: Attempt) -> Iterator[Phase]:
    """Set-up is all from the job's first command, or the end of one pytest run, to the start of the next."""
    before = attempt.first.job_began
    for number, run in enumerate(attempt.runs):
        first_test = min((result.start for result in run.ran.values()), default=run.ended)
        collected = min(max(run.collected_at or first_test, run.began), run.ended)
        yield Phase("set-up", min(before, run.began), run.began, number)
        yield Phase("collection", run.began, collected, number)
        yield Phase("tests", collected, run.ended, number)
        before = run.ended
