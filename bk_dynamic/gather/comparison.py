"""The changes between two known commits."""

from collections.abc import Sequence
from contextlib import suppress

from bk_dynamic.external.git import Git
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import LINK_MODE, SUBMODULE_MODE, Changes, Project
from bk_dynamic.model.text import count


def compare(git: Git, bases: Sequence[str], head: str | None, how: str, project: Project) -> Changes:
    """What differs from any of the bases. The first is the one that the plan names."""
    # An untracked file is no change, unless the plan is made from it: a new step file counts before it is added.
    new = project.sources.keys() & git.untracked if head is None else ()
    modes = [git.changed(base, head) for base in bases]
    if len(bases) > 1:
        how += f", and {count(len(bases) - 1, 'other merge base')}"
    changes = listed([*new, *(path for each in modes for path in each)], how)
    former_links = {path for each in modes for path, mode in each.items() if mode in (LINK_MODE, SUBMODULE_MODE)}
    tree, before = CommitTree(git, bases[0]), None
    # With no one usable config to compare with, every step that draws on a changed CI file runs.
    if changes.files and len(bases) == 1 and not project.sources.keys().isdisjoint(changes.files):
        with suppress(UserError):
            before = load_project(tree, project.written.file)
    return changes._replace(base=bases[0], base_tree=tree, base_project=before, former_links=former_links)


def listed(files: Sequence[str], how: str) -> Changes:
    if len(files) > limits.CHANGED_FILES:
        return Changes(None, f"more than {limits.CHANGED_FILES:,} files changed")
    return Changes(sorted(set(files)), how)
