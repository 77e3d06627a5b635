import os

import click

from bk_dynamic.cli.options import in_workspace, output_format
from bk_dynamic.cli.pipeline_options import with_pipeline
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.text import count
from bk_dynamic.render.data import to_json
from bk_dynamic.render.terminal import printable
from bk_dynamic.reuse.shadow.in_store import shadow_reports
from bk_dynamic.reuse.shadow.output import shadow_data, shadow_lines
from bk_dynamic.store.layout import located
from bk_dynamic.store.store import COMMAND_SECONDS, Store


@click.group()
def reuse() -> None:
    """See what reuse would have done."""


@reuse.command()
@click.option("--store", metavar="URL_OR_FOLDER", help="[default: BK_DYNAMIC_STORE, or `store` in the config]")
@click.option("--pipeline", metavar="ORG/SLUG", help="[default: the pipeline of the current build]")
@click.option("--builds", type=click.IntRange(1, 1000), default=500, show_default=True, help="How many of the newest.")
@output_format("text", "json")
@in_workspace
def report(workspace: Workspace, store: str | None, pipeline: str | None, builds: int, form: str) -> None:
    """Sum up the builds that ran with `shadow: true`."""
    root = workspace.start if store else workspace.root
    store = store or os.environ.get("BK_DYNAMIC_STORE") or load_project(workspace.tree, workspace.config).config.store
    if not store:
        raise UserError("there is no store; name one with --store")
    reports, unread = shadow_reports(
        Store(store, root, os.environ, COMMAND_SECONDS), located(Build({}), with_pipeline(os.environ, pipeline)), builds
    )
    if unread:
        click.echo(f"bk-dynamic: {count(unread, 'report')} could not be read", err=True)
    if form == "json":
        print(to_json(shadow_data(reports)))
    else:
        none = ["No build of this pipeline has run in shadow; set `reuse: {by: tests, shadow: true}`."]
        print(*map(printable, shadow_lines(reports) if reports else none), sep="\n")
