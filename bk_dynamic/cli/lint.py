import sys

import click

from bk_dynamic.checks.lint import lint as run_lint
from bk_dynamic.checks.survey import Survey
from bk_dynamic.cli.options import in_workspace, output_format, use_colour
from bk_dynamic.gather.local_changes import project_and_changes
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import MistakesError
from bk_dynamic.model.text import count
from bk_dynamic.render.data import to_json
from bk_dynamic.render.terminal import Page


@click.command()
@click.option(
    "--diff", "spec", is_flag=False, flag_value="", metavar="[RANGE]", help="Also check changelogs against a base."
)
@click.option("--strict", is_flag=True, help="Exit 1 for warnings too.")
@output_format("text", "json")
@in_workspace
def lint(workspace: Workspace, spec: str | None, strict: bool, form: str) -> None:
    """Check every lane, triggered or not."""
    try:
        project, changes = project_and_changes(workspace, spec)
        findings = run_lint(Survey(project), changes)
    except MistakesError as error:
        findings = error.findings
    errors = sum(finding.severity == "error" for finding in findings)
    if form == "json":
        print(to_json({"findings": [finding.as_data() for finding in findings]}))
    else:
        page = Page(use_colour())
        for finding in findings:
            page.line(str(finding), "red" if finding.severity == "error" else None)
        page.heading(f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}")
        print(page)
    sys.exit(1 if errors or (strict and findings) else 0)
