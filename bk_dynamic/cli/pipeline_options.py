"""The option that names a pipeline, for commands that call the REST API."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from bk_dynamic.external.rest import Rest


def in_pipeline(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--pipeline", metavar="ORG/SLUG", help="[default: the pipeline of the current build]")
    @wraps(command)
    def run(pipeline: str | None, **options: Any) -> None:
        env = dict(os.environ)
        if pipeline:
            if pipeline.count("/") != 1:
                raise click.BadParameter("expected ORG/SLUG, as in the pipeline's URL", param_hint="--pipeline")
            env["BUILDKITE_ORGANIZATION_SLUG"], env["BUILDKITE_PIPELINE_SLUG"] = pipeline.split("/")
        command(rest=Rest(env, 120), **options)

    return run
