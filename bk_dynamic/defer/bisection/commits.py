"""The commits that a search goes through, and which of them a probe can be started at."""

import posixpath
from collections.abc import Collection, Sequence

from bk_dynamic.defer.bisection.probes import searchable_steps
from bk_dynamic.external.git import Git
from bk_dynamic.gather.fetching import Fetcher
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Commit, Inputs, Project, Request
from bk_dynamic.stages.resolve.stage import resolve
from bk_dynamic.stages.trigger.stage import trigger

_MOST_COMMITS = 5000
_MOST_VERSIONS = 60  # Of the CI files. Each takes as long to read as a plan does, and older commits count as unfit.


def commits_between(git: Git, passed: str, failed: str, branch: str) -> list[Commit]:
    """List the pass's commit and each first-parent commit up to the failure's. Raises ProcessError.

    The list is empty if they do not lead from the one to the other, as after a force-push.
    """
    if not (passed.isalnum() and failed.isalnum()):  # They come from the store, and go on a command line.
        return []
    fetcher = Fetcher(git, failed)
    if not fetcher.reaches(passed, fetcher.require(failed), branch):
        return []
    later = git.history(f"{passed}..{failed}", _MOST_COMMITS)
    return [Commit(passed, "", "", []), *later] if later and git.commit(f"{later[0].sha}^") == passed else []


def unfit_commits(git: Git, commits: Sequence[Commit], today: Project, probe: Build, request: Request) -> list[str]:
    """List those at which the probe could not be planned, or would not report. `today` is the failed build's."""
    ci_files, contents = set(today.sources), dict[str, bytes]()
    unfit, versions, is_fit, may_differ = [], 0, False, True
    for commit in reversed(commits):
        if may_differ:
            versions += 1
            project = _project_at(CommitTree(git, commit.sha, contents), today) if versions <= _MOST_VERSIONS else None
            is_fit = project is not None and _is_fit(project, today, probe, request)
            ci_files.update(project.sources if project else ())
        if not is_fit:
            unfit.append(commit.sha)
        may_differ = _may_edit_the_ci_files(commit, ci_files)
    return unfit


def _may_edit_the_ci_files(commit: Commit, ci_files: Collection[str]) -> bool:
    folders = set(map(posixpath.dirname, ci_files))
    return any(
        path in ci_files or (path.endswith((".yml", ".yaml")) and posixpath.dirname(path) in folders)
        for path in commit.files
    )


def _project_at(tree: CommitTree, today: Project) -> Project | None:
    try:
        return load_project(tree, today.written.file)
    except UserError:
        return None


def _is_fit(project: Project, today: Project, probe: Build, request: Request) -> bool:
    has_the_same_store = project.config.store_under(probe.env) == today.config.store_under(probe.env)
    if not (project.bisects and has_the_same_store):
        return False
    try:
        triggered = trigger(project, probe, request.lanes)
        resolved = resolve(Inputs(project, probe, {}, request), triggered, None)
    except UserError:
        return False
    findings = (*project.findings, *triggered.findings, *resolved.findings)
    if any(each.severity == "error" and each.place.file not in resolved.unused_files for each in findings):
        return False
    keys = {step.key for lane in resolved.lanes.values() for step in searchable_steps(lane.graph)}
    return keys.issuperset(request.only)
