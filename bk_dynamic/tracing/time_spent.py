"""Where a build's time went, for the closing step's log."""

from collections.abc import Sequence
from heapq import nlargest

from bk_dynamic.render.terminal import Page
from bk_dynamic.shards.journal_reader import sound_results
from bk_dynamic.tracing.build_jobs import phases
from bk_dynamic.tracing.timed_job import JobTimes

_PHASES = ("set-up", "collection", "tests")
_MOST_JOBS, _MOST_TESTS = 20, 5


def time_spent(jobs: Sequence[JobTimes]) -> str:
    """`jobs` are in order, with the critical path marked."""
    page = Page()
    whole = max(job.ended for job in jobs) - min(job.ready for job in jobs)
    page.line(f"Where the time went: {duration(whole)} so far, decided by the jobs marked *")
    longest = {job.id for job in sorted(jobs, key=lambda job: job.ready - job.ended)[:_MOST_JOBS]}
    shown = [job for job in jobs if job.critical or job.id in longest]
    page.table([("", "job", "waited", "ran", *_PHASES), *map(_row, shown)], range(2, 7))
    if len(shown) < len(jobs):
        page.line(f"  and {len(jobs) - len(shown):,} shorter jobs")
    if not any(job.about for job in jobs):
        page.line("Without the API, only shards are listed, and a wait includes prerequisites, checkout and image.")
    tests: dict[str, float] = {}
    for run in (run for job in jobs if job.critical and job.attempt for run in job.attempt.runs):
        tests |= {test: tests.get(test, 0.0) + result.seconds for test, result in sound_results(run)}
    if slowest := nlargest(_MOST_TESTS, tests, key=tests.__getitem__):
        page.heading("The slowest tests of the marked jobs")
        page.table([("took", "test"), *((duration(tests[test]), test) for test in slowest)], [0])
    return str(page)


def _row(job: JobTimes) -> tuple[str, ...]:
    spent = dict.fromkeys(_PHASES, 0.0)
    for phase in phases(job.attempt) if job.attempt else ():
        spent[phase.name] += phase.end - phase.start
    ran = duration(job.ended - job.started) if job.started else ""
    parts = (duration(spent[name]) if job.attempt else "" for name in _PHASES)
    return "*" if job.critical else "", job.name, duration(job.waited), ran, *parts


def duration(seconds: float) -> str:
    return f"{max(seconds, 0):.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"
