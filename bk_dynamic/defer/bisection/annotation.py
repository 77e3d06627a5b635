"""What bisection has found, and is looking for."""

import time
from collections.abc import Sequence

from markupsafe import Markup

from bk_dynamic.defer.bisection.report import culprit_of
from bk_dynamic.defer.bisection.search import Result, Search, suspects
from bk_dynamic.external import annotations
from bk_dynamic.external.agent import Agent
from bk_dynamic.model.text import count, some
from bk_dynamic.render.annotation_parts import annotation, code, row, table, text
from bk_dynamic.render.markup import joined, lines, link, tag

MENDED = annotation("what bisection had traced passes again", [])
_NEWS_SECONDS = 7 * 86400
_MISSED = {
    "paths": "Its paths miss that commit's files, which now select it.",
    "reuse": "The reuse of tests left the failing ones out. That commit's files now select the whole step.",
    "budget": "The budget deferred it for that commit. Its files now raise the step's rank.",
}


def is_news(search: Search, now: float) -> bool:
    """Whether each build of the default branch is to tell of the search, also one that does not run its step."""
    return not search.is_mended and now - search.began < _NEWS_SECONDS


def announce(agent: Agent, searches: Sequence[Search]) -> None:
    if news := [search for search in searches if is_news(search, time.time())]:
        annotations.annotate(agent, annotations.BISECTION, "info", searches_annotation(news))


def searches_annotation(searches: Sequence[Search], unsearched: Sequence[str] = ()) -> str:
    """`unsearched` are other steps that fail, whose first suspect is a culprit of these searches."""
    rows = [row(lines([_heading(search), *_findings(search)])) for search in searches]
    culprits = (search.result.commit for search in reversed(searches) if search.result)
    if unsearched and (culprit := next(filter(None, culprits), None)):
        said = f"The first suspect for {some(list(unsearched), 10)} is {culprit[:10]}. A later build searches."
        rows.append(row(text(said, 2000)))
    return annotation("bisection", [table((), rows, 200_000)])


def _heading(search: Search) -> Markup:
    return joined([tag("strong", text(search.step)), " failed in ", link(search.url, f"build {search.build}"), "."])


def _findings(search: Search) -> list[Markup]:
    result, culprit = search.result, culprit_of(search)
    if result is None:
        return [text(f"Probes are searching {count(len(suspects(search)), 'commit')} for the cause.")]
    if culprit and culprit.revert:
        revert = joined(["To revert it: ", code(culprit.revert)])
        missed = [text(_MISSED[result.missed])] if result.missed else []
        return [
            joined(["It was broken by ", code(str(result.commit)[:10]), " ", text(result.subject)]),
            revert,
            *missed,
        ]
    return [text(_without_a_culprit(search, result), 2000)]


def _without_a_culprit(search: Search, result: Result) -> str:
    if result.cause == "flaky":
        return "It is flaky: it has failed and passed on the same commit, so none is blamed."
    if result.cause == "outside":
        return (
            f"The cause is outside the repository: it now fails at {search.commits[0][:10]} too, where it had passed."
        )
    return f"The search ended with these suspects: {some([commit[:10] for commit in result.suspects], 20)}."
