"""What a real build changed. Any fault makes the changes unknown, never empty."""

import re
from collections.abc import Callable
from functools import cache

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.comparison import compare, listed
from bk_dynamic.gather.history import BOUND, History
from bk_dynamic.gather.last_green import last_green
from bk_dynamic.history.proof import Reach, reach_of
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.stages import Resolved, Triggered


class BuildChanges:
    def __init__(self, git: Git, rest: Rest, project: Project, build: Build) -> None:
        self._rest, self._project, self._build = rest, project, build
        self._finder = cache(lambda: _Finder(git, project, build))
        self._from_target = cache(lambda: _guarded(lambda: self._finder().from_target()))
        self._found: dict[str, Changes] = {}

    def of_sweeps(self, triggered: Triggered) -> dict[str, Changes]:
        """A sweep's steps are made from its changes, so these come before any step is resolved."""
        lanes = self._project.sweeps if self._build.awaits_merge else _filtered(triggered)  # Gates need no trigger.
        return {lane: self.of_lane(lane, {}) for lane in lanes if lane in self._project.sweeps}

    def of_lanes(self, triggered: Triggered, resolved: Resolved) -> dict[str, Changes]:
        return {lane: self.of_lane(lane, reach_of(resolved.lanes[lane])) for lane in _filtered(triggered)}

    def of_lane(self, lane: str, reach: Reach) -> Changes:
        if lane not in self._found:
            self._found[lane] = _guarded(lambda: self._find(lane, reach))
        return self._found[lane]

    def _find(self, lane: str, reach: Reach) -> Changes:
        build = self._build
        if build.why_no_base:
            return Changes(None, build.why_no_base)
        if not build.on_default_branch or build.in_merge_queue:
            return self._from_target()
        if self._project.config.default_branch_base == "parent" or lane in self._project.sweeps:
            return self._finder().from_parent()
        return self._finder().from_last_green(self._rest, lane, lambda: reach)


def _filtered(triggered: Triggered) -> list[str]:
    return [lane for lane, rule in triggered.rules.items() if rule.run != "all"]


def _guarded(find: Callable[[], Changes]) -> Changes:
    try:
        return find()
    except ProcessError as error:
        return Changes(None, str(error))


class _Finder:
    def __init__(self, git: Git, project: Project, build: Build) -> None:
        self.git, self.build = git, build
        self.head = git.commit("HEAD") or "HEAD"
        self.history = History(git, self.head)
        self.since = cache(lambda base, how: compare(git, base, self.head, how, project))

    def from_target(self) -> Changes:
        build = self.build
        if re.fullmatch(r"[0-9a-f]{7,64}", base := build.get("MERGE_QUEUE_BASE_COMMIT")):
            return self.since(self.history.require(base), "the merge queue's base commit")
        queued = re.fullmatch(r"gh-readonly-queue/(.+)/pr-[^/]*", build.branch) if build.in_merge_queue else None
        named = build.get("MERGE_QUEUE_BASE_BRANCH") or build.get("PULL_REQUEST_BASE_BRANCH")
        target = named or (queued[1] if queued else build.default_branch)
        try:
            tip = self.history.fetch_branch(target) if self.git.has_origin() else self.local(target)
        except ProcessError as error:
            return self.from_stale(target, f"{target} could not be fetched ({error})")
        if not self.history.deepen_until(lambda: self.merge_base(tip) is not None, target):
            within = f" within {BOUND:,} commits" if self.git.is_shallow() else ""
            return Changes(None, f"no merge base with {target} was found{within}")
        found = self.merge_base(tip)
        if found == self.head:
            return Changes(None, f"this commit is already in {target}, so what it changed cannot be told")
        return self.since(found, f"the merge base with {target}")

    def from_stale(self, target: str, why: str) -> Changes:
        """An old copy of the target can hide a revert from a diff, but not from what each commit touched."""
        tip = self.git.commit(f"refs/remotes/origin/{target}")
        base = tip and self.merge_base(tip)
        if not base or base == self.head:
            return Changes(None, why)
        files = [file for commit in self.git.history(f"{base}..{self.head}", None, every=True) for file in commit.files]
        return listed(files, f"all that was touched since the clone's own copy of {target}, as {why}")._replace(
            base=base
        )

    def from_parent(self) -> Changes:
        if not self.history.deepen_until(lambda: self.git.commit(f"{self.head}^") is not None, self.build.branch):
            return Changes(None, "the commit has no parent")
        return self.since(self.git.commit(f"{self.head}^"), "the parent commit")

    def from_last_green(self, rest: Rest, lane: str, reach: Callable[[], Reach]) -> Changes:
        def is_ancestor(commit: str) -> bool:
            def reached() -> bool:
                return self.git.commit(commit) is not None and self.git.is_ancestor(commit, self.head)

            return self.history.deepen_until(reached, self.build.branch)

        base, how = last_green(rest, self.build, lane, reach, self.head, is_ancestor)
        return self.since(base, how) if base else Changes(None, how)

    def local(self, target: str) -> str:
        if tip := self.git.commit(f"refs/remotes/origin/{target}") or self.git.commit(f"refs/heads/{target}"):
            return tip
        raise ProcessError("the clone has no remote called origin")

    def merge_base(self, tip: str) -> str | None:
        """In a shallow clone, a base counts only if no history is missing between it and the two tips."""
        base = self.git.merge_base(tip, self.head)
        return None if base is None or self.git.cut_off_since(base, tip, self.head) else base
