"""The repository with other versions of some of its CI files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from bk_dynamic.gather.project import load_project
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Project, Tree


def with_files(tree: Tree, contents: Mapping[str, bytes | None]) -> Tree:
    """Make a tree from which these files are read as given. Its listings stay as they are."""
    return cast(Tree, _Overlay(tree, contents))


def with_todays_config(tree: Tree, today: Project) -> Project:
    """Read a commit that is older than the config: with its own step files, or with today's if it lacks any."""
    config = today.written.file
    tree = with_files(tree, {config: today.tree.read(config)})
    with suppress(UserError):
        project = load_project(tree, config)
        if not any(finding.severity == "error" for finding in project.findings):
            return project
    return replace(today, tree=tree)


class _Overlay:
    def __init__(self, tree: Tree, contents: Mapping[str, bytes | None]) -> None:
        self._tree, self._contents = tree, contents

    def read(self, path: str) -> bytes | None:
        return self._contents[path] if path in self._contents else self._tree.read(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tree, name)
