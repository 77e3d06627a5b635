import shlex

import click

from bk_dynamic.adopt.planning_step import UNKNOWN_PLUGIN
from bk_dynamic.adopt.running import VENDORED_PLUGIN, InitRequest, run_init
from bk_dynamic.cli.options import in_workspace
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.render.terminal import log_line


@click.command()
@click.argument("file", required=False)
@click.option("--write", is_flag=True, help="Replace FILE with the planning step, and keep it as FILE.orig.")
@click.option("--plugin", metavar="OWNER/NAME[#REF]", help="Where your agents get this plugin. A git URL works too.")
@click.option("--vendor", is_flag=True, help="Copy the plugin into this repository, or upgrade that copy.")
@in_workspace
def init(workspace: Workspace, file: str | None, write: bool, plugin: str | None, vendor: bool) -> None:
    """Adopt the plugin in an existing pipeline.

    It writes a config around the steps of FILE, by default .buildkite/pipeline.yml, and says what will differ. Without
    --write, the new pipeline is printed. Run again, init replaces only those of its own files that nobody has edited.
    """
    if vendor and plugin:
        raise click.UsageError("--vendor has agents load the plugin from this repository, so it takes no --plugin")
    source = VENDORED_PLUGIN if vendor else plugin or UNKNOWN_PLUGIN
    report = run_init(workspace, InitRequest(file, write, source, vendor))
    for text in report.said:
        _say(text)
    print(report.pipeline, end="", flush=True)
    config = f" --config {shlex.quote(workspace.config)}" if workspace.config_given else ""
    _say("\nA step without paths always runs. To draft them, and see what they save:")
    _say(f"  bk-dynamic lint --fix --draft{config}")


def _say(text: str) -> None:
    click.echo("\n".join(map(log_line, text.split("\n"))), err=True)
