"""A build as spans: the build, its jobs with their wait and run, and in a shard set-up, collection and each test."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bk_dynamic.model.documents import as_list, dig
from bk_dynamic.model.rest_jobs import moment
from bk_dynamic.shards.journal import FAILED, PASSED, UNFINISHED, Attempt, ShardJournal
from bk_dynamic.shards.journal_reader import sound_results
from bk_dynamic.tracing.build_jobs import jobs_of_build, phases, with_critical_path
from bk_dynamic.tracing.plan_spans import build_span_id, child, trace_of_build
from bk_dynamic.tracing.span import Span
from bk_dynamic.tracing.timed_job import JobTimes

_RESULTS = {
    "passed": "success",
    "failed": "failure",
    "timed_out": "timeout",
    "expired": "timeout",
    "canceled": "cancellation",
    "skipped": "skip",
    "broken": "skip",
    "not_run": "skip",
    "running": None,
    "": None,
}
_TEST_RESULTS = {PASSED: "pass", FAILED: "fail"}
_TEST_ERRORS = {FAILED: "the test failed", UNFINISHED: "the job ended during this test"}


def build_span(within: Span, build_id: str, number: object, start: float, end: float, about: Mapping[str, Any]) -> Span:
    """The root of the trace that `within` belongs to."""
    root = child(within, f"build {number}", None, start, end, about)
    root.id, root.parent = build_span_id(within.trace, build_id), None
    return root


def finished_build_spans(build: Mapping[str, Any], planning: Span | None) -> list[Span]:
    """From the REST API's account of a build."""
    start, build_id = moment(build.get("created_at")) or 0.0, str(build.get("id"))
    ends = [moment(dig(job, "finished_at")) or start for job in as_list(build.get("jobs"))]
    end = moment(build.get("finished_at")) or max(ends, default=start)
    attributes = {
        "cicd.pipeline.name": dig(build.get("pipeline"), "slug"),
        "cicd.pipeline.run.id": build.get("id"),
        "cicd.pipeline.run.url.full": build.get("web_url"),
        "cicd.pipeline.result": _RESULTS.get(str(build.get("state"))),
        "vcs.ref.head.name": build.get("branch"),
        "vcs.ref.head.revision": build.get("commit"),
    }
    within = planning or Span("", trace_of_build(build_id), 0, None, 0.0)
    root = build_span(within, build_id, build.get("number"), start, end, attributes)
    root.error = "the build failed" if build.get("state") == "failed" else ""
    return [root, *job_spans(root, with_critical_path(jobs_of_build(build, end)))]


def job_spans(root: Span, jobs: Sequence[JobTimes]) -> Iterator[Span]:
    for job in jobs:
        marks = {"bk_dynamic.critical_path": job.critical, "bk_dynamic.estimated": None if job.about else True}
        span = child(root, job.name, job.id, job.ready, job.ended, _job_attributes(job) | marks)
        span.error = f"the job ended as {job.state}" if _RESULTS.get(job.state) in ("failure", "timeout") else ""
        yield span
        yield child(span, "queue", "queue", job.ready, job.started or job.ended, marks)
        if job.started:
            yield (run := child(span, "run", "run", job.started, job.ended, marks))
            yield from _shard_spans(run, job.attempt) if job.attempt else ()


def _job_attributes(job: JobTimes) -> dict[str, Any]:
    about, shard = job.about, job.attempt and job.attempt.first
    return {
        "cicd.pipeline.task.name": job.name,
        "cicd.pipeline.task.run.id": job.id,
        "cicd.pipeline.task.run.url.full": about.get("web_url"),
        "cicd.pipeline.task.run.result": _RESULTS.get(job.state, "error"),
        "cicd.worker.name": dig(about.get("agent"), "name"),
        "bk_dynamic.step.key": shard.step if shard else about.get("step_key"),
        "bk_dynamic.shard.index": shard.index if shard else about.get("parallel_group_index"),
        "bk_dynamic.job.agents": about.get("agent_query_rules"),
        "bk_dynamic.job.exit_status": about.get("exit_status"),
        "bk_dynamic.job.soft_failed": bool(about.get("soft_failed")) if about else None,
        "bk_dynamic.job.retries": shard.attempt if shard else about.get("retries_count") or 0,
        "bk_dynamic.job.retried_in": about.get("retried_in_job_id"),
    }


def _shard_spans(run: Span, attempt: Attempt) -> Iterator[Span]:
    first = attempt.first
    attributes = {
        "cicd.pipeline.task.name": first.step,
        "cicd.pipeline.task.run.id": first.job,
        "cicd.pipeline.task.type": "test",
        "test.suite.name": first.step,
        "test.suite.run.status": "failure" if attempt.failed else "success",
        "bk_dynamic.shard.index": first.index,
        "bk_dynamic.shard.count": first.count,
        "bk_dynamic.shard.attempt": first.attempt,
    }
    shard = child(run, attempt.name, "shard", first.job_began, attempt.ended, attributes)
    shard.error = "pytest failed" if attempt.failed else ""
    yield shard
    for phase in phases(attempt):
        yield (span := child(shard, phase.name, (phase.name, phase.run), phase.start, phase.end, {}))
        yield from _test_spans(span, attempt.runs[phase.run]) if phase.name == "tests" else ()


def _test_spans(tests: Span, run: ShardJournal) -> Iterator[Span]:
    for test, result in sound_results(run):
        attributes = {
            "test.case.name": test,
            "test.suite.name": test.partition("::")[0],
            "test.case.result.status": _TEST_RESULTS.get(result.outcome),
            "bk_dynamic.test.outcome": result.outcome,
        }
        span = child(tests, test, test, result.start, result.start + result.seconds, attributes)
        span.error = _TEST_ERRORS.get(result.outcome, "")
        yield span
