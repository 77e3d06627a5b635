"""What deferring goes by, beyond the ledger."""

from collections.abc import Mapping, Sequence

from bk_dynamic.model.inputs import Commit


class Evidence:
    """Asked only when a build needs an answer, since each may cost a call of git or of the store.

    Here nothing is known, which weakens the budget's ranking and does no other harm.
    """

    def commits_before(self, base: str | None) -> Sequence[Commit]:
        """List the default branch's last commits, up to the one that a pull request is compared with."""
        return ()

    def failures(self) -> Mapping[str, tuple[int, int]]:
        """Map each step's key to how many of its recent runs on the default branch failed, and how many there were."""
        return {}

    def minutes(self) -> Mapping[str, float]:
        """Map each step's key or label to the minutes that its jobs really take together."""
        return {}
