"""Plans, shards and finished builds as spans, named by OpenTelemetry's CI/CD, VCS and test conventions."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.records import Record
from bk_dynamic.model.spans import Span

_RESULTS = {
    "passed": "success",
    "failed": "failure",
    "timed_out": "timeout",
    "expired": "timeout",
    "canceled": "cancellation",
    "skipped": "skip",
    "broken": "skip",
    "not_run": "skip",
}
_TEST_RESULTS = {"passed": "pass", "failed": "fail"}


def derived_id(*names: object, size: int = 8) -> int:
    """The same in every job and command, so that spans exported apart still form one tree."""
    return (
        int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode(errors="replace")).digest()[:size], "big") or 1
    )


def trace_of_build(build_id: str) -> int:
    """A build's id is a UUID, which has the length of a trace id and serves as one."""
    digits = build_id.replace("-", "")
    return (int(digits, 16) if re.fullmatch("[0-9a-fA-F]{32}", digits) else 0) or derived_id(build_id, size=16)


def read_traceparent(text: str | None) -> Span | None:
    match = re.fullmatch(r"(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?", (text or "").strip())
    trace, span, flags = (int(part, 16) for part in match.group(1, 2, 3)) if match else (0, 0, 0)
    return Span("", trace, span, None, 0.0, sampled=bool(flags & 1)) if trace and span else None


def child(parent: Span, name: str, identity: object, start: float, end: float, attributes: Mapping[str, Any]) -> Span:
    known = {key: value for key, value in attributes.items() if value not in (None, "", [])}
    return Span(
        name, parent.trace, derived_id(parent.id, identity), parent.id, start, end, known, sampled=parent.sampled
    )


def build_attributes(build: Build) -> dict[str, Any]:
    values = {
        "cicd.pipeline.name": build.get("PIPELINE_SLUG"),
        "cicd.pipeline.run.id": build.get("BUILD_ID"),
        "cicd.pipeline.run.url.full": build.get("BUILD_URL"),
        "cicd.pipeline.task.name": build.get("LABEL"),
        "cicd.pipeline.task.run.id": build.get("JOB_ID"),
        "vcs.repository.url.full": re.sub(r"://[^/]*@", "://", build.get("REPO")),
        "vcs.ref.head.name": build.branch,
        "vcs.ref.head.type": "tag" if build.get("TAG") else "branch",
        "vcs.ref.head.revision": build.get("COMMIT"),
        "vcs.ref.base.name": build.get("PULL_REQUEST_BASE_BRANCH"),
        "vcs.change.id": build.get("PULL_REQUEST") if build.is_pull_request else "",
    }
    return {name: value for name, value in values.items() if value}


def verdict_spans(select: Span, steps: Sequence[PlannedStep]) -> Iterator[Span]:
    """Spans rather than events, of which the SDK keeps only 128."""
    for step in steps:
        attributes = {
            "cicd.pipeline.task.name": step.label,
            "bk_dynamic.step.key": step.key,
            "bk_dynamic.step.lanes": step.lanes,
            "bk_dynamic.step.verdict": step.verdict,
            "bk_dynamic.step.reason.code": step.reason.code,
            "bk_dynamic.step.reason.text": step.reason.text,
            "bk_dynamic.step.hardware": step.machine and step.machine.name,
            "bk_dynamic.step.shards": step.jobs,
        }
        yield child(select, f"step {step.key}", step.key, select.end, select.end, attributes)


def shard_spans(planning: Span, records: Sequence[Record]) -> Iterator[Span]:
    """One shard's last attempt, and its tests."""
    first, failed = records[0], any(record.status for record in records)
    attributes = {
        "cicd.pipeline.task.name": first.step,
        "cicd.pipeline.task.run.id": first.job,
        "cicd.pipeline.task.type": "test",
        "test.suite.name": first.step,
        "test.suite.run.status": "failure" if failed else "success",
        "bk_dynamic.shard.index": first.index,
        "bk_dynamic.shard.count": first.count,
        "bk_dynamic.shard.attempt": first.attempt,
    }
    name = f"{first.step} shard {first.index + 1}/{first.count}"
    shard = child(planning, name, (name, first.attempt), first.job_began, records[-1].ended, attributes)
    shard.error = "pytest failed" if failed else ""
    yield shard
    for number, record in enumerate(records):
        for test, (start, seconds, outcome) in record.ran.items():
            about = {
                "test.case.name": test,
                "test.suite.name": test.partition("::")[0],
                "bk_dynamic.test.outcome": outcome,
            }
            span = child(shard, test, (number, test), start, start + seconds, about)
            span.attributes |= {"test.case.result.status": _TEST_RESULTS[outcome]} if outcome in _TEST_RESULTS else {}
            span.error = "the test failed" if outcome == "failed" else ""
            yield span


def build_spans(build: Mapping[str, Any], planning: Span | None) -> Iterator[Span]:
    """From the REST API's account of a finished build. Without a traced planning run, the build is the root."""
    start = _time(build.get("created_at")) or 0.0
    attributes = {
        "cicd.pipeline.name": build["pipeline"].get("slug") if isinstance(build.get("pipeline"), dict) else None,
        "cicd.pipeline.run.id": build.get("id"),
        "cicd.pipeline.run.url.full": build.get("web_url"),
        "cicd.pipeline.result": _RESULTS.get(str(build.get("state"))),
        "vcs.ref.head.name": build.get("branch"),
        "vcs.ref.head.revision": build.get("commit"),
    }
    above = planning or Span("", trace_of_build(str(build.get("id"))), 0, None, 0.0)
    jobs = [
        job for job in as_list(build.get("jobs")) if isinstance(job, dict) and job.get("type") in ("script", "trigger")
    ]
    end = _time(build.get("finished_at")) or max(
        (_time(job.get("finished_at")) or start for job in jobs), default=start
    )
    root = child(above, f"build {build.get('number')}", build.get("id"), start, end, attributes)
    root.parent, root.error = (
        planning.id if planning else None,
        "the build failed" if build.get("state") == "failed" else "",
    )
    yield root
    for job in jobs:
        yield from _job_spans(root, job)


def _job_spans(root: Span, job: Mapping[str, Any]) -> Iterator[Span]:
    ready, started, finished = (_time(job.get(f"{name}_at")) for name in ("runnable", "started", "finished"))
    ready = ready or _time(job.get("scheduled_at")) or started
    if not ready or not (started or finished):
        return  # It never reached the queue.
    name, end = job.get("name") or job.get("step_key") or "job", finished or root.end
    result = _RESULTS.get(str(job.get("state")), "error")
    attributes = {
        "cicd.pipeline.task.name": name,
        "cicd.pipeline.task.run.id": job.get("id"),
        "cicd.pipeline.task.run.url.full": job.get("web_url"),
        "cicd.pipeline.task.run.result": result,
        "cicd.worker.name": job["agent"].get("name") if isinstance(job.get("agent"), dict) else None,
        "bk_dynamic.step.key": job.get("step_key"),
        "bk_dynamic.shard.index": job.get("parallel_group_index"),
        "bk_dynamic.job.agents": job.get("agent_query_rules"),
        "bk_dynamic.job.exit_status": job.get("exit_status"),
        "bk_dynamic.job.soft_failed": bool(job.get("soft_failed")),
        "bk_dynamic.job.retries": job.get("retries_count") or 0,
        "bk_dynamic.job.retried_in": job.get("retried_in_job_id"),
    }
    span = child(root, str(name), job.get("id"), ready, end, attributes)
    span.error = f"the job ended as {job.get('state')}" if result in ("failure", "timeout") else ""
    yield span
    yield child(span, "queue", "queue", ready, started or end, {})
    if started:
        yield child(span, "run", "run", started, end, {})


def _time(text: Any) -> float | None:
    try:
        return datetime.fromisoformat(re.sub(" ?(Z|UTC)$", "+00:00", text)).timestamp()
    except (TypeError, ValueError):
        return None
