"""Options and output that several commands share."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from bk_dynamic.gather.simulated_build import Scenario
from bk_dynamic.gather.workspace import find_workspace

_Command = Callable[..., None]
_Item = TypeVar("_Item")


def in_workspace(command: _Command) -> _Command:
    """Adds -C and --config, and hands the command a `workspace`."""

    @click.option("-C", "folder", type=click.Path(exists=True, file_okay=False), metavar="DIR", help="Start in DIR.")
    @click.option("--config", metavar="FILE", help="The config.  [default: .buildkite/dynamic.yml]")
    @wraps(command)
    def run(folder: str | None, config: str | None, **options: Any) -> None:
        outer = click.get_current_context().find_root().params
        command(
            workspace=find_workspace(Path(folder or outer.get("folder") or "."), config or outer.get("config")),
            **options,
        )

    return run


def in_scenario(command: _Command) -> _Command:
    """Adds the options that describe a build, and hands the command a `scenario` and `lanes`."""

    @click.option(
        "--event",
        type=click.Choice(["pr", "push", "schedule", "queue", "tag"]),
        help="The kind of build.  [default: pr]",
    )
    @click.option("--branch", metavar="NAME", help="The build's branch or tag. Alone, it describes a push.")
    @click.option("--target", metavar="NAME", help="The branch to merge into.  [default: the default branch]")
    @click.option("--label", "labels", multiple=True, metavar="LABEL", help="A label of the pull request.")
    @click.option("--env", multiple=True, metavar="NAME=VALUE", help="A variable of the build.")
    @click.option("--lane", "lanes", multiple=True, metavar="NAME", help="Run these lanes alone, whatever their rules.")
    @wraps(command)
    def run(
        event: str | None,
        branch: str | None,
        target: str | None,
        labels: Sequence[str],
        env: Sequence[str],
        **options: Any,
    ) -> None:
        if wrong := next((pair for pair in env if "=" not in pair.lstrip("=")), None):
            raise click.BadParameter(f'"{wrong}" is not NAME=VALUE', param_hint="--env")
        if labels and event not in (None, "pr"):
            raise click.BadParameter("only a pull request has labels", param_hint="--label")
        command(
            scenario=Scenario(event, branch, labels, dict(pair.partition("=")[::2] for pair in env), target), **options
        )

    return run


def output_format(*formats: str) -> Callable[[_Command], _Command]:
    return click.option("--format", "form", type=click.Choice(formats), default=formats[0], show_default=True)


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def with_progress(items: Sequence[_Item], what: str) -> Iterable[_Item]:
    """A bar on stderr, if that is a terminal."""
    return _with_bar(items, what) if sys.stderr.isatty() else items


def _with_bar(items: Sequence[_Item], what: str) -> Iterator[_Item]:
    with click.progressbar(items, label=what, file=sys.stderr) as bar:
        yield from bar
