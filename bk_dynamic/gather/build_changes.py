"""What a real build changed. Any fault makes the changes unknown, never empty."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import chain

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.gather.comparison import compare, listed
from bk_dynamic.gather.fetching import BOUND, Fetcher
from bk_dynamic.gather.last_green import builds_that_planned, last_green
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.stages import Resolved, Triggered
from bk_dynamic.stages.proof import Reach, reach_of, unprovable

Planned = Callable[[str], Iterable[tuple[str, int]]]  # Lane -> the commit and number of each build that planned it.


class BuildChanges:
    def __init__(self, git: Git, rest: Rest, project: Project, build: Build) -> None:
        self._rest, self._project, self._build = rest, project, build
        self._given = cache(lambda: _given(git, project, build, self._finder))
        self._finder = cache(lambda: _Finder(git, project, build))
        self._from_target = cache(lambda: _guarded(lambda: self._finder().from_target()))
        self._in_store: Planned | None = None
        self._found: dict[str, Changes] = {}

    @property
    def head(self) -> str:
        """Empty if git cannot say."""
        try:
            return self._finder().head
        except ProcessError:
            return ""

    def of_sweeps(self, triggered: Triggered, in_store: Planned | None = None) -> dict[str, Changes]:
        """A sweep's steps are made from its changes, so these come before any step is resolved."""
        lanes = self._project.sweeps if self._build.awaits_merge else _filtered(triggered)  # Gates need no trigger.
        self._in_store = in_store
        return {lane: self.of_lane(lane, {}) for lane in lanes if lane in self._project.sweeps}

    def of_lanes(self, triggered: Triggered, resolved: Resolved) -> dict[str, Changes]:
        lanes = {name: resolved.lanes[name] for name in _filtered(triggered)}
        return {name: self.of_lane(name, reach_of(lane), unprovable(lane)) for name, lane in lanes.items()}

    def of_lane(self, lane: str, reach: Reach, unproven: Collection[str] = ()) -> Changes:
        if lane not in self._found:
            self._found[lane] = _guarded(lambda: self._find(lane, reach, unproven))
        return self._found[lane]

    def _find(self, lane: str, reach: Reach, unproven: Collection[str]) -> Changes:
        build = self._build
        # A sweep's entries each run once, so it needs its own base whatever the variables say.
        if lane not in self._project.sweeps and (given := self._given()):
            return given
        if build.why_no_base and (self._project.config.tag_and_schedule_base == "none" or lane in self._project.sweeps):
            return Changes(None, build.why_no_base)
        if not build.on_default_branch or build.in_merge_queue:
            return self._from_target()
        if self._project.config.default_branch_base == "parent":
            return self._finder().from_parent()
        if lane in self._project.sweeps:
            return self._finder().from_last_planned(self._rest, self._in_store, lane)
        return self._finder().from_last_green(self._rest, lane, reach)._replace(unproven=unproven)


def _filtered(triggered: Triggered) -> list[str]:
    return [lane for lane, rule in triggered.rules.items() if rule.run != "all"]


def _given(git: Git, project: Project, build: Build, finder: "Callable[[], _Finder]") -> Changes | None:
    """By the variables that steer the agent's own `if_changed`."""
    base = build.get("GIT_DIFF_BASE")
    if not build.get("CHANGED_FILES_PATH") and base in ("", build.get("MERGE_QUEUE_BASE_COMMIT")):
        return None
    from bk_dynamic.gather.given_changes import from_base, from_list

    if path := build.get("CHANGED_FILES_PATH"):
        return from_list(path, git, project)._replace(given=True)
    return from_base(base, finder().fetcher, git, project)._replace(given=True)


def _guarded(find: Callable[[], Changes]) -> Changes:
    try:
        return find()
    except ProcessError as error:
        return Changes(None, str(error))


class _Finder:
    def __init__(self, git: Git, project: Project, build: Build) -> None:
        self.git, self.build = git, build
        self.head = git.commit("HEAD") or "HEAD"
        self.fetcher = Fetcher(git, self.head)
        self.since = cache(lambda how, *bases: compare(git, bases, self.head, how, project))

    def from_target(self) -> Changes:
        build = self.build
        # The entries ahead in a queue are tested here too, unless the pipeline says that each must pass by itself.
        if re.fullmatch(r"[0-9a-f]{7,64}", base := build.get("MERGE_QUEUE_BASE_COMMIT")) and base == build.get(
            "GIT_DIFF_BASE"
        ):
            return self.since("the merge queue's base commit", self.fetcher.require(base))
        queued = re.fullmatch(r"gh-readonly-queue/(.+)/pr-[^/]*", build.branch) if build.in_merge_queue else None
        named = build.get("MERGE_QUEUE_BASE_BRANCH") or build.get("PULL_REQUEST_BASE_BRANCH")
        target = named or (queued[1] if queued else build.default_branch)
        try:
            tip = self.fetcher.fetch_branch(target) if self.git.has_origin() else self.local(target)
        except ProcessError as error:
            return self.from_stale(target, f"{target} could not be fetched ({error})")
        if not self.fetcher.deepen_until(lambda: bool(self.merge_bases(tip)), target):
            within = f" within {BOUND:,} commits" if self.git.is_shallow() else ""
            return Changes(None, f"no merge base with {target} was found{within}")
        found = self.merge_bases(tip)
        if self.head in found and build.why_no_base:  # A tag, say, under `tag_and_schedule_base: branch`.
            return self.from_parent()
        if self.head in found:
            return Changes(None, f"this commit is already in {target}, so what it changed cannot be told")
        return self.since(f"the merge base with {target}", *found)

    def from_stale(self, target: str, why: str) -> Changes:
        """An old copy of the target can hide a revert from a diff, but not from what each commit touched."""
        tip = self.git.commit(f"refs/remotes/origin/{target}")
        base = next(iter(self.merge_bases(tip)), None) if tip else None
        if not base or base == self.head:
            return Changes(None, why)
        files = [file for commit in self.git.history(f"{base}..{self.head}", None, every=True) for file in commit.files]
        return listed(files, f"all that was touched since the clone's own copy of {target}, as {why}")._replace(
            base=base
        )

    def from_parent(self, how: str = "the parent commit") -> Changes:
        if not self.fetcher.deepen_until(lambda: self.git.commit(f"{self.head}^") is not None, self.build.branch):
            return Changes(None, "the commit has no parent")
        return self.since(how, self.git.commit(f"{self.head}^"))

    def from_last_green(self, rest: Rest, lane: str, reach: Reach) -> Changes:
        base, how = last_green(rest, self.build, lane, reach, self.head, self.is_ancestor)
        return self.since(how, base) if base else Changes(None, how)

    def from_last_planned(self, rest: Rest, in_store: Planned | None, lane: str) -> Changes:
        """For a sweep, whose entries each run once: one push may hold several commits, and builds only its last."""
        try:
            for commit, number in chain(
                in_store(lane) if in_store else (), builds_that_planned(rest, self.build, lane)
            ):
                if commit != self.head and self.is_ancestor(commit):
                    return self.since(f"the last build that planned {lane}, number {number}", commit)
            why = f"no earlier build planned {lane}"
        except RestError as error:
            why = f"the last build that planned {lane} is not known ({error})"
        return self.from_parent(f"the parent commit, as {why}; entries in earlier commits of the same push are missed")

    def is_ancestor(self, commit: str) -> bool:
        return self.fetcher.reaches(commit, self.head, self.build.branch)

    def local(self, target: str) -> str:
        if tip := self.git.commit(f"refs/remotes/origin/{target}") or self.git.commit(f"refs/heads/{target}"):
            return tip
        raise ProcessError("the clone has no remote called origin")

    def merge_bases(self, tip: str) -> list[str]:
        """In a shallow clone, they count only if no history is missing between them and the two tips."""
        bases = self.git.merge_bases(tip, self.head)
        return [] if not bases or self.git.cut_off_since(bases, tip, self.head) else bases
