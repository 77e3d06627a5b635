"""What bisection has found, and is looking for."""

import time
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from bk_dynamic.defer.bisection.report import culprit_of
from bk_dynamic.defer.bisection.search import Result, Search, suspects
from bk_dynamic.external import annotations
from bk_dynamic.external.agent import Agent
from bk_dynamic.model.text import count, some
from bk_dynamic.render.annotation_parts import annotation, code, listing, text
from bk_dynamic.render.markup import joined, lines, link, tag

_NEWS_SECONDS = 7 * 86400
_MISSED = {
    "paths": "The step's paths miss that commit's files. From now on those files select it.",
    "reuse": "An earlier pass was reused for that commit. Its files now select the whole step.",
    "budget": "The budget deferred it for that commit. Its files now raise the step's rank.",
}


def is_news(search: Search, now: float) -> bool:
    """Whether each build of the default branch is to tell of the search, also one that does not run its step."""
    return not search.is_mended and now - search.began < _NEWS_SECONDS


def announce(agent: Agent, searches: Sequence[Search]) -> None:
    """Tell a build of the default branch of the searches that are news."""
    show(agent, [search for search in searches if is_news(search, time.time())])


def show(agent: Agent, searches: Sequence[Search], first_suspects: Mapping[str, str] = {}) -> None:
    """Write the annotation, if there are searches. `first_suspects` maps other failed steps to one of the culprits."""
    if searches:
        style = "success" if all(search.is_mended for search in searches) else "info"
        annotations.annotate(agent, annotations.BISECTION, style, searches_annotation(searches, first_suspects))


def searches_annotation(searches: Sequence[Search], first_suspects: Mapping[str, str]) -> str:
    items = [lines([_heading(search), *_findings(search)]) for search in searches]
    for commit in dict.fromkeys(first_suspects.values()):
        steps = some([step for step, suspect in first_suspects.items() if suspect == commit], 10)
        items.append(joined([text(f"The first suspect for {steps} is ", 2000), code(commit[:10]), "."]))
    return annotation("bisection", [listing(items, 200_000)])


def _heading(search: Search) -> Markup:
    ending = ", and has passed since." if search.is_mended else "."
    return joined([tag("strong", text(search.step)), " failed in ", link(search.url, f"build {search.build}"), ending])


def _findings(search: Search) -> list[Markup]:
    result, culprit = search.result, culprit_of(search)
    if result is None:
        return [text(f"Probes are searching {count(len(suspects(search)), 'commit')} for the cause.")]
    if not (culprit and culprit.commit and culprit.revert):
        return [text(_without_a_culprit(search, result), 2000)]
    findings = [joined(["It was broken by ", code(culprit.commit[:10]), " ", text(result.subject)])]
    if not search.is_mended:
        findings.append(joined(["To revert it: ", code(culprit.revert)]))
    if result.missed:
        findings.append(text(_MISSED[result.missed]))
    return findings


def _without_a_culprit(search: Search, result: Result) -> str:
    if result.cause == "flaky":
        return "It is flaky: it has failed and passed on the same commit, so none is blamed."
    if result.cause == "outside":
        return (
            f"The cause is outside the repository: it now fails at {search.commits[0][:10]} too, where it had passed."
        )
    return f"The search ended with these suspects: {some([commit[:10] for commit in result.suspects], 20)}."
