"""What a build of the default branch failed and passed, seen against the searches so far."""

from collections.abc import Sequence
from functools import cache

from bk_dynamic.defer.bisection.commits import commits_between
from bk_dynamic.defer.bisection.search import Search
from bk_dynamic.external.git import Git
from bk_dynamic.history.closing import Closed, TracedFailure
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Commit


class Failures:
    """Any method may ask git, and raise ProcessError. `known` are all searches, oldest first."""

    def __init__(self, closed: Closed, git: Git, build: Build) -> None:
        self._passed, self._git, self._build = closed.passed, git, build
        self._between = cache(commits_between)  # Most steps of a batch share their range.
        self.variables = closed.variables
        self.by_cost = sorted(closed.traced, key=lambda failure: (failure.device_minutes, failure.step))

    def commits_of(self, failure: TracedFailure) -> list[Commit]:
        """List the commit of the last pass, and each up to the first failure. Empty if there is no such range."""
        if failure.last_pass is None:
            return []
        return self._between(self._git, failure.last_pass.commit, failure.first_failure.commit, self._build.branch)

    def search_of(self, failure: TracedFailure, known: Sequence[Search]) -> Search | None:
        """Find the search for any of the step's failures since its last pass.

        One with other variables counts if its culprit is among this failure's commits, as when a nightly failed first.
        """
        of_the_step = [search for search in reversed(known) if search.step == failure.step]
        passed = failure.last_pass.number if failure.last_pass else -1
        for search in of_the_step:
            is_since_the_pass = search.build > passed or search.build == failure.first_failure.number
            if search.variables == self.variables and is_since_the_pass:
                return search
        return self._with_a_culprit_among(failure, of_the_step)

    def searches(self, known: Sequence[Search]) -> list[Search]:
        return [search for failure in self.by_cost if (search := self.search_of(failure, known))]

    def first_suspects(self, known: Sequence[Search]) -> dict[str, str]:
        """Map each failed step that has no search to another step's culprit, if that is among its commits."""
        suspects = {}
        for failure in (each for each in self.by_cost if not self.search_of(each, known)):
            if (other := self._with_a_culprit_among(failure, known[::-1])) and other.culprit:
                suspects[failure.step] = other.culprit
        return suspects

    def mended(self, known: Sequence[Search]) -> list[Search]:
        """Mark the searches whose step has passed in this build, unless that is of a commit from before the failure."""
        passed = (each for each in known if each.step in self._passed and each.variables == self.variables)
        return [each.changed(is_mended=True) for each in passed if not (each.is_mended or self._is_before(each))]

    def _is_before(self, search: Search) -> bool:
        git, failed_at = self._git, search.commits[-1]
        # It comes from the store, and goes on a command line.
        if not (failed_at.isalnum() and git.commit(failed_at)):
            return self._build.number < search.build
        return git.commit("HEAD") != failed_at and git.is_ancestor("HEAD", failed_at)

    def _with_a_culprit_among(self, failure: TracedFailure, searches: Sequence[Search]) -> Search | None:
        blaming = [search for search in searches if search.culprit and not search.is_mended]
        commits = {commit.sha for commit in self.commits_of(failure)[1:]} if blaming else set()
        return next((search for search in blaming if search.culprit in commits), None)
