"""Records the spans of one run, and sends them when it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bk_dynamic.external import log, otlp
from bk_dynamic.model.build import Build
from bk_dynamic.model.spans import Span
from bk_dynamic.render.spans import build_attributes, child, derived_id, read_traceparent, trace_of_build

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
            self.root.attributes["cicd.pipeline.task.run.result"] = "failure" if self.root.error else "success"
            if self.enabled and (fault := otlp.export(self.spans, self._build.env, _SECONDS)):
                log.warning("spans were not exported", cause=fault)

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
