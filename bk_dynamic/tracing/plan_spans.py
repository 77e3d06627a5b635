"""Span ids, and a plan as spans, named by OpenTelemetry's CI/CD, VCS and test conventions."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.plan import Plan, PlannedStep
from bk_dynamic.tracing.span import Span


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


def build_span_id(trace: int, build_id: str) -> int:
    return derived_id(trace, "build", build_id)


def run_span_id(trace: int, build_id: str, job_id: str) -> int:
    """That of the span for a job's run, which is sent later than the spans of what the job does."""
    return derived_id(derived_id(build_span_id(trace, build_id), job_id), "run")


def build_attributes(build: Build) -> dict[str, Any]:
    values = {
        "cicd.pipeline.name": build.get("PIPELINE_SLUG"),
        "cicd.pipeline.run.id": build.get("BUILD_ID"),
        "cicd.pipeline.run.url.full": build.get("BUILD_URL"),
        "cicd.pipeline.task.name": build.get("LABEL"),
        "cicd.pipeline.task.run.id": build.get("JOB_ID"),
        "vcs.repository.url.full": web_address(build.get("REPO")),
        "vcs.ref.head.name": build.branch,
        "vcs.ref.head.type": "tag" if build.get("TAG") else "branch",
        "vcs.ref.head.revision": build.get("COMMIT"),
        "vcs.ref.base.name": build.get("PULL_REQUEST_BASE_BRANCH"),
        "vcs.change.id": build.get("PULL_REQUEST") if build.is_pull_request else "",
    }
    return {name: value for name, value in values.items() if value}


def web_address(repository: str) -> str:
    """The https address of a clone URL, without credentials. Empty for a folder."""
    if match := re.fullmatch(r"(https?|ssh|git|git\+ssh)://(?:[^/]*@)?([^/]+)/(.+)", repository):
        scheme, host, path = match.groups()
        if not scheme.startswith("http"):
            scheme, host = "https", re.sub(r":\d+$", "", host)  # That port is not the web server's.
    elif match := re.fullmatch(r"(?:[^/]*@)?([^/:]+):(?!//)/?(.+)", repository):
        scheme, (host, path) = "https", match.groups()
    else:
        return ""
    return f"{scheme}://{host}/{path.rstrip('/').removesuffix('.git')}"


def verdict_spans(select: Span, steps: Sequence[PlannedStep]) -> Iterator[Span]:
    """Spans rather than events, of which the SDK keeps only 128."""
    for step in steps:
        reused = step.reason.reused._asdict() if step.reason.reused else {}
        deferral = step.reason.deferral._asdict() if step.reason.deferral else {}
        attributes = {
            "cicd.pipeline.task.name": step.label,
            "bk_dynamic.step.key": step.key,
            "bk_dynamic.step.lanes": step.lanes,
            "bk_dynamic.step.verdict": step.verdict,
            "bk_dynamic.step.reason.code": step.reason.code,
            "bk_dynamic.step.reason.text": step.reason.text,
            "bk_dynamic.step.hardware": step.machine and step.machine.name,
            "bk_dynamic.step.shards": step.jobs,
            "bk_dynamic.step.not_reused": step.reason.not_reused,
            **{f"bk_dynamic.step.reused.{name}": value for name, value in reused.items()},
            **{f"bk_dynamic.step.deferred.{name}": value for name, value in deferral.items()},
        }
        yield child(select, f"step {step.key}", step.key, select.end, select.end, attributes)


def reuse_attributes(plan: Plan) -> dict[str, float]:
    return {
        "bk_dynamic.reuse.steps": len(plan.reused),
        "bk_dynamic.reuse.minutes_saved": plan.minutes_saved,
        "bk_dynamic.defer.steps": len(plan.deferred),
        "bk_dynamic.defer.device_minutes": plan.device_minutes_deferred,
    }
