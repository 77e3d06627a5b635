import os
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import click

from bk_dynamic.cli.options import in_workspace, output_format, use_colour
from bk_dynamic.cli.pipeline_options import in_pipeline
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import UserError, suggest
from bk_dynamic.model.text import count
from bk_dynamic.model.timings import StepTimings, Timings, typical
from bk_dynamic.render.data import to_json
from bk_dynamic.render.terminal import Page, printable
from bk_dynamic.shards.timings.file import FORMAT, combined, write_timings
from bk_dynamic.shards.timings.formats import read_timings
from bk_dynamic.shards.timings.sources import published_timings

_DEFAULT_FILE = ".buildkite/timings.json"
_output = click.option(
    "-o", "--output", metavar="FILE", help=f"The timings file.  [default: sharding.timings, else {_DEFAULT_FILE}]"
)


@click.group()
def timings() -> None:
    """Import, pull and show test timings."""


@timings.command("import")
@click.argument("files", nargs=-1, required=True)
@click.option("--step", metavar="KEY@HARDWARE", help="Keep the times for this step or mirror alone.")
@_output
@in_workspace
def import_files(workspace: Workspace, files: Sequence[str], step: str | None, output: str | None) -> None:
    """Add pytest-split's .test_durations or JUnit XML to the timings file."""
    new = read_timing_files(workspace, files)
    _add(workspace, Timings(new.steps | {step: StepTimings(new.tests)}) if step else new, output)


@timings.command()
@click.option("--branch", metavar="NAME", help="Whose builds to read.  [default: the default branch]")
@_output
@in_pipeline
@in_workspace
def pull(workspace: Workspace, rest: Rest, branch: str | None, output: str | None) -> None:
    """Add the timings that the last build published to the timings file."""
    branch = branch or simulated_build(workspace.git, Scenario()).default_branch
    published = published_timings(rest, None, branch)
    if published is None:
        raise UserError(f"no recent build of {branch} has published timings; one with `automatic_shard` steps will")
    _warn(published)
    _add(workspace, published, output)


@timings.command()
@click.argument("files", nargs=-1)
@click.option("--step", metavar="KEY", help="Only the times that this step recorded.")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, help="How many tests.")
@output_format("text", "json")
@in_workspace
def show(workspace: Workspace, files: Sequence[str], step: str | None, top: int, form: str) -> None:
    """List the slowest tests."""
    seconds = seconds_by_test(read_timing_files(workspace, files or list(map(str, _configured(workspace)))), step)
    slowest = sorted(seconds.items(), key=lambda pair: (-pair[1], pair[0]))[:top]
    if form == "json":
        print(to_json({"tests": [{"id": test, "seconds": each} for test, each in slowest]}))
        return
    page = Page(use_colour())
    page.heading(f"{count(len(seconds), 'test')}, {sum(seconds.values()) / 60:,.1f} min in all")
    page.table([("seconds", "test"), *((f"{each:,.1f}", test) for test, each in slowest)], [0])
    print(page)


def read_timing_files(workspace: Workspace, files: Sequence[str]) -> Timings:
    read = reduce(combined, (read_timings(read_file(workspace.given(name)), name) for name in files), Timings())
    _warn(read)
    return read


def _warn(timings: Timings) -> None:
    for warning in timings.warnings:
        click.echo(printable(str(warning)), err=True)


def seconds_by_test(known: Timings, step: str | None) -> dict[str, float]:
    """Return each test's typical time. One that several steps ran counts with its longest."""
    chosen = [each.tests for key, each in known.steps.items() if step in (None, key, key.partition("@")[0])]
    if step and not chosen:
        raise UserError(f'the timings have no step "{step}"{suggest(step, known.steps)}')
    seconds: dict[str, float] = {}
    for tests in chosen if step else [known.tests, *chosen]:
        seconds |= {test: max(typical(samples), seconds.get(test, 0.0)) for test, samples in tests.items()}
    return seconds


def _configured(workspace: Workspace) -> list[Path]:
    named = (
        load_project(workspace.tree, workspace.config).config.sharding.timings
        if workspace.tree.has(workspace.config)
        else []
    )
    return [workspace.root / name for name in named or [_DEFAULT_FILE]]


def _add(workspace: Workspace, new: Timings, output: str | None) -> None:
    path = workspace.start / output if output else _configured(workspace)[0]
    old = read_file(path) if path.exists() else None
    if old is not None and FORMAT.encode() not in old.replace(b"\0", b""):
        raise UserError(
            f"{path} is not a bk-dynamic timings file, and would be overwritten; name another with --output"
        )
    earlier = read_timings(old, str(path)) if old else Timings()
    _warn(earlier)
    merged = combined(earlier, new)
    write_file(path, write_timings(merged))
    tests = count(len(seconds_by_test(merged, None)), "test")
    print(f"Wrote the times of {tests} to {output or os.path.relpath(path, workspace.start)}")
    if not output and not (
        workspace.tree.has(workspace.config) and load_project(workspace.tree, workspace.config).config.sharding.timings
    ):
        print(f"To use them, commit the file and add this to the config:\n  sharding: {{timings: {_DEFAULT_FILE}}}")
