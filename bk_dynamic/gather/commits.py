"""Where a build's commit stands in its branch, and what has been committed since an earlier one."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.fetching import Fetcher
from bk_dynamic.model.history import Commits


class LocalCommits(Commits):
    """Asks the clone as it is. `edited` are files that count as changed after `head`."""

    def __init__(self, git: Git, head: str, edited: Collection[str] = ()) -> None:
        self._git, self._head, self._edited = git, head, edited
        self._since = cache(self._find_touched)

    def touched_since(self, commit: str) -> Collection[str] | None:
        return self._since(commit)

    def last(self, most: int) -> Sequence[str]:
        try:
            commits = self._git.first_parents(self._head, most)
        except ProcessError:
            return ()
        return ["", *commits][:most] if self._edited else commits  # The edits stand for one more commit.

    def _find_touched(self, commit: str) -> Collection[str] | None:
        try:
            is_a_hash = re.fullmatch(r"[0-9a-f]{40,64}", commit)  # It comes from the store, and goes on a command line.
            return {*self._between(commit, self._head), *self._edited} if is_a_hash and self._has(commit) else None
        except ProcessError:
            return None

    def _has(self, commit: str) -> bool:
        return bool(self._git.commit(commit)) and self._git.is_ancestor(commit, self._head)

    def _between(self, old: str, new: str) -> set[str]:
        """Look at each commit, since a revert leaves no trace in the diff."""
        if old == new:
            return set()
        commits = self._git.history(f"{old}..{new}", None)
        return {*self._git.changed(old, new), *(file for commit in commits for file in commit.files)}


class FetchedCommits(LocalCommits):
    """Asks the remote for the branch, and for as much of its history as a question needs."""

    def __init__(self, git: Git, head: str, branch: str) -> None:
        super().__init__(git, head)
        self._branch, self._fetcher = branch, Fetcher(git, head)

    def is_in_branch(self) -> bool | None:
        return self._place[0]

    def last(self, most: int) -> Sequence[str]:
        with suppress(ProcessError):
            self._fetcher.deepen_until(lambda: len(self._git.first_parents(self._head, most)) == most, self._branch)
        return super().last(most)

    def touched_later(self) -> Collection[str]:
        return self._place[1]

    def _has(self, commit: str) -> bool:
        return self._fetcher.reaches(commit, self._head, self._branch)

    @cached_property
    def _place(self) -> tuple[bool | None, Collection[str]]:
        with suppress(ProcessError):
            tip = self._fetcher.fetch_branch(self._branch)
            is_in = self._fetcher.reaches(self._head, tip, self._branch)
            return is_in, self._between(self._head, tip) if is_in else ()
        with suppress(ProcessError):  # The clone's own copy may be old, so it can show only that the commit is in.
            copy = self._git.commit(f"refs/remotes/origin/{self._branch}")
            if copy and self._git.is_ancestor(self._head, copy):
                return True, self._between(self._head, copy)
        return None, ()
