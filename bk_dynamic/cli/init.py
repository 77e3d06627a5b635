import re

import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.external.files import write_file
from bk_dynamic.gather.project import PIPELINE_FILES
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model import limits
from bk_dynamic.model.config import DEFAULT_CONFIG
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.render.starter import EXAMPLE_STEPS, STEPS_FILE, starter_config, starter_pipeline
from bk_dynamic.syntax.text import decode
from bk_dynamic.syntax.yaml_reader import read_documents


@click.command()
@in_workspace
def init(workspace: Workspace) -> None:
    """Adopt the plugin: write a config around the existing steps. Overwrites nothing."""
    tree = workspace.tree
    if existing := [path for path in (workspace.config, STEPS_FILE) if tree.has(path)]:
        raise UserError(f"{existing[0]} already exists, so nothing was written; move it away to start again")
    pipeline = next(filter(tree.has, (*PIPELINE_FILES, "buildkite.yml", "buildkite.yaml")), None)
    steps = _existing_steps(pipeline, tree.read(pipeline) or b"") if pipeline else None
    write_file(workspace.root / STEPS_FILE, steps or EXAMPLE_STEPS)
    write_file(workspace.root / workspace.config, starter_config())
    what = f"a copy of the steps in {pipeline}" if steps else "an example step"
    click.echo(f"Wrote {STEPS_FILE} ({what}) and {workspace.config}.", err=True)
    click.echo(
        f"Now make this the whole of {pipeline or PIPELINE_FILES[0]}, with the plugin's owner for OWNER:\n", err=True
    )
    print(starter_pipeline(None if workspace.config == DEFAULT_CONFIG else workspace.config), end="", flush=True)
    click.echo("\nThen give each step its source_file_dependencies, and try: bk-dynamic simulate --diff", err=True)


def _existing_steps(path: str, data: bytes) -> str | None:
    findings = Findings()
    documents = read_documents(data, path, findings)
    findings.raise_errors()
    text = decode(data, path, limits.FILE_BYTES)
    # A pipeline that already plans would plan again from within its own plan.
    return text if documents and not re.search(r"bk-dynamic(-buildkite-plugin)?(\.git)?#", text) else None
