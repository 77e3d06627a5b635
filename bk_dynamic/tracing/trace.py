"""Records the spans of one run, and sends them when it ends."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bk_dynamic.external import log
from bk_dynamic.model.build import Build
from bk_dynamic.tracing import otlp
from bk_dynamic.tracing.plan_spans import (
    build_attributes,
    child,
    derived_id,
    read_traceparent,
    run_span_id,
    trace_of_build,
)
from bk_dynamic.tracing.span import Span

_SECONDS = 2.5  # With the time to stop, under the three seconds that a dead collector may cost.


class Trace:
    def __init__(self, name: str, build: Build, parent: str | None) -> None:
        self._build = build
        self.enabled = otlp.exporter_name(build.env) is not None
        above = read_traceparent(parent)
        self.inherited = above is not None
        trace = above.trace if above else trace_of_build(build.get("BUILD_ID") or str(time.time()))
        own = derived_id(trace, name, build.get("JOB_ID") or time.time())
        self.root = Span(name, trace, own, above.id if above else None, time.time(), attributes=build_attributes(build))
        self.root.sampled = above.sampled if above else True
        self.spans = [self.root]
        self._open: list[Span] = []
        if self.enabled or above:
            log.bound["trace_id"] = f"{trace:032x}"

    @contextmanager
    def span(self, name: str, **attributes: Any) -> Iterator[Span]:
        span = child(
            self.root, name, len(self.spans), time.time(), 0.0, {f"bk_dynamic.{k}": v for k, v in attributes.items()}
        )
        self.spans.append(span)
        with _timed(span):
            yield span

    @contextmanager
    def running(self) -> Iterator["Trace"]:
        try:
            with _timed(self.root):
                yield self
        finally:
            for span in self._open:
                span.end = self.root.end
            self.root.attributes["cicd.pipeline.task.run.result"] = "failure" if self.root.error else "success"
            if self.enabled and (fault := otlp.export(self.spans, self._build.env, _SECONDS)):
                log.warning("spans were not exported", cause=fault)

    def put_under_its_job(self, build_spans: Sequence[Span] = ()) -> None:
        """`build_spans` hold the span of this job's run, and end when this run does. Else another job sends that."""
        root = self.root
        root.parent = run_span_id(root.trace, self._build.get("BUILD_ID"), self._build.get("JOB_ID"))
        self._open = [span for span in build_spans if span.end >= build_spans[0].end]
        self.spans[:0] = build_spans or [Span("run", root.trace, root.parent, None, root.start, sent_later=True)]

    def for_steps(self) -> dict[str, str]:
        """An agent that traces sets TRACEPARENT for each job itself, so then ours goes by another name alone."""
        if not self.enabled:
            return {}
        names = ("BK_DYNAMIC_TRACEPARENT",) if self.inherited else ("BK_DYNAMIC_TRACEPARENT", "TRACEPARENT")
        return dict.fromkeys(names, self.root.traceparent)


@contextmanager
def _timed(span: Span) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        span.error = str(error)[:1000] or type(error).__name__
        raise
    finally:
        span.end = time.time()
