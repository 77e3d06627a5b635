"""What `--diff` names: a git range, a patch, a list of paths, or the working tree. Never uses the network."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.external.files import read_file
from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.comparison import compare, listed
from bk_dynamic.gather.joined_names import names_in_json
from bk_dynamic.gather.patches import PatchError, is_patch
from bk_dynamic.gather.path_lists import read_changed_files
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.syntax.text import decode

_LIST_ENDINGS = ("", ".txt", ".lst", ".list", ".log", ".out", ".diff", ".patch")


class Range(NamedTuple):
    bases: list[str]
    head: str | None  # None is the working tree.
    how: str


def local_changes(workspace: Workspace, spec: Sequence[str], target: str) -> tuple[Project, Changes, str | None]:
    """The project as the change leaves it, the change, and its last commit if it has one."""
    git = workspace.git
    git.stay_offline()
    found = _find(workspace, spec, target)
    if isinstance(found, Changes):
        return load_project(workspace.tree, workspace.config), found, None
    project = _project_at(workspace, found.head)
    return project, compare(git, found.bases, found.head, found.how, project), found.head or "HEAD"


def project_and_changes(workspace: Workspace, spec: str | None) -> tuple[Project, Changes | None]:
    """For commands whose --diff is optional, and needs two commits to compare."""
    if spec is None:
        return load_project(workspace.tree, workspace.config), None
    git = workspace.git
    git.stay_offline()
    found = _read_range(git, spec) if spec else _working_tree(git, git.default_branch())
    if isinstance(found, Changes):
        raise UserError(found.how)
    project = _project_at(workspace, found.head)
    if project.tree is workspace.tree and found.head not in (None, git.commit("HEAD")):
        from bk_dynamic.gather.overlay import with_todays_config

        project = with_todays_config(CommitTree(git, str(found.head)), project)  # Today's tests are not the range's.
    return project, compare(git, found.bases, found.head, found.how, project)


def _project_at(workspace: Workspace, commit: str | None) -> Project:
    """The files on disk stand for HEAD, and for a commit from before the config existed."""
    if commit and commit != workspace.git.commit("HEAD"):
        tree = CommitTree(workspace.git, commit)
        if tree.has(workspace.config):
            return load_project(tree, workspace.config)
    return load_project(workspace.tree, workspace.config)


def _read_range(git: Git, text: str) -> Range:
    """`A..B` and `A...B` mean what they do to `git diff`. `A` alone is the working tree since its merge base with A."""
    old, dots, new = re.split(r"(\.\.\.?|$)", text, maxsplit=1)
    start, end = _commit(git, old or "HEAD"), _commit(git, new or "HEAD")
    if dots == "..":
        return Range([start], end, f"the start of {text}")
    bases = git.merge_bases(start, end)
    if not bases:
        raise UserError(
            f"{old} and {new or 'HEAD'} have no merge base here; in a shallow clone, run git fetch --unshallow"
        )
    return Range(bases, end if dots else None, f"the merge base with {old or 'HEAD'}")


def _find(workspace: Workspace, spec: Sequence[str], target: str) -> Range | Changes:
    def from_text(data: bytes, source: str, how: str) -> Changes:
        return listed(read_changed_files(data, source, str(workspace.root), workspace.tree), how)

    if not spec:
        return _working_tree(workspace.git, target)
    if list(spec) == ["-"]:
        return from_text(sys.stdin.buffer.read(limits.BULK_BYTES + 1), "<stdin>", "given on standard input")
    if len(spec) == 1:
        text = spec[0]
        file = workspace.given(text) if os.path.exists(workspace.given(text)) else None
        if file and not file.is_dir() and _is_listing(file, data := read_file(file), workspace):
            return from_text(data, text, f"given in {text}")
        if not (file and not file.is_dir()) and _is_range(workspace, text, file is not None):
            return _read_range(workspace.git, text)
        spec = [text] if file else text.split(",")
    return listed(named_files(workspace, spec), "given on the command line")


def named_files(workspace: Workspace, names: Sequence[str]) -> list[str]:
    text = "\n".join(_from_root(name, workspace) for name in names)
    return read_changed_files(text.encode(errors="replace"), "--diff", str(workspace.root), workspace.tree)


def _from_root(name: str, workspace: Workspace) -> str:
    path = workspace.start / name
    return f"{path}{'/' * path.is_dir()}" if os.path.exists(path) else name


def _is_listing(file: Path, data: bytes, workspace: Workspace) -> bool:
    """Whether a file holds the changes, as changed.txt does, or is the change, as requirements.txt is."""
    text = decode(data, str(file), limits.BULK_BYTES, "replace")
    if is_patch(text) or not file.resolve().is_relative_to(workspace.root):
        return True
    lines = [line.strip() for line in text.split("\n", 200)[:200] if line.strip()]
    with suppress(PatchError):  # Any other JSON file is the change.
        lines = (names_in_json(text) or lines)[:200]
    if lines and 2 * sum("\0" not in line and workspace.tree.has(line) for line in lines) > len(lines):
        return True
    name = file.resolve().relative_to(workspace.root).as_posix()
    try:
        return file.suffix in _LIST_ENDINGS and name not in workspace.git.tracked()
    except ProcessError:
        return file.suffix in _LIST_ENDINGS


def _is_range(workspace: Workspace, text: str, is_folder: bool) -> bool:
    """Whatever cannot be a path is taken for a range, so that a mistyped one is an error and not a changed file."""
    if re.search(r"(?<!/)\.\.(?!/)", text):
        return True
    try:
        if workspace.git.commit(text):
            return True
    except ProcessError:
        pass
    return not (
        is_folder
        or "," in text
        or (re.fullmatch(r"\.\w*[A-Za-z]\w*", Path(text).suffix) and Path(text).suffix not in _LIST_ENDINGS)
    )


def _commit(git: Git, name: str) -> str:
    if commit := git.commit(name):
        return commit
    raise UserError(
        f'"{name}" is neither a commit in this repository nor a file; fetch it, or pass a list of paths with -'
    )


def _working_tree(git: Git, target: str) -> Range | Changes:
    try:
        tips = (git.commit(f"refs/{place}/{target}") for place in ("remotes/upstream", "remotes/origin", "heads"))
        tip = next(filter(None, tips), None)
        bases = git.merge_bases(tip, "HEAD") if tip else []
        new = bool(git.untracked)
    except ProcessError as error:
        return Changes(None, str(error))
    if not bases:
        return Changes(None, f"this clone has no merge base with {target}; fetch it, or name a range with --diff")
    return Range(
        bases,
        None,
        f"the merge base with {target}" + ("; untracked files count only if they are CI files" if new else ""),
    )
