"""Reads from the store how often each step fails, for the budget's ranking."""

from collections.abc import Mapping
from functools import cached_property

from bk_dynamic.defer.in_git import GitEvidence
from bk_dynamic.external import log
from bk_dynamic.external.git import Git
from bk_dynamic.history.in_store import default_branch_results
from bk_dynamic.model.build import Build
from bk_dynamic.store.store import Store, StoreError


class StoreEvidence(GitEvidence):
    def __init__(self, git: Git, store: Store, build: Build) -> None:
        super().__init__(git)
        self._store, self._build = store, build

    def failures(self) -> Mapping[str, tuple[int, int]]:
        return self._failures

    @cached_property
    def _failures(self) -> Mapping[str, tuple[int, int]]:
        try:
            return default_branch_results(self._store, self._build).failure_counts()
        except StoreError as error:
            log.warning("the budget ranks without the default branch's failures", cause=str(error))
            return {}
