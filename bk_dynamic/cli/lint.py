import os
import sys

import click

from bk_dynamic.checks.lint_output import lint_data, lint_text
from bk_dynamic.checks.running import LintRequest, accept_warnings, run_lint
from bk_dynamic.cli.options import in_workspace, output_format, use_colour
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.render.data import to_json


@click.command()
@click.option(
    "--diff",
    "spec",
    is_flag=False,
    flag_value="",
    metavar="[RANGE]",
    help="Only the warnings that a change adds; also checks changelogs.",
)
@click.option("--fix", is_flag=True, help="Add missing paths, remove dead ones, and say what that costs.")
@click.option("--draft", is_flag=True, help="With --fix: also give paths to the steps that have none.")
@click.option("--strict", is_flag=True, help="Exit 1 for warnings too.")
@click.option("--all", "everything", is_flag=True, help="List every warning, those in the baseline too.")
@click.option("--baseline", metavar="FILE", help="Accepted warnings.  [default: lint.baseline in the config]")
@click.option("--write-baseline", "accept", is_flag=True, help="Accept today's warnings.")
@click.option("--store", metavar="URL_OR_FOLDER", help="Also name the paths that tests are recorded to use.")
@click.option("--pipeline", metavar="ORG/SLUG", help="Whose part of the store to read.")
@output_format("text", "json")
@in_workspace
def lint(
    workspace: Workspace,
    spec: str | None,
    fix: bool,
    draft: bool,
    strict: bool,
    everything: bool,
    baseline: str | None,
    accept: bool,
    store: str | None,
    pipeline: str | None,
    form: str,
) -> None:
    """Check every lane, triggered or not."""
    if draft and not fix:
        raise click.UsageError("--draft edits the step files, so give --fix too")
    if accept:
        if fix or spec is not None:
            raise click.UsageError("--write-baseline takes the whole project as it is, without --diff or --fix")
        print(accept_warnings(workspace, baseline))
        return
    report, fixed = run_lint(workspace, LintRequest(spec, baseline, everything, fix, draft))
    if store and not report.errors:
        from bk_dynamic.checks.recorded_paths import recorded_paths
        from bk_dynamic.cli.pipeline_options import with_pipeline

        report = recorded_paths(report, workspace, store, with_pipeline(os.environ, pipeline))
    print(to_json(lint_data(report, fixed)) if form == "json" else lint_text(report, fixed, everything, use_colour()))
    sys.exit(1 if report.errors or (strict and report.findings) or (fixed and fixed.left) else 0)
