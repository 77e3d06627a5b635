"""The commits that a search goes through, and which of them a probe can be started at."""

import posixpath
from collections.abc import Sequence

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


def unfit_commits(git: Git, commits: Sequence[Commit], project: Project, probe: Build, request: Request) -> list[str]:
    """List those at which the probe could not be planned, or would not report. `project` is the failed build's."""
    folders = {posixpath.dirname(path) for path in project.sources}
    contents: dict[str, bytes] = {}
    unfit, versions, is_fit, may_differ = [], 0, False, True
    for commit in reversed(commits):
        if may_differ:
            versions += 1
            is_fit = versions <= _MOST_VERSIONS and _is_fit(
                CommitTree(git, commit.sha, contents), project, probe, request
            )
        unfit += [] if is_fit else [commit.sha]
        may_differ = any(path in project.sources or _may_be_a_ci_file(path, folders) for path in commit.files)
    return unfit


def _may_be_a_ci_file(path: str, folders: set[str]) -> bool:
    return path.endswith((".yml", ".yaml")) and posixpath.dirname(path) in folders


def _is_fit(tree: CommitTree, today: Project, probe: Build, request: Request) -> bool:
    try:
        project = load_project(tree, today.written.file)
        triggered = trigger(project, probe, request.lanes)
        resolved = resolve(Inputs(project, probe, {}, request), triggered, None)
    except UserError:
        return False
    findings = (*project.findings, *triggered.findings, *resolved.findings)
    if any(each.severity == "error" and each.place.file not in resolved.unused_files for each in findings):
        return False
    same_store = bool(probe.env.get("BK_DYNAMIC_STORE")) or project.config.store == today.config.store
    keys = {step.key for lane in resolved.lanes.values() for step in searchable_steps(lane.graph)}
    return project.bisects and same_store and keys.issuperset(request.only)
