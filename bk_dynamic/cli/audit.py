import os
import sys
from collections.abc import Sequence

import click

from bk_dynamic.checks.audit.report import audit as run_audit
from bk_dynamic.checks.audit.stored import read_inventory, write_baseline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.cli.options import in_workspace, output_format, use_colour, with_progress
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.gather.local_changes import project_and_changes
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs.checks import base_survey, baseline_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.text import count
from bk_dynamic.plan.commands import audit_settings
from bk_dynamic.render.audit import audit_data, audit_text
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
    (project, changes), notes = project_and_changes(workspace, spec), Findings()
    inventory = {
        file: tests
        for name in inventories
        for file, tests in read_inventory(read_file(workspace.given(name)), name, project, notes).items()
    }
    given = workspace.given(baseline) if baseline else None
    report = run_audit(
        Survey(project, inventory),
        base_survey(project, changes) if changes else None,
        set() if accept else baseline_of(project, given),
        (changes and changes.files) or (),
        [_from_root(path, workspace) for path in paths],
        lambda files: with_progress(files, "Reading tests"),
    )
    report.findings.extend(notes)
    if accept:
        orphans = [test.id for test in report.tests if test.outcome.unclaimed]
        path = given or workspace.root / audit_settings(project, notes).baseline
        write_file(path, write_baseline(orphans))
        print(f"Wrote {count(len(orphans), 'orphan')} to {path}")
    else:
        for line in (
            json_lines(audit_data(report)) if form == "json" else [audit_text(report, bool(paths), use_colour())]
        ):
            sys.stdout.write(line + "\n")
        sys.exit(int(report.failed))


def _from_root(written: str, workspace: Workspace) -> str:
    path, separator, names = written.partition("::")
    found = (
        os.path.relpath(workspace.given(path), workspace.root)
        if os.path.exists(workspace.given(path))
        else os.path.normpath(path)
    )
    return ("" if found == "." else found) + separator + names
