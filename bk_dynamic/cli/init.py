import os
from pathlib import Path, PurePosixPath

import click

from bk_dynamic.adopt.adoption import adopt, already_plans
from bk_dynamic.adopt.planning_step import UNKNOWN_PLUGIN
from bk_dynamic.adopt.source import read_source
from bk_dynamic.adopt.starter import EXAMPLE_STEPS, STEPS_FILE
from bk_dynamic.cli.options import in_workspace
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.gather.project import PIPELINE_FILES
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.config import DEFAULT_CONFIG
from bk_dynamic.model.findings import UserError
from bk_dynamic.render.terminal import log_line

# The rest of the places where the agent looks for a pipeline.
_OTHER_FILES = [f"{name}.{end}" for name in ("buildkite", "buildkite/pipeline") for end in ("yml", "yaml", "json")]


@click.command()
@click.argument("file", required=False)
@click.option("--write", is_flag=True, help="Replace FILE with the planning step, and keep it as FILE.orig.")
@click.option("--plugin", default=UNKNOWN_PLUGIN, metavar="OWNER/NAME", help="Where your agents get this plugin.")
@in_workspace
def init(workspace: Workspace, file: str | None, write: bool, plugin: str) -> None:
    """Adopt the plugin: write a config around the steps of FILE, and say what will differ.

    FILE is .buildkite/pipeline.yml by default. Without --write, the new pipeline is printed and nothing is overwritten.
    """
    tree, root = workspace.tree, workspace.root
    found = _from_root(file, workspace) if file else next(filter(tree.has, (*PIPELINE_FILES, *_OTHER_FILES)), None)
    path, steps_file = found or PIPELINE_FILES[0], _steps_file(file, workspace.config)
    copy = f"{path}.orig" if write and found else None
    if existing := [each for each in (workspace.config, steps_file, copy) if each and tree.has(each)]:
        raise UserError(f"{existing[0]} already exists, so nothing was written; move it away to start again")
    original = read_file(root / path) if found else EXAMPLE_STEPS.encode()
    source = read_source(path, original)
    if plans := already_plans(source):  # Its steps would plan again from within their own plan.
        if write:
            raise UserError(f"{path} already runs bk-dynamic, so nothing was written; run init without --write")
        source = read_source(path, EXAMPLE_STEPS.encode())
    adoption = adopt(source, workspace, steps_file, plugin)

    write_file(root / steps_file, adoption.steps)
    write_file(root / workspace.config, adoption.config)
    what = f"a copy of the steps in {path}" if found and not plans else "an example step"
    what += ", with those of monorepo-diff written out" * (adoption.steps != source.text)
    _say(f"Wrote {steps_file} ({what}) and {workspace.config}.")
    for note in adoption.notes:
        _say(f"{note.place}: note: {note.text}")
    unknown_owner = plugin == UNKNOWN_PLUGIN
    if write:
        if copy:
            write_file(root / copy, original)
        write_file(root / path, adoption.pipeline)
        _say(f"Replaced {path}, and kept the old one as {copy}." if copy else f"Wrote {path}.")
        if unknown_owner:
            _say(f"Now put the plugin's owner in place of OWNER in {path}.")
    else:
        _say("Now make this the whole of " + path + ", with the plugin's owner for OWNER" * unknown_owner + ":\n")
        print(adoption.pipeline, end="", flush=True)
    _say("\nThen give each step its source_file_dependencies, and try: bk-dynamic simulate --diff")


def _from_root(file: str, workspace: Workspace) -> str:
    path = Path(os.path.normpath(workspace.given(file)))
    return path.relative_to(workspace.root).as_posix() if path.is_relative_to(workspace.root) else str(path)


def _steps_file(file: str | None, config: str) -> str:
    """A second pipeline, with a config of its own, gets its steps beside that."""
    beside = file and config != DEFAULT_CONFIG and not os.path.isabs(config)
    return str(PurePosixPath(config).with_suffix(".steps.yml")) if beside else STEPS_FILE


def _say(text: str) -> None:
    click.echo("\n".join(map(log_line, text.split("\n"))), err=True)
