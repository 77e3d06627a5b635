"""The option that names a pipeline, for commands that call the REST API."""

import os
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import click

from bk_dynamic.external.rest import Rest


def in_pipeline(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--pipeline", metavar="ORG/SLUG", help="The pipeline.  [default: the current build's]")
    @wraps(command)
    def run(pipeline: str | None, **options: Any) -> None:
        command(rest=Rest(with_pipeline(os.environ, pipeline), 120), **options)

    return run


def with_pipeline(env: Mapping[str, str], pipeline: str | None) -> dict[str, str]:
    if not pipeline:
        return dict(env)
    if pipeline.count("/") != 1:
        raise click.BadParameter("expected ORG/SLUG, as in the pipeline's URL", param_hint="--pipeline")
    organization, slug = pipeline.split("/")
    return {**env, "BUILDKITE_ORGANIZATION_SLUG": organization, "BUILDKITE_PIPELINE_SLUG": slug}
