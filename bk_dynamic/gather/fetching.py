"""Brings into a stale or shallow clone the commits that a comparison needs, within a bound."""

from collections.abc import Callable

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError

FIRST_DEPTH = 50
_MORE = (50, 400, 1500)
BOUND = FIRST_DEPTH + sum(_MORE)


class Fetcher:
    def __init__(self, git: Git, head: str) -> None:
        self._git, self._head = git, head
        self._more = list(_MORE)

    def fetch_branch(self, branch: str) -> str:
        """Its commit at the remote. A job fetches only its own commit, so `origin/<branch>` can be stale."""
        self._git.fetch(_refspec(branch), option=f"--depth={FIRST_DEPTH}" if self._git.is_shallow() else None)
        return self.require(f"refs/remotes/origin/{branch}")

    def reaches(self, commit: str, tip: str, branch: str | None) -> bool:
        """Whether `tip` descends from a commit, or is that commit."""
        return self.deepen_until(lambda: bool(self._git.commit(commit)) and self._git.is_ancestor(commit, tip), branch)

    def fetch_tag(self, tag: str) -> str:
        self._git.fetch(f"refs/tags/{tag}:refs/tags/{tag}", option="--depth=1" if self._git.is_shallow() else None)
        return self.require(f"refs/tags/{tag}")

    def require(self, name: str) -> str:
        if not (commit := self._git.commit(name)):
            self._git.fetch(name, option="--depth=1" if self._git.is_shallow() else None)
            commit = self._git.commit(name)
        if not commit:
            raise ProcessError(f"{name} is not in the repository")
        return commit

    def deepen_until(self, enough: Callable[[], bool], branch: str | None) -> bool:
        refspecs = [_refspec(branch)] if branch else []
        while not enough():
            if not self._more or not self._git.is_shallow():
                return False
            option = f"--deepen={self._more.pop(0)}"
            try:
                self._git.fetch(*refspecs, self._head, option=option)
            except ProcessError:  # Not every server lets a commit be asked for by its hash.
                self._git.fetch(*refspecs, option=option)
        return True


def _refspec(branch: str) -> str:
    return f"+refs/heads/{branch}:refs/remotes/origin/{branch}"
