import os
from collections.abc import Sequence

import click

from bk_dynamic.cli.options import in_workspace, use_colour
from bk_dynamic.gather.plugin_options import plugin_options
from bk_dynamic.gather.workspace import Workspace, find_workspace
from bk_dynamic.jobs.planning import plan_build
from bk_dynamic.model.inputs import Request, only_keys


@click.command()
@click.option("--lane", "lanes", multiple=True, metavar="NAME", help="Run these lanes alone, whatever their rules.")
@click.option("--only", multiple=True, metavar="KEYS", help="Run just these steps and what they need.")
@click.option("--dry-run", is_flag=True, help="Print the steps instead of uploading them.")
@click.option("--checks", type=click.Choice(["off", "annotate", "gate"]), help="Also run lint and audit.")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="The format of the log on stderr.")
@in_workspace
def upload(
    workspace: Workspace,
    lanes: Sequence[str],
    only: Sequence[str],
    dry_run: bool,
    checks: str | None,
    log_format: str | None,
) -> None:
    """Plan this build and upload its steps. The plugin's hook runs this."""
    os.environ.update({"BK_DYNAMIC_LOG_FORMAT": log_format} if log_format else {})
    options = plugin_options(os.environ)
    if options.config and not workspace.config_given:
        workspace = find_workspace(workspace.start, options.config)
    if options.closing:
        from bk_dynamic.jobs.closing import close

        close(workspace, os.environ)
        return
    flags = {"lanes": list(lanes), "dry_run": dry_run, "checks": checks}
    options = options.model_copy(update={name: value for name, value in flags.items() if value})
    request = Request(options.lanes, only_keys(only or [os.environ.get("BK_DYNAMIC_ONLY", "")]))
    plan_build(workspace, os.environ, request, options, use_colour())
