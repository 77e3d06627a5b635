"""Finds the project's root and its config."""

import os
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.external.git import Git
from bk_dynamic.gather.trees import WorkTree
from bk_dynamic.model.config import DEFAULT_CONFIG


class Workspace(NamedTuple):
    start: Path  # Where the paths on the command line start.
    root: Path
    config: str  # From the root.
    git: Git
    tree: WorkTree
    config_given: bool

    def given(self, name: str) -> Path:
        """A file named on the command line: from `start`, else from the current folder."""
        return (
            self.start / name
            if os.path.exists(self.start / name) or not os.path.exists(name)
            else Path(name).absolute()
        )


def find_workspace(start: Path, config: str | None) -> Workspace:
    """The root is the nearest folder, from `start` up, that has `.git` or the default config."""
    start = start.resolve()
    defaults = (DEFAULT_CONFIG, DEFAULT_CONFIG.removesuffix(".yml") + ".yaml")
    marked = (
        folder for folder in (start, *start.parents) if any((folder / name).exists() for name in (".git", *defaults))
    )
    root = next(marked, start)
    choices = [start / config, root / config] if config else [root / name for name in defaults]
    found = next((path for path in choices if path.exists()), choices[0])
    git = Git(str(root))
    inside = Path(os.path.normpath(found)).is_relative_to(root)
    return Workspace(
        start,
        root,
        Path(os.path.relpath(found, root)).as_posix() if inside else str(found),
        git,
        WorkTree(git),
        bool(config),
    )
