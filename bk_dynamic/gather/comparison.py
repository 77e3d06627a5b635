"""The changes between two known commits."""

from collections.abc import Sequence

from bk_dynamic.external.git import Git
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Changes, Project


def compare(git: Git, base: str, head: str | None, how: str, project: Project) -> Changes:
    # An untracked file is no change, unless the plan is made from it: a new step file counts before it is added.
    new = project.sources.keys() & git.untracked if head is None else ()
    changes = listed([*git.changed(base, head), *new], how)
    tree, before = CommitTree(git, base), None
    if changes.files and not project.sources.keys().isdisjoint(changes.files):
        try:
            before = load_project(tree, project.written.file)
        except UserError:
            before = None  # The base has no usable config; then every step that draws on a changed file runs.
    return changes._replace(base=base, base_tree=tree, base_project=before)


def listed(files: Sequence[str], how: str) -> Changes:
    if len(files) > limits.CHANGED_FILES:
        return Changes(None, f"more than {limits.CHANGED_FILES:,} files changed")
    return Changes(sorted(set(files)), how)
