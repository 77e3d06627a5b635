"""The options that name a store and a pipeline in it, for the commands that report on one."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.cli.pipeline_options import with_pipeline
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.store.layout import located
from bk_dynamic.store.store import COMMAND_SECONDS, Store


@dataclass(frozen=True)
class NamedStore:
    workspace: Workspace
    store_option: str | None
    pipeline_option: str | None

    def open(self) -> Store:
        """Open the store that --store names, or else the variable or the config."""
        workspace, location = self.workspace, self.store_option or os.environ.get("BK_DYNAMIC_STORE")
        if not location and (workspace.config_given or workspace.tree.has(workspace.config)):
            location = load_project(workspace.tree, workspace.config).config.store
        if not location:
            raise UserError("there is no store; name one with --store")
        return Store(location, workspace.start if self.store_option else workspace.root, os.environ, COMMAND_SECONDS)

    def pipeline(self) -> Build:
        return located(Build({}), with_pipeline(os.environ, self.pipeline_option))


def in_store(command: Callable[..., None]) -> Callable[..., None]:
    """Add --store, --pipeline, -C and --config, and hand the command a `named`."""

    @click.option("--store", metavar="URL_OR_FOLDER", help="The store.  [default: BK_DYNAMIC_STORE, or the config's]")
    @click.option("--pipeline", metavar="ORG/SLUG", help="The pipeline.  [default: the current build's]")
    @in_workspace
    @wraps(command)
    def run(workspace: Workspace, store: str | None, pipeline: str | None, **options: Any) -> None:
        command(named=NamedStore(workspace, store, pipeline), **options)

    return run
