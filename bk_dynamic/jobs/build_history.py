"""What a build reads and asks about earlier ones before it decides."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.model.build import Build
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import Commits, History, Ledger
from bk_dynamic.model.inputs import Inputs, Project, TreeEntry
from bk_dynamic.model.stages import Resolved, Selected
from bk_dynamic.model.text import count
from bk_dynamic.model.timings import Timings
from bk_dynamic.plan.reuse_stage import worth_asking
from bk_dynamic.reuse.fingerprints import Fingerprinter, Listing
from bk_dynamic.reuse.ledger import with_outcomes
from bk_dynamic.reuse.ledger_reader import LedgerReader
from bk_dynamic.reuse.steps import why_off
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.store.store import Store, StoreError

if TYPE_CHECKING:
    from bk_dynamic.defer.bisection.search import Search
    from bk_dynamic.shards.closing import EarlierShards

_ASKING_SECONDS = 20


@dataclass(frozen=True)
class Checkout:
    """What is being planned."""

    git: Git
    head: str
    commits: Commits
    edited: Collection[str] = ()  # Files that differ from those of `head`, and from any that a build has had.
    on_disk: bool = False  # The files are the working tree's.


@dataclass(frozen=True)
class Buildkite:
    agent: Agent
    rest: Rest

    @cached_property
    def shards(self) -> "EarlierShards":
        from bk_dynamic.shards.closing import EarlierShards

        return EarlierShards(self.agent)


class BuildHistory:
    """Without `buildkite` it only reads the store. Without `store` it knows only of deploys, from builds' meta-data."""

    def __init__(
        self,
        project: Project,
        build: Build,
        checkout: Checkout,
        store: Store | None,
        buildkite: Buildkite | None,
        warnings: Findings,
    ) -> None:
        self._project, self._build, self.checkout, self._buildkite = project, build, checkout, buildkite
        self._warnings, self.now = warnings, time.time()
        self.store = store
        self.ledgers = LedgerReader(store, build, checkout.commits, self.warn) if store else None

    def warn(self, message: str) -> None:
        self._warnings.warn(self._project.place("store"), "store", message)

    def builds_that_planned(self, lane: str) -> Iterator[tuple[str, int]]:
        return self.ledgers.builds_that_planned(lane) if self.ledgers else iter(())

    def with_timings(self, timings: Timings) -> Timings:
        return with_stored_timings(timings, self.store, self._build, self._warnings) if self.store else timings

    def _evidence(self) -> Evidence | None:
        """Return what a budget ranks by, or None if the build can defer nothing."""
        if not (self._project.defer and self.store):
            return None
        from bk_dynamic.defer.in_store import StoreEvidence

        return StoreEvidence(self.checkout.git, self.store, self._build)

    @cached_property
    def searches(self) -> "list[Search]":
        """What bisection has found."""
        if not (self.store and self._project.bisects) or self._build.is_probe:
            return []
        from bk_dynamic.defer.bisection.in_store import Searches

        try:
            return Searches(self.store, self._build, self.warn).read()
        except StoreError as error:
            self.warn(f"what earlier misses teach is not known: {error}")
            return []

    def added_to(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        """Add all that earlier builds have to tell. A probe is told nothing, and leaves nothing for others."""
        if self._build.is_probe:
            return inputs
        if self.searches:
            from bk_dynamic.defer.bisection.in_store import misses_of

            inputs = inputs._replace(misses=misses_of(self.searches, self.now))
        return inputs._replace(history=self._load(inputs, resolved, selected), evidence=self._evidence())

    def _load(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> History | None:
        """Return what earlier builds found, or None if nothing in this one depends on that."""
        reuse = self._project.reuse if self.store else None
        if not (reuse or (resolved.has_deploys and self._build.is_of_a_branch)):
            return None
        if reuse and self._build.server.values is None:
            self.warn("no step is reused, since without BUILDKITE_ENV_JSON_FILE the build's variables are not known")
        history = self._from_store(self.ledgers, inputs) if self.ledgers else self._from_meta_data()
        try:
            listing = self._listing()
        except ProcessError as error:
            self.warn(f"nothing is reused, since this commit's files cannot be listed: {error}")
            return history._replace(off="this commit's files cannot be listed", unreadable=True)
        fingerprinter = Fingerprinter(inputs, resolved)
        history = history._replace(fingerprints=fingerprinter.of(listing), variables=fingerprinter.variables)
        if not (self.store and reuse and reuse.by == "tests"):
            return self._settled(history, inputs, resolved, selected)
        from bk_dynamic.reuse_tests.later_failures import with_failures

        history = self._with_records(history, inputs, resolved, self.store, listing)
        history = self._settled(history, inputs, resolved, selected)
        return with_failures(history, self._buildkite.shards.records if self._buildkite else None)

    def _from_store(self, ledgers: LedgerReader, inputs: Inputs) -> History:
        own, shared, commits = ledgers.own, ledgers.shared, self.checkout.commits
        if ledgers.on_default_branch and commits.is_in_branch() is None:
            branch = self._build.default_branch
            self.warn(f"{branch} could not be fetched, so this build's failures will count, but not its passes")
        ledger = own.ledger if own else Ledger()
        if self._should_have_used_the_store(inputs) and ledgers.is_empty():
            ledger = Ledger(lost_through=self._build.number - 1)  # So that no deploy is taken to be up to date.
            self.warn(
                f"{ledgers.store.location} holds nothing of this pipeline; unless this is the first build to use it, "
                "check that it is mounted on this agent and spelled as on the others"
            )
        unreadable = own is None or shared is None
        return History(
            self.now,
            {},
            ledger,
            shared or Ledger(),
            ledgers.on_default_branch,
            off="the store cannot be read" if unreadable else why_off(self._build),
            unreadable=unreadable,
            commits=commits,
        )

    def _should_have_used_the_store(self, inputs: Inputs) -> bool:
        before = (changes.base_project for changes in inputs.changes.values())
        is_new = any(project and project.config.store != self._project.config.store for project in before)
        return self._build.number > 1 and not is_new

    def _from_meta_data(self) -> History:
        from bk_dynamic.reuse.in_meta_data import load_deploys

        rest, own, unreadable = self._buildkite and self._buildkite.rest, Ledger(), False
        try:
            own = load_deploys(rest, self._build) if rest and rest.has_token else own
        except RestError:
            unreadable = True
        return History(
            self.now,
            {},
            own,
            on_default_branch=self._build.on_default_branch,
            off="there is no store",
            has_store=False,
            unreadable=unreadable,
            commits=self.checkout.commits,
        )

    def _listing(self) -> Listing:
        checkout = self.checkout
        return checkout.git.tree(checkout.head) | dict.fromkeys(checkout.edited, TreeEntry("", "edited"))

    def _with_records(
        self, history: History, inputs: Inputs, resolved: Resolved, store: Store, listing: Listing
    ) -> History:
        from bk_dynamic.reuse_tests.in_store import Head, load_records

        checkout = self.checkout
        deleted = {path for path in checkout.edited if not self._project.tree.has(path)}
        present = {path: entry for path, entry in listing.items() if path not in deleted}
        head = Head(None if checkout.on_disk else checkout.head, present, checkout.edited, self._buildkite is not None)
        return load_records(history, inputs, resolved, store, checkout.git, head)

    def _settled(self, history: History, inputs: Inputs, resolved: Resolved, selected: Selected) -> History:
        """Ask Buildkite about runs that no closing step reported, as when the next push cancelled their build."""
        if self._buildkite is None:
            return history
        unsettled = worth_asking(inputs, history, resolved, selected.lanes)
        if not unsettled:
            return history
        from bk_dynamic.reuse.outcomes import settle

        buildkite = self._buildkite
        settled = settle(unsettled, buildkite.agent, buildkite.rest, buildkite.shards.ran_each_test, _ASKING_SECONDS)
        if settled.refusals:
            runs = count(len(settled.refusals), "earlier run")
            self.warn(f"Buildkite did not say how {runs} fared, and that is no pass; {settled.refusals[0]}")
        own_builds = {run.build.id for run in history.own.runs}
        own = with_outcomes(history.own, [run for run in settled.runs if run.build.id in own_builds])
        shared = with_outcomes(history.shared, [run for run in settled.runs if run.build.id not in own_builds])
        return history._replace(own=own, shared=shared)
