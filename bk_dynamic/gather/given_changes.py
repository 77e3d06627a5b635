"""The changes that BUILDKITE_CHANGED_FILES_PATH or BUILDKITE_GIT_DIFF_BASE names, as the agent means them."""

import re
from pathlib import Path

from bk_dynamic.external.files import read_file
from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.comparison import compare, listed
from bk_dynamic.gather.fetching import Fetcher
from bk_dynamic.gather.path_lists import read_changed_files
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Changes, Project


def from_list(path: str, git: Git, project: Project) -> Changes:
    try:
        files = read_changed_files(read_file(Path(git.root, path)), path, git.root, project.tree)
    except UserError as error:
        return Changes(None, f"BUILDKITE_CHANGED_FILES_PATH is of no use: {error}")
    return listed(files, f"given in {path}, which BUILDKITE_CHANGED_FILES_PATH names")


def from_base(name: str, fetcher: Fetcher, git: Git, project: Project) -> Changes:
    """Since the merge base with `name`; or since the parent, if that is this very commit."""
    head, named = git.commit("HEAD") or "HEAD", f"{name}, which BUILDKITE_GIT_DIFF_BASE names"
    try:
        tip, branch = _tip(name, fetcher, git)
    except ProcessError as error:
        return Changes(None, f"{named}, was not found: {error}")
    wanted = f"{head}^" if tip == head else tip

    def bases() -> list[str]:
        found = git.merge_bases(wanted, head) if git.commit(wanted) else []
        return [] if not found or git.cut_off_since(found, wanted, head) else found

    if not fetcher.deepen_until(lambda: bool(bases()), branch):
        return Changes(None, f"no merge base with {named}, was found")
    if head in (found := bases()):
        return Changes(None, f"this commit is already in {named}, so what it changed cannot be told")
    how = f"the parent commit, as this one is {named}" if tip == head else f"the merge base with {named}"
    return compare(git, found, head, how, project)


def _tip(name: str, fetcher: Fetcher, git: Git) -> tuple[str, str | None]:
    """The commit, and the remote's branch if the name is one. A job's clone may lack either, or hold an old copy."""
    if re.fullmatch(r"HEAD[~^\d]*", name):
        fetcher.deepen_until(lambda: git.commit(name) is not None, None)
        return fetcher.require(name), None
    branch = name.removeprefix("refs/remotes/").removeprefix("origin/")
    if (branch == name or not git.has_origin() or re.search(r"[~^@]", name)) and (commit := git.commit(name)):
        return commit, None
    if re.fullmatch(r"[0-9a-f]{40,64}", name):
        return fetcher.require(name), None
    try:
        return fetcher.fetch_branch(branch), branch
    except ProcessError:
        return fetcher.fetch_tag(name.removeprefix("refs/tags/")), None
