"""The closing job's part in bisection: begin a search, or carry one on after a probe. It never fails the job."""

import time
from collections.abc import Sequence

from bk_dynamic.defer.bisection.annotation import is_news, show
from bk_dynamic.defer.bisection.commits import unfit_commits
from bk_dynamic.defer.bisection.failures import Failures
from bk_dynamic.defer.bisection.in_store import Searches
from bk_dynamic.defer.bisection.search import ProbeOutcome, Result, Search, next_move
from bk_dynamic.defer.bisection.trigger import TRIGGER_KEY, probe_build, trigger_step
from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.closing import Closed, TracedFailure
from bk_dynamic.jobs.missed import Hindsight
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Commit, Request
from bk_dynamic.model.stored_plan import StoredBisection, StoredPlan
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.store import Store

_LONGEST_CHAIN = 10  # Buildkite starts no build by a trigger beyond this many in a row.
_MOST_TESTS = 20
_HARD_FAILURES = ("hard_failed", "errored")  # No closing step follows a cancel, so the second is a timeout.


def bisect(stored: StoredPlan, closed: Closed | None, workspace: Workspace, build: Build, agent: Agent) -> None:
    """`closed` is None in a step that follows only some of a probe's prerequisites."""
    memory = stored.memory
    assert memory and memory.bisection
    try:
        job = _Bisection(memory.bisection, store_of(memory, workspace.root, build), workspace, build, agent)
        if build.is_probe:
            job.close_a_probe(is_over=closed is not None)
        elif closed and memory.part == default_part(build):
            job.close_on_the_default_branch(closed)
        elif closed and closed.holding:
            job.name_the_culprits_of(closed.holding)
    except UserError as error:
        log.warning("bisection could not go on", cause=str(error))


class _Bisection:
    def __init__(
        self, planned: StoredBisection, store: Store, workspace: Workspace, build: Build, agent: Agent
    ) -> None:
        self._planned, self._workspace, self._build, self._agent = planned, workspace, build, agent
        self._searches = Searches(store, build, log.warning)
        self._hindsight = Hindsight(workspace, build, planned.variables, store)
        self._now = time.time()

    def close_on_the_default_branch(self, closed: Closed) -> None:
        """Note which searched steps pass again, and begin a search if none is under way."""
        failures = Failures(closed, self._workspace.git, self._build)
        updated = self._searches.update(lambda known: [*failures.mended(known), *self._begun(failures, known)])
        first_suspects = failures.first_suspects(updated.searches)
        of_this_build = [*updated.changed, *failures.searches(updated.searches)]
        shown = [
            search
            for search in updated.searches
            if search in of_this_build or search.culprit in first_suspects.values() or is_news(search, self._now)
        ]
        self._start_the_probe(updated.searches)
        show(self._agent, shown, first_suspects)

    def close_a_probe(self, is_over: bool) -> None:
        """Add this probe's outcome to its search, and start the next probe or state the result."""
        outcome = self._probe_outcome(is_over)
        if outcome is None:
            return
        updated = self._searches.update(
            lambda known: [self._advanced(each.after_probe(outcome), known) for each in known if self._is_awaited(each)]
        )
        self._start_the_probe(updated.searches)
        show(self._agent, updated.changed)

    def name_the_culprits_of(self, failed: Sequence[str]) -> None:
        """Tell a pull request of the commits that have broken its failed steps on the default branch."""
        unmended = (search for search in self._searches.read() if not search.is_mended)
        show(self._agent, [search for search in unmended if search.step in failed and search.culprit])

    def _probe_outcome(self, is_over: bool) -> ProbeOutcome | None:
        """Return None if the probed step is still to run."""
        if any(self._agent.step_attribute(key, "outcome") in _HARD_FAILURES for key in self._planned.needed):
            return "untestable"
        if not is_over:
            return None
        outcomes = {self._agent.step_attribute(key, "outcome") for key in self._planned.probed}
        if outcomes.intersection([*_HARD_FAILURES, "soft_failed"]):
            return "failed"
        return "passed" if outcomes == {"passed"} else "untestable"

    def _is_awaited(self, search: Search) -> bool:
        """Say whether this build is the probe that the search waits for."""
        awaited, parent = search.awaited, self._build.get("TRIGGERED_FROM_BUILD_ID")
        return bool(awaited and awaited.started_by == parent and awaited.commit == self._workspace.git.commit("HEAD"))

    def _begun(self, failures: Failures, known: Sequence[Search]) -> list[Search]:
        """Begin with the cheapest failure that is still to be searched, or go on where a lost probe left off."""
        candidates = [each for each in failures.by_cost if each.step in self._planned.searchable]
        if not candidates or any(search.is_under_way(self._now) for search in known) or self._has_started_a_probe():
            return []
        for failure in candidates:
            earlier = failures.search_of(failure, known)
            if earlier and earlier.result is None:
                return [self._advanced(earlier.resumed(self._most_probes), known)]
            if not (earlier or failure.is_known_flake) and (commits := failures.commits_of(failure)):
                search = self._new_search(failure, failures.variables, commits)
                if not isinstance(next_move(search), Result):  # Else none of its commits can be probed.
                    return [self._advanced(search, known)]
        return []

    def _new_search(self, failure: TracedFailure, variables: str, commits: Sequence[Commit]) -> Search:
        build, workspace = self._build, self._workspace
        asked, lane = self._planned.searchable[failure.step]
        search = Search(
            step=failure.step,
            asked=asked,
            lane=lane,
            variables=variables,
            source="webhook" if build.catches_up else build.get("SOURCE"),
            build=failure.first_failure.number,
            url=failure.first_failure.url,
            began=self._now,
            tests=list(failure.tests[:_MOST_TESTS]),
            commits=[commit.sha for commit in commits],
            probes_left=self._most_probes,
            is_mended=failure.is_mended,
        )
        project = load_project(workspace.tree, workspace.config)
        probe = probe_build(search, build, self._planned.variables)
        return search.changed(unfit=unfit_commits(workspace.git, commits, project, probe, Request([lane], [asked])))

    @property
    def _most_probes(self) -> int:
        """The chain begins with this build, or with the one that triggered it."""
        return _LONGEST_CHAIN - (2 if self._build.is_triggered else 1)

    def _advanced(self, search: Search, known: Sequence[Search]) -> Search:
        """Return the search as it waits for its next probe, or with its result."""
        move = next_move(search)
        if isinstance(move, Result):
            return search.ended(self._hindsight.explained(move, search, known))
        return search.awaiting(move, self._build.get("BUILD_ID"), self._now)

    def _start_the_probe(self, searches: Sequence[Search]) -> None:
        """Upload the trigger step that a search expects of this build, also if an earlier attempt died before that."""
        for search in searches:
            awaited = search.awaited
            if awaited and awaited.started_by == self._build.get("BUILD_ID") and not self._has_started_a_probe():
                step = trigger_step(search, awaited.commit, self._build, self._planned.variables)
                self._agent.upload_pipeline({"steps": [step]})
                log.info("a probe is started", step=search.step, commit=awaited.commit)

    def _has_started_a_probe(self) -> bool:
        return bool(self._agent.step_attribute(TRIGGER_KEY, "key"))
