"""The pasts that a replay makes up for `defer`: git's history before each commit, and the default branch's ledger."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from bk_dynamic.defer.in_git import MOST_COMMITS, last_commits
from bk_dynamic.external.git import Git
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.history import PASSED, Commits, Fingerprint, History, Ledger, PastBuild, StepRun
from bk_dynamic.model.inputs import Commit, Inputs, Project, TreeEntry
from bk_dynamic.model.stages import LinkedStep, Resolved, Selected
from bk_dynamic.plan.planner import Sources
from bk_dynamic.reuse.fingerprints import Fingerprinter
from bk_dynamic.reuse.pruning import pruned


def out_of_shadow(project: Project) -> Project:
    """Return the project as it will be once `defer.shadow` is off, since that is what a team wants priced."""
    if not (project.defer and project.defer.shadow and project.reuse):
        return project
    off = {"shadow": False}
    return replace(project, defer=project.defer.model_copy(update=off), reuse=project.reuse.model_copy(update=off))


class EarlierCommits(Evidence):
    """Knows the commits before the one that is being replayed, and never that one or a later one."""

    def __init__(self, git: Git | None, job_minutes: Mapping[str, float]) -> None:
        self._git, self._job_minutes = git, job_minutes
        self._commits: list[Commit] | None = None

    def begin_at(self, commit: Commit) -> None:
        """Read the history before the range's first commit. Later calls do nothing."""
        if self._commits is None:
            self._commits = last_commits(self._git, f"{commit.sha}~") if self._git else []

    def add(self, commit: Commit) -> None:
        self._commits = [*(self._commits or ()), commit][-MOST_COMMITS:]

    def commits_before(self, base: str | None) -> Sequence[Commit]:
        return self._commits or ()

    def minutes(self) -> Mapping[str, float]:
        return self._job_minutes


class _Landed(Commits):
    def __init__(self) -> None:
        self.commits: list[Commit] = []  # Oldest first.

    def last(self, most: int) -> Sequence[str]:
        return [commit.sha for commit in reversed(self.commits[-most:])]

    def touched_since(self, commit: str) -> Collection[str]:
        later = self.commits[[each.sha for each in self.commits].index(commit) + 1 :]
        return {file for each in later for file in each.files}


class DefaultBranch(Sources):
    """Sources for a build of each commit, when it was committed. Every run passes, and nothing is owed at the start."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._fingerprinter, self._landed, self._ledger = Fingerprinter(inputs, resolved), _Landed(), Ledger()
        self._deploys = {step.key for lane in resolved.lanes.values() for step in lane.graph.own if step.deploys}
        self._untouched = self._fingerprinter.of({})
        self._fingerprints = {lane: dict(own) for lane, own in self._untouched.items()}
        self._history = History(0.0, {})

    def land(self, commit: Commit, redefined: Collection[str]) -> None:
        """Make this the commit to plan. `redefined` are the keys of the steps whose definitions it changes."""
        if not self._landed.commits:
            self._advance(commit._replace(sha="", files=[]), ())
            self._note((key, key, each) for lane in self._history.fingerprints.values() for key, each in lane.items())
        self._advance(commit, redefined)

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        return inputs._replace(history=self._history)

    def pass_all(self, steps: Iterable[LinkedStep]) -> None:
        fingerprints = ((item, self._history.fingerprint_of(item.lanes, item.step.key)) for item in steps)
        self._note((item.step.key, item.key, each) for item, each in fingerprints if each)

    def _advance(self, commit: Commit, redefined: Collection[str]) -> None:
        """Give new inputs to each step that the commit touches. Its files alone tell which those are."""
        self._landed.commits.append(commit)
        touched = self._fingerprinter.of(dict.fromkeys(commit.files, TreeEntry("", commit.sha)))
        for lane, own in touched.items():
            for key, fingerprint in own.items():
                if key in redefined or fingerprint != self._untouched[lane][key]:
                    self._fingerprints[lane][key] = fingerprint._replace(files=commit.sha)
        now = max(self._history.now, commit.time)  # A rebased or imported commit may be dated before its parent.
        self._history = History(now, self._fingerprints, self._ledger, on_default_branch=True, commits=self._landed)

    def _note(self, passed: Iterable[tuple[str, str, Fingerprint]]) -> None:
        """Each pass is a step's own key, its key as uploaded, and its fingerprint."""
        number, now = len(self._landed.commits), self._history.now
        build = PastBuild(str(number), number, "", self._landed.commits[-1].sha, now)
        runs = [StepRun(step, key, each, build, PASSED, deploys=step in self._deploys) for step, key, each in passed]
        self._ledger = pruned(Ledger([*self._ledger.runs, *runs]), now)
