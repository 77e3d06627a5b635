"""What `init` does: which files it reads and writes, and what it then tells the user."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bk_dynamic.adopt import vendoring
from bk_dynamic.adopt.adoption import adopt, already_plans
from bk_dynamic.adopt.own_files import OwnFiles
from bk_dynamic.adopt.planning_step import UNKNOWN_PLUGIN
from bk_dynamic.adopt.source import Source, read_source
from bk_dynamic.adopt.starter import EXAMPLE_STEPS, STEPS_FILE
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.gather.project import PIPELINE_FILES
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.config import DEFAULT_CONFIG
from bk_dynamic.model.findings import UserError

# The rest of the places where the agent looks for a pipeline.
_OTHER_FILES = [f"{name}.{end}" for name in ("buildkite", "buildkite/pipeline") for end in ("yml", "yaml", "json")]
VENDORED_PLUGIN = f"./{vendoring.FOLDER}"


@dataclass(frozen=True)
class InitRequest:
    file: str | None
    write: bool
    plugin: str  # VENDORED_PLUGIN, if `vendor` is set.
    vendor: bool


@dataclass(frozen=True)
class InitReport:
    said: Sequence[str]
    pipeline: str = ""  # If the user is to put it in place.


class _InTheWayError(UserError):
    """A file that init would write holds something of the user's."""


def run_init(workspace: Workspace, request: InitRequest) -> InitReport:
    """Adopt a pipeline. In a project that has moved on from init's files, `vendor` only renews the plugin's copy."""
    if not request.vendor:
        return _adopt(workspace, request)
    vendoring.check_replaceable(workspace.root)
    try:
        report = _adopt(workspace, request)
    except _InTheWayError:
        if not workspace.tree.has(workspace.config):
            raise
        report = InitReport([f"No other file was changed. The planning step must name the plugin {VENDORED_PLUGIN}."])
    vendoring.vendor(workspace.root)
    return InitReport([f"Copied the plugin to {vendoring.FOLDER}; commit that too.", *report.said], report.pipeline)


def _adopt(workspace: Workspace, request: InitRequest) -> InitReport:
    path, steps_file = _pipeline_file(workspace, request.file), _steps_file(request.file, workspace.config)
    own, copy = OwnFiles(workspace.tree, workspace.config, path), f"{path}.orig"
    source = _original(workspace, request, path, steps_file)
    steps = source or read_source(path, EXAMPLE_STEPS.encode())
    adoption = adopt(steps, path, workspace, steps_file, request.plugin)

    files = {steps_file: adoption.steps.encode(), workspace.config: adoption.config.encode()}
    keeps_a_copy = request.write and source is not None and source.path == path
    if keeps_a_copy:
        files[copy] = read_file(workspace.root / path)
    if request.write:
        files[path] = adoption.pipeline.encode()
    for name, content in files.items():
        if not (own.may_write(name, content) or (name == path and keeps_a_copy)):
            why = "already exists, and is not as init left it"
            raise _InTheWayError(f"{name} {why}, so nothing was written; move it away to start again")
    for name, content in own.stamped(files, [path, copy]).items():
        write_file(workspace.root / name, content)

    what = f"a copy of the steps in {source.path}" if source else "an example step"
    if source and adoption.steps != source.text:
        what += ", with those of monorepo-diff written out"
    said = [f"Wrote {steps_file} ({what}) and {workspace.config}."]
    said += [f"{note.place}: note: {note.text}" for note in adoption.notes]
    if request.write:
        said.append(f"Replaced {path}, and kept the old one as {copy}." if keeps_a_copy else f"Wrote {path}.")
    if keeps_a_copy and adoption.notes:
        said.append(f"The notes' lines are now those of {copy}. To start again, edit that and run init again.")
    if request.plugin == UNKNOWN_PLUGIN:
        said.append(f"For OWNER in {path}, put whoever hosts the plugin; or add --vendor, to copy it here.")
    if request.write:
        return InitReport(said)
    return InitReport([*said, f"Now make this the whole of {path}:\n"], adoption.pipeline)


def _original(workspace: Workspace, request: InitRequest, path: str, steps_file: str) -> Source | None:
    """Read the pipeline as it was before any `init --write`. None if there are no steps to adopt."""
    if not (request.file or workspace.tree.has(path)):
        return None
    source = read_source(path, read_file(workspace.root / path))
    if not already_plans(source):
        return source
    # Its steps would plan again from within their own plan.
    if workspace.tree.has(copy := f"{path}.orig") and workspace.tree.has(workspace.config):
        return read_source(copy, read_file(workspace.root / copy))
    if workspace.tree.read(steps_file) not in (None, EXAMPLE_STEPS.encode()):
        raise _InTheWayError(f"{path} already runs bk-dynamic, and {steps_file} holds its steps; nothing was written")
    if request.write and not workspace.tree.has(workspace.config):
        raise UserError(f"{path} already runs bk-dynamic, so nothing was written; run init without --write")
    return None


def _pipeline_file(workspace: Workspace, given: str | None) -> str:
    if not given:
        return next(filter(workspace.tree.has, (*PIPELINE_FILES, *_OTHER_FILES)), PIPELINE_FILES[0])
    path = Path(os.path.normpath(workspace.given(given)))
    return path.relative_to(workspace.root).as_posix() if path.is_relative_to(workspace.root) else str(path)


def _steps_file(pipeline: str | None, config: str) -> str:
    """Name the step file. A second pipeline, with a config of its own, gets its steps beside that."""
    beside = pipeline and config != DEFAULT_CONFIG and not os.path.isabs(config)
    return str(PurePosixPath(config).with_suffix(".steps.yml")) if beside else STEPS_FILE
