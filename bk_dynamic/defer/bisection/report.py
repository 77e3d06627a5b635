"""Adds what bisection has found to a report."""

from collections.abc import Sequence
from dataclasses import replace

from bk_dynamic.defer.bisection.search import Search, suspects
from bk_dynamic.history.report.model import Broken, Culprit, Report
from bk_dynamic.history.results import Suspect


def culprit_of(search: Search) -> Culprit | None:
    result = search.result
    if result is None or result.cause is None:
        return None
    return Culprit(search.step, result.cause, result.commit, result.missed, result.is_merge)


def with_first_suspects(report: Report, searches: Sequence[Search]) -> Report:
    """Put first, among each failure's suspects, those that its own search left, and then other steps' culprits."""
    culprits = {search.culprit for search in searches if search.culprit}
    return replace(report, broken=[_reordered(broken, searches, culprits) for broken in report.broken])


def _reordered(broken: Broken, searches: Sequence[Search], culprits: set[str]) -> Broken:
    if broken.suspects is None:
        return broken
    span = broken.step, broken.suspects.passed_at
    own = next((search for search in reversed(searches) if (search.step, search.commits[0]) == span), None)
    left = [] if own is None else _left_by(own)
    known = {suspect.commit: suspect for suspect in broken.suspects.commits}
    first = [known.pop(commit, Suspect(commit, "", False)) for commit in left]
    rest = sorted(known.values(), key=lambda suspect: suspect.commit not in culprits)
    return replace(broken, suspects=broken.suspects.model_copy(update={"commits": [*first, *rest]}))


def _left_by(search: Search) -> list[str]:
    if search.result is None:
        return suspects(search) if search.probes else []
    return [search.result.commit] if search.result.commit else search.result.suspects
