"""Reads the ledgers that bear on one build. A fault in the store is a warning, and makes more run."""

from collections.abc import Callable, Iterator
from functools import cached_property

from bk_dynamic.model.build import Build
from bk_dynamic.model.history import Commits, Ledger
from bk_dynamic.model.text import some
from bk_dynamic.reuse.in_store import LoadedLedger, load_ledger
from bk_dynamic.store.layout import default_part, own_part, pipeline_part
from bk_dynamic.store.store import Store, StoreError


class LedgerReader:
    def __init__(self, store: Store, build: Build, commits: Commits, warn: Callable[[str], None]) -> None:
        self.store, self._build, self._warn = store, build, warn
        self.part = own_part(build, is_stranger=build.on_default_branch and commits.is_in_branch() is False)
        self.on_default_branch = self.part == default_part(build)

    @cached_property
    def own(self) -> LoadedLedger | None:
        """That of the build's branch or pull request. None if the store cannot be read."""
        return self._load(self.part)

    @cached_property
    def shared(self) -> Ledger | None:
        """The default branch's, unless that is the build's own. None if the store cannot be read."""
        if self.own is None:
            return None
        if self.on_default_branch:
            return Ledger()
        found = self._load(default_part(self._build))
        return found.ledger if found else None

    def builds_that_planned(self, lane: str) -> Iterator[tuple[str, int]]:
        """Yield the commit and number of each build that uploaded a sweep's lane, newest first."""
        planned = (each.build for each in (self.own.ledger.sweeps if self.own else ()) if each.lane == lane)
        return ((build.commit, build.number) for build in sorted(planned, key=lambda build: -build.number))

    def is_empty(self) -> bool:
        """Whether the store holds nothing at all of this pipeline."""
        if self.own is None or self.own.names or self.shared is None or self.shared.runs:
            return False
        try:
            return not self.store.has_objects(pipeline_part(self._build))
        except StoreError:
            return False

    def _load(self, part: str) -> LoadedLedger | None:
        try:
            found = load_ledger(self.store, part, self._build.number)
        except StoreError as error:
            self._warn(f"nothing is known of earlier builds: {error}")
            return None
        if found.losses:
            self._warn(f"passes from before this no longer count: {some(found.losses, 1)}")
        return found
