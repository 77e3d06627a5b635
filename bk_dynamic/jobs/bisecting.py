"""The closing job's part in bisection: begin a search, or carry one on after a probe. It never fails the job."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from bk_dynamic.defer.bisection.annotation import MENDED, is_news, searches_annotation
from bk_dynamic.defer.bisection.commits import commits_between, unfit_commits
from bk_dynamic.defer.bisection.in_store import Searches
from bk_dynamic.defer.bisection.probes import TRIGGER_KEY, probe_variables, trigger_step
from bk_dynamic.defer.bisection.search import Awaited, ProbeOutcome, Search, next_move
from bk_dynamic.external import annotations, log
from bk_dynamic.external.agent import Agent
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.this_build import as_first_started
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.closing import Closed, TracedFailure
from bk_dynamic.jobs.missed import explained
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Request
from bk_dynamic.model.stored_plan import StoredBisection, StoredMemory, StoredPlan
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.store import Store

_LONGEST_CHAIN = 10  # Buildkite starts no build by a trigger beyond this many in a row.
_MOST_SUSPECTS = 200
_MOST_TESTS = 20
_FAILED = ("hard_failed", "soft_failed", "errored")  # No closing step follows a cancel, so the last is a timeout.


def bisect(stored: StoredPlan, closed: Closed | None, workspace: Workspace, build: Build, agent: Agent) -> None:
    """`closed` is None in a step that follows only some of a probe's prerequisites."""
    assert stored.memory and stored.memory.bisection
    job = _Bisecting(stored.memory, stored.memory.bisection, workspace, build, agent)
    try:
        if build.is_probe:
            job.after_a_probe(stored.closes, is_over=closed is not None)
        elif closed and stored.memory.part == default_part(build):
            job.on_the_default_branch(closed)
        elif closed and closed.holding:
            job.elsewhere(closed.holding)
    except UserError as error:
        log.warning("bisection could not go on", cause=str(error))


@dataclass
class _Bisecting:
    memory: StoredMemory
    handed: StoredBisection
    workspace: Workspace
    build: Build
    agent: Agent
    now: float = field(default_factory=lambda: time.time())

    def __post_init__(self) -> None:
        self._store: Store = store_of(self.memory, self.workspace.root, self.build)
        self._searches = Searches(self._store, self.build, log.warning)

    def on_the_default_branch(self, closed: Closed) -> None:
        known: list[Search] = []

        def change(searches: Sequence[Search]) -> list[Search]:
            known[:] = searches
            mended = [search.changed(is_mended=True) for search in searches if self._mends(search, closed)]
            is_busy = any(search.is_under_way(self.now) for search in searches)
            return mended + ([] if is_busy else self._begin(searches, closed))

        changed = self._searches.update(change)
        for search in changed:
            self._trigger(search)
        together = list({search.identity: search for search in (*known, *changed)}.values())
        own = {failure.step: _search_of(failure, closed.variables, together) for failure in closed.traced}
        unsearched = [step for step, search in own.items() if search is None]
        self._annotate(
            [search for search in together if search in own.values() or is_news(search, self.now)],
            unsearched,
            bool(changed),
        )

    def elsewhere(self, failed: Sequence[str]) -> None:
        """Tell a pull request of the commits that have broken its failed steps on the default branch."""
        searches = (search for search in self._searches.read() if search.step in failed and not search.is_mended)
        self._annotate([search for search in searches if search.result and search.result.commit])

    def after_a_probe(self, closes: Sequence[str], is_over: bool) -> None:
        outcomes = {key: self.agent.step_attribute(key, "outcome") for key in closes}
        own = {outcomes.get(key) for key in self.handed.probed}
        is_held_up = any(
            each in ("hard_failed", "errored") for key, each in outcomes.items() if key not in self.handed.probed
        )
        outcome: ProbeOutcome = (
            "passed" if own == {"passed"} else "failed" if own.intersection(_FAILED) else "untestable"
        )
        if not (is_over or is_held_up):
            return
        probe = self.workspace.git.commit("HEAD"), self.build.get("TRIGGERED_FROM_BUILD_ID")

        def change(searches: Sequence[Search]) -> list[Search]:
            return [
                self._moved(
                    each.changed(probes=[*each.probes, (each.awaited.commit, "untestable" if is_held_up else outcome)])
                )
                for each in searches
                if each.awaited and (each.awaited.commit, each.awaited.started_by) == probe
            ]

        changed = self._searches.update(change)
        for search in changed:
            self._trigger(search)
        self._annotate(changed)

    def _mends(self, search: Search, closed: Closed) -> bool:
        is_later = self.build.number > search.build and closed.variables == search.variables
        return is_later and not search.is_mended and search.step in closed.passed

    def _begin(self, searches: Sequence[Search], closed: Closed) -> list[Search]:
        """Begin with the cheapest failure that has not been searched, or go on where a lost probe left off."""
        if not closed.traced or self.agent.step_attribute(TRIGGER_KEY, "key"):  # A build starts one probe at most.
            return []
        probes_left = _LONGEST_CHAIN - 1 - self.build.is_triggered
        for failure in sorted(closed.traced, key=lambda failure: (failure.device_minutes, failure.step)):
            if failure.step not in self.handed.searchable or failure.is_known_flake:
                continue
            earlier = _search_of(failure, closed.variables, searches)
            if earlier and earlier.result is None:
                return [self._moved(earlier.changed(probes_left=probes_left))]
            search = None if earlier else self._new_search(failure, closed.variables, probes_left)
            if search and isinstance(next_move(search), str):
                return [self._moved(search)]
        return []

    def _new_search(self, failure: TracedFailure, variables: str, probes_left: int) -> Search | None:
        git, build, first = self.workspace.git, self.build, failure.first_failure
        commits = (
            commits_between(git, failure.last_pass.commit, first.commit, build.branch) if failure.last_pass else []
        )
        if not commits:
            return None
        asked, lane = self.handed.searchable[failure.step]
        search = Search(
            step=failure.step,
            asked=asked,
            lane=lane,
            variables=variables,
            source="webhook" if build.catches_up else build.get("SOURCE"),
            build=first.number,
            url=first.url,
            began=self.now,
            tests=list(failure.tests[:_MOST_TESTS]),
            commits=[commit.sha for commit in commits],
            probes_left=probes_left,
        )
        probe = as_first_started(Build({**build.env, **probe_variables(search, build, self.handed.variables)}))
        project = load_project(self.workspace.tree, self.workspace.config)
        return search.changed(unfit=unfit_commits(git, commits, project, probe, Request([lane], [asked])))

    def _moved(self, search: Search) -> Search:
        """Return the search as it waits for its next probe, or with its result."""
        move = next_move(search)
        if isinstance(move, str):
            awaited = Awaited(commit=move, started_by=self.build.get("BUILD_ID"), since=self.now)
            return search.changed(awaited=awaited, probes_left=search.probes_left - 1)
        result = explained(move, search, self.workspace, self.build, self.handed.variables, self._store)
        result = result.model_copy(update={"suspects": result.suspects[:_MOST_SUSPECTS]})
        return search.changed(awaited=None, result=result, commits=[search.commits[0], search.commits[-1]], unfit=[])

    def _trigger(self, search: Search) -> None:
        if search.awaited and search.awaited.since == self.now:
            step = trigger_step(search, search.awaited.commit, self.build, self.handed.variables)
            self.agent.upload_pipeline({"steps": [step]})
            log.info("a probe is started", step=search.step, commit=search.awaited.commit)

    def _annotate(self, searches: Sequence[Search], unsearched: Sequence[str] = (), has_changed: bool = False) -> None:
        if not searches and has_changed:  # In place of what the planning step said.
            annotations.annotate(self.agent, annotations.BISECTION, "success", MENDED)
        elif searches:
            annotations.annotate(self.agent, annotations.BISECTION, "info", searches_annotation(searches, unsearched))


def _search_of(failure: TracedFailure, variables: str, searches: Sequence[Search]) -> Search | None:
    """Find the search for any of the step's failures since its last pass."""
    passed = failure.last_pass.number if failure.last_pass else -1
    own = (each for each in reversed(searches) if (each.step, each.variables) == (failure.step, variables))
    return next((each for each in own if each.build > passed or each.build == failure.first_failure.number), None)
