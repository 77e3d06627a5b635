import os

import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.cli.pipeline_options import in_pipeline
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model import meta_data
from bk_dynamic.model.documents import dig
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.text import count
from bk_dynamic.tracing import otlp
from bk_dynamic.tracing.build_spans import finished_build_spans
from bk_dynamic.tracing.plan_spans import read_traceparent


@click.command()
@click.argument("number", type=click.IntRange(1))
@in_pipeline
@in_workspace
def trace(workspace: Workspace, rest: Rest, number: int) -> None:
    """Export a finished build as spans. They show each job's wait, run, retries and result."""
    if otlp.exporter_name(os.environ) is None:
        raise UserError("no exporter is set; set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's URL")
    build = rest.build(number)
    if not build.get("finished_at") and build.get("state") != "blocked" and not build.get("blocked"):
        raise UserError(f"build {number} is still {build.get('state')}; export it once it has finished")
    spans = finished_build_spans(build, read_traceparent(str(dig(build.get("meta_data"), meta_data.TRACEPARENT))))
    if fault := otlp.export(spans, os.environ, 2.5 + len(spans) / 1000):
        raise UserError(f"the spans were not exported: {fault}")
    print(f"Exported {count(len(spans), 'span')} of build {number} to the trace {spans[0].trace:032x}")
