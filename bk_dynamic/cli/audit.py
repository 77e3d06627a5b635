import os
import sys
from collections.abc import Iterable, Sequence

import click

from bk_dynamic.checks.audit.output import audit_data, audit_text
from bk_dynamic.checks.running import AuditRequest, accept_orphans, run_audit
from bk_dynamic.cli.options import in_workspace, output_format, use_colour, with_progress
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.render.data import json_lines


@click.command()
@click.argument("paths", nargs=-1)
@click.option(
    "--diff", "spec", is_flag=False, flag_value="", metavar="[RANGE]", help="Report what a change does to tests."
)
@click.option(
    "--inventory", "inventories", multiple=True, metavar="FILE", help="Tests and marks from a real collection."
)
@click.option("--baseline", metavar="FILE", help="Accepted orphans.  [default: audit.baseline in the config]")
@click.option("--write-baseline", "accept", is_flag=True, help="Accept today's orphans.")
@output_format("text", "json")
@in_workspace
def audit(
    workspace: Workspace,
    paths: Sequence[str],
    spec: str | None,
    inventories: Sequence[str],
    baseline: str | None,
    accept: bool,
    form: str,
) -> None:
    """Find tests that no step runs. With PATHS, say where those tests run."""
    if accept and (paths or spec is not None):
        raise click.UsageError("--write-baseline takes the whole project, without paths or --diff")
    request = AuditRequest(spec, baseline, [_from_root(path, workspace) for path in paths], inventories)
    if accept:
        print(accept_orphans(workspace, request, _progress))
        return
    report = run_audit(workspace, request, _progress)
    for line in json_lines(audit_data(report)) if form == "json" else [audit_text(report, bool(paths), use_colour())]:
        sys.stdout.write(line + "\n")
    sys.exit(int(report.failed))


def _progress(files: Sequence[str]) -> Iterable[str]:
    return with_progress(files, "Reading tests")


def _from_root(written: str, workspace: Workspace) -> str:
    path, separator, names = written.partition("::")
    found = (
        os.path.relpath(workspace.given(path), workspace.root)
        if os.path.exists(workspace.given(path))
        else os.path.normpath(path)
    )
    return ("" if found == "." else found) + separator + names
