"""Decodes what a collector received."""

from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def received(bodies):
    spans = {}
    for request in map(ExportTraceServiceRequest.FromString, bodies):
        for span in (
            span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans
        ):
            assert span.span_id.hex() not in spans
            spans[span.span_id.hex()] = SimpleNamespace(
                name=span.name,
                id=span.span_id.hex(),
                trace=span.trace_id.hex(),
                parent_id=span.parent_span_id.hex(),
                start=span.start_time_unix_nano / 1e9,
                end=span.end_time_unix_nano / 1e9,
                failed=span.status.code == 2,
                attributes={pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes},
            )
    for span in spans.values():
        span.parent = spans.get(span.parent_id)
    return list(spans.values())
