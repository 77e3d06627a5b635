"""Finds the commits between a step's last pass and its first failure, and which of them touch its paths."""

from collections.abc import Iterable, Sequence
from functools import cache

from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.results import Breakage, Results, Suspect, Suspects
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Commit, Inputs
from bk_dynamic.model.paths import Entries
from bk_dynamic.stages.file_index import FileIndex

_MOST_READ, _MOST_KEPT, _LONGEST_SUBJECT = 1000, 100, 100
_MOST_RANGES = 10  # In one job. The next one lists the rest.
_Range = tuple[list[tuple[Commit, FileIndex]], bool]  # Its commits, newest first, and whether some are missing.


class SuspectFinder:
    def __init__(self, workspace: Workspace, build: Build) -> None:
        self._workspace, self._build = workspace, build
        self._ranges: dict[tuple[str, str], _Range] = {}
        self._lanes = cache(self._resolve)

    def find(self, results: Results, breakages: Iterable[Breakage]) -> list[Suspects]:
        """List the suspects of each breakage that has a last pass. Those that `results` has are taken from it."""
        spans = {breakage.span: breakage for breakage in breakages}
        found = (results.suspects_of(each) or self._from_git(each, *span) for span, each in spans.items() if span)
        return [suspects for suspects in found if suspects]

    def _from_git(self, breakage: Breakage, step: str, passed_at: str, failed_at: str) -> Suspects | None:
        if (passed_at, failed_at) not in self._ranges:
            if len(self._ranges) >= _MOST_RANGES:
                return None
            self._ranges[passed_at, failed_at] = self._read(passed_at, failed_at)
        commits, is_partial = self._ranges[passed_at, failed_at]
        # One commit needs no ranking, and reading the project takes as long as planning does.
        paths = self._lanes(breakage.latest.build.lanes).get(step, ()) if len(commits) > 1 else ()
        suspects = (
            Suspect(commit.sha, commit.subject[:_LONGEST_SUBJECT], files.first(paths) is not None)
            for commit, files in commits
        )
        return Suspects(
            step=step,
            passed_at=passed_at,
            failed_at=failed_at,
            commits=sorted(suspects, key=lambda suspect: not suspect.touches_paths)[:_MOST_KEPT],
            is_partial=is_partial or len(commits) > _MOST_KEPT,
        )

    def _read(self, old: str, new: str) -> _Range:
        git = self._workspace.git
        try:
            has_old = git.commit(old) is not None
            if not (has_old or git.is_shallow()):  # History has been rewritten.
                return [], True
            commits = git.history(f"{old}..{new}" if has_old else new, _MOST_READ)[::-1]
        except ProcessError:
            return [], True
        return [(commit, FileIndex(commit.files)) for commit in commits], not has_old or len(commits) == _MOST_READ

    def _resolve(self, lanes: Sequence[str]) -> dict[str, Entries]:
        """Return the paths and own files of each step of these lanes, or of none if the project cannot be read."""
        from bk_dynamic.reuse.watched import WatchedFiles
        from bk_dynamic.stages.resolve.stage import resolve
        from bk_dynamic.stages.trigger.stage import trigger

        try:
            project = load_project(self._workspace.tree, self._workspace.config)
            by_paths = [lane for lane in lanes if lane in project.config.lanes and lane not in project.sweeps]
            if not by_paths:
                return {}
            inputs = Inputs(project, self._build, {})
            resolved = resolve(inputs, trigger(project, self._build, by_paths), None)
            watched = WatchedFiles(inputs, resolved)
            return {step.key: watched.handed_on(step) for lane in resolved.lanes.values() for step in lane.graph.steps}
        except UserError:
            return {}
