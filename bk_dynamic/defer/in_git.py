"""Reads the commits that the budget's ranking goes by."""

from collections.abc import Sequence

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.inputs import Commit

MOST_COMMITS = 1000


def last_commits(git: Git, head: str) -> list[Commit]:
    """List the last commits up to `head`, oldest first, as far as this clone has them. Nothing is fetched."""
    offline = Git(git.root)
    offline.stay_offline()
    try:
        # The oldest may be the first of a shallow clone, which seems to add every file.
        return offline.history(head, MOST_COMMITS + 1)[1:]
    except ProcessError:
        return []


class GitEvidence(Evidence):
    """What a clone knows, without a store."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def commits_before(self, base: str | None) -> Sequence[Commit]:
        return last_commits(self._git, base or "HEAD")
