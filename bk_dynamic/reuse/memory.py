"""What the store remembers for one build. A fault there is a warning, and makes more run."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import History, Ledger
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.text import some
from bk_dynamic.reuse.in_store import load_ledger
from bk_dynamic.reuse.passes import since_last_pass
from bk_dynamic.reuse.recall import Listing, fingerprints
from bk_dynamic.store.layout import default_part, own_part
from bk_dynamic.store.store import Store, StoreError

_LABEL = "no-reuse"


class Memory:
    def __init__(
        self, store: Store, project: Project, build: Build, in_default_branch: bool, warnings: Findings
    ) -> None:
        """`in_default_branch` is whether this commit is in the default branch as it was just fetched."""
        self.store, self.now = store, time.time()
        self.part = own_part(build, in_default_branch)
        self.on_default_branch = self.part == default_part(build)
        self._project, self._build, self._warnings = project, build, warnings

    def warn(self, message: str) -> None:
        self._warnings.warn(self._project.place("store"), "store", message)

    @cached_property
    def own(self) -> Ledger | None:
        """None if the store cannot be read."""
        return self._load(self.part)

    def builds_that_planned(self, lane: str) -> Iterator[tuple[str, int]]:
        """The commit and number of each, newest first."""
        planned = (each.build for each in (self.own.planned if self.own else ()) if each.lane == lane)
        return ((build.commit, build.number) for build in sorted(planned, key=lambda build: -build.number))

    def history(self, inputs: Inputs, resolved: Resolved, listing: Callable[[], Listing]) -> History | None:
        """None if nothing in this build depends on earlier ones. Its runs are as they were last noted."""
        deploys = any(step.deploys for lane in resolved.lanes.values() for step in lane.graph.own)
        if self._project.reuse and self._build.server.values is None:
            self.warn("no step is reused, since without BUILDKITE_ENV_JSON_FILE the build's variables are not known")
        if not (self._project.reuse or (deploys and self.on_default_branch)):
            return None
        own = self.own
        shared = Ledger() if self.on_default_branch or own is None else self._load(default_part(self._build))
        off = "the store cannot be read" if own is None or shared is None else self._switched_off()
        known = fingerprints(inputs, resolved, listing())
        return History(self.now, known, own or Ledger(), shared or Ledger(), self.on_default_branch, off)

    def _switched_off(self) -> str:
        if self._build.env.get("BK_DYNAMIC_REUSE", "").strip().lower() in ("off", "false", "0", "no"):
            return "BK_DYNAMIC_REUSE is off"
        return f"the pull request has the label {_LABEL}" if _LABEL in self._build.labels else ""

    def _load(self, part: str) -> Ledger | None:
        try:
            found = load_ledger(self.store, part, self.now)
        except StoreError as error:
            self.warn(f"nothing is known of earlier builds: {error}")
            return None
        if found.losses:
            self.warn(f"passes from before this no longer count: {some(found.losses, 1)}")
        return found.ledger


def with_ancestors(history: History, resolved: Resolved, is_ancestor: Callable[[str], bool]) -> History:
    """Adds what a deploy needs to know: whether this commit descends from those that it last ran at."""
    deploys = {step.key for lane in resolved.lanes.values() for step in lane.graph.own if step.deploys}
    commits: set[str] = set()
    for key in deploys if history.on_default_branch else ():
        passed, later = since_last_pass(run for run in history.own.runs if run.step == key)
        commits.update(run.build.commit for run in ([passed, *later] if passed else []))
    return history._replace(ancestors=set(filter(is_ancestor, commits)))
