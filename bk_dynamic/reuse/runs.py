"""A plan's steps as runs to remember, and their outcomes in Buildkite's words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.history import FAILED, PASSED, Ledger, PastBuild, Run
from bk_dynamic.model.plan import BLOCKED, RUN, Plan
from bk_dynamic.model.rest_jobs import moment


def as_past(build: Build, commit: str, now: float) -> PastBuild:
    number = build.get("BUILD_NUMBER")
    return PastBuild(
        build.get("BUILD_ID"), int(number) if number.isdecimal() else 0, build.get("BUILD_URL"), commit, now
    )


def runs_of(plan: Plan, build: PastBuild) -> list[Run]:
    """Offered steps too, since someone may press their buttons."""
    return [
        Run(
            step.noted.step,
            step.key,
            step.noted.fingerprint,
            build,
            step.jobs if step.jobs > 1 and step.shards and step.shards.timings_key else 0,
            step.noted.conditional,
        )
        for step in plan.steps
        if step.noted and step.verdict in (RUN, BLOCKED)
    ]


def by_outcome(run: Run, outcome: str, now: float) -> Run:
    """`outcome` is what `buildkite-agent step get outcome` prints."""
    if outcome == "passed":
        # What a step that Buildkite passed over reads as is not documented.
        return run if run.conditional else run._replace(outcome=PASSED, settled=now)
    if run.outcome == FAILED or outcome not in ("hard_failed", "soft_failed", "errored"):
        return run
    # A timeout, a lost agent or a cancel. Most often the next push cancelled it, and that push's pass must stand.
    return run._replace(outcome=FAILED, settled=run.build.planned if outcome == "errored" else now)


def by_jobs(run: Run, jobs: Iterable[Mapping[str, Any]], now: float) -> Run:
    """`jobs` are all of the build's, as the REST API lists them."""
    own = [job for job in jobs if job.get("step_key") == run.key and not job.get("retried")]
    if any(job.get("state") in ("failed", "timed_out") or job.get("soft_failed") for job in own):
        return by_outcome(run, "hard_failed", now)
    # A matrix may skip some of its jobs by itself.
    started = [job for job in own if job.get("state") != "skipped"]
    if not started or len(started) < run.shards or any(job.get("state") != "passed" for job in started):
        return run
    return run._replace(outcome=PASSED, settled=now, minutes=_minutes(started))


def with_outcomes(ledger: Ledger, settled: Mapping[Run, Run]) -> Ledger:
    return ledger._replace(runs=[settled.get(run, run) for run in ledger.runs]) if settled else ledger


def _minutes(jobs: Sequence[Mapping[str, Any]]) -> float | None:
    spans = [(moment(job.get("started_at")), moment(job.get("finished_at"))) for job in jobs]
    seconds = [end - start for start, end in spans if start and end]
    return round(sum(seconds) / 60, 2) if len(seconds) == len(jobs) else None
