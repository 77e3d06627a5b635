"""Exports finished spans through the OpenTelemetry SDK, which is imported only here and only when asked for."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from bk_dynamic import __version__
from bk_dynamic.external.deadlines import within
from bk_dynamic.model.findings import UserError
from bk_dynamic.tracing.span import Span

_BATCH = 2000  # Well under gRPC's 4 MiB a message.


def exporter_name(env: Mapping[str, str]) -> str | None:
    """otlp or console, or None if tracing is off."""
    if env.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    named = [name.strip() for name in env.get("OTEL_TRACES_EXPORTER", "").split(",") if name.strip()]
    if named:
        return next((name for name in ("otlp", "console") if name in named), None)
    return "otlp" if _setting(env, "ENDPOINT") else None


def export(spans: Sequence[Span], env: Mapping[str, str], seconds: float) -> str | None:
    """Why it failed, or None. It never raises, and takes no longer than `seconds`, imports included."""
    try:
        # Under the hook, looking for a package installs it. That has a deadline of its own.
        for package in ("opentelemetry", "grpc") if _protocol(env) == "grpc" else ("opentelemetry",):
            find_spec(package)
        return within(seconds, lambda: _export(spans, env, seconds))
    except TimeoutError:
        return f"the collector gave no answer in {seconds:g} s"
    except UserError as error:
        return str(error)
    except ImportError as error:
        return f"{error.name} is not installed; OTLP over gRPC needs bk-dynamic[grpc]"
    except Exception as error:
        return f"the exporter failed ({type(error).__name__})"


def _setting(env: Mapping[str, str], name: str) -> str:
    return env.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or env.get(f"OTEL_EXPORTER_OTLP_{name}") or ""


def _protocol(env: Mapping[str, str]) -> str:
    """console, grpc or http. The agent's default is gRPC, so its endpoint often has no protocol, only a port."""
    if exporter_name(env) == "console":
        return "console"
    named = _setting(env, "PROTOCOL")
    is_grpc = named == "grpc" if named else _setting(env, "ENDPOINT").rstrip("/").endswith(":4317")
    return "grpc" if is_grpc else "http"


def _exporter(env: Mapping[str, str], seconds: float) -> Any:
    if exporter_name(env) == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(out=sys.stderr)
    module = import_module(f"opentelemetry.exporter.otlp.proto.{_protocol(env)}.trace_exporter")
    return module.OTLPSpanExporter(timeout=seconds)


def _export(spans: Sequence[Span], env: Mapping[str, str], seconds: float) -> str | None:
    import logging

    from opentelemetry.sdk.trace.export import SpanExportResult

    logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # The caller logs one line instead.
    exporter, finished = _exporter(env, seconds), _through_sdk(spans, env)
    for start in range(0, len(finished), _BATCH):
        if exporter.export(finished[start : start + _BATCH]) is not SpanExportResult.SUCCESS:
            return "the collector could not be reached, or refused the spans"
    return None


def _through_sdk(spans: Sequence[Span], env: Mapping[str, str]) -> Sequence[Any]:
    """Replays them with their own ids and times, so that the SDK's sampler, limits and resource apply."""
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.sdk.trace.id_generator import IdGenerator

    class Ours(IdGenerator):
        def generate_span_id(self) -> int:
            return span.id

        def generate_trace_id(self) -> int:
            return span.trace

    named = env.get("OTEL_SERVICE_NAME") or "service.name=" in env.get("OTEL_RESOURCE_ATTRIBUTES", "")
    resource = Resource.create({} if named else {"service.name": "bk-dynamic", "service.version": __version__})
    provider, finished = (
        TracerProvider(resource=resource, id_generator=Ours(), shutdown_on_exit=False),
        InMemorySpanExporter(),
    )
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer, dropped = provider.get_tracer("bk-dynamic", __version__), set()
    for span in spans:
        flags = trace.TraceFlags(int(span.sampled and span.parent not in dropped))
        parent = trace.NonRecordingSpan(trace.SpanContext(span.trace, span.parent or 0, True, flags))
        context = trace.set_span_in_context(parent, Context()) if span.parent else Context()
        made = tracer.start_span(span.name, context, attributes=span.attributes, start_time=int(span.start * 1e9))
        if not made.is_recording():
            dropped.add(span.id)
        if span.error:
            made.set_status(trace.StatusCode.ERROR, span.error)
        if not span.sent_later:
            made.end(int(max(span.end, span.start) * 1e9))
    return finished.get_finished_spans()
