"""A Plan, or the reason why there is none, as a build annotation.

Its tables have one column, or two short ones: we cannot style them, and more would not fit a phone.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from markupsafe import Markup

from bk_dynamic.model.plan import SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.annotation_parts import annotation, code, folded, row, table, text
from bk_dynamic.render.labels import label_of
from bk_dynamic.render.markup import joined, lines, link, tag
from bk_dynamic.render.review import review_phrase
from bk_dynamic.render.review_rows import review_cells
from bk_dynamic.render.wording import (
    HEADINGS,
    UNWATCHED,
    by_fate,
    changed_file_lists,
    changes_phrase,
    details,
    grouped_warnings,
    lane_phrase,
    places_by_file,
    saving_phrase,
    totals_phrase,
)

# With the other sections, which take seven and a half shares, under Buildkite's 1 MiB.
_RUNNING_BYTES = 250_000
_OTHER_BYTES = 100_000
_OPEN_UP_TO = 25
_MOST_FILES = 300
_MOST_ALIKE = 3


def plan_annotation(plan: Plan, page: str | None = None) -> str:
    """Write the annotation, which opens on what runs. `page` is the artifact to link to."""
    sentences: list[str] = [text(phrase) for phrase in (totals_phrase(plan), saving_phrase(plan)) if phrase]
    if page:
        sentences.append(tag("a", text("Open the plan's page"), href=f"artifact://{page}"))
    parts = []
    if plan.warnings:
        rows = list(_warnings(plan))
        parts.append(folded(f"Warnings ({len(plan.warnings):,})", table((), rows, _OTHER_BYTES), len(rows) <= 3))
    if plan.unwatched:
        parts.append(_files(UNWATCHED, plan.unwatched, _OTHER_BYTES // 2, len(plan.unwatched) <= _MOST_ALIKE))
    for fate, steps in by_fate(plan).items():
        body = table((), list(map(_step, steps)), _RUNNING_BYTES if fate == "runs" else _OTHER_BYTES)
        parts.append(folded(f"{HEADINGS[fate]} ({len(steps):,})", body, fate == "runs" and len(steps) <= _OPEN_UP_TO))
    if plan.review:
        parts.append(review_annotation(plan.review))
    parts.append(_lanes(plan))
    lists = changed_file_lists(plan)
    parts += [_files(title, files, _OTHER_BYTES // 2 // len(lists)) for title, files in lists.items()]
    return annotation(joined(sentences, ". ") + ".", parts)


def review_annotation(review: Review) -> Markup:
    rows = [row(lines(cells)) for cells in review_cells(review, text, code)]
    if not rows:
        return tag("p", text(review_phrase(review)))
    return folded(review_phrase(review), table((), rows, _OTHER_BYTES), len(rows) <= _OPEN_UP_TO)


def plan_style(plan: Plan) -> str:
    unknown = any(step.reason.code == "unknown-changes" and step.verdict != SKIPPED for step in plan.steps)
    return "warning" if plan.warnings or unknown else "info"


def report_annotation(title: str, report: Sequence[str]) -> str:
    rows = [row(code(line, 2000)) for line in report if line.strip()]
    return annotation(title, [table((), rows, 900_000)])


def _step(step: PlannedStep) -> Markup:
    reason = link(step.reason.reused.url if step.reason.reused else "", text(step.reason.text))
    names = [tag("strong", text(label_of(step))), code(step.key)]
    if step.machine:
        names.append(text(f"on {step.machine.name}"))
    return row(lines([joined(names, " "), reason, *map(text, details(step))]))


def _lanes(plan: Plan) -> Markup:
    rows = []
    for lane in sorted(plan.lanes, key=lambda lane: not lane.triggered):
        phrases = [lane_phrase(lane), changes_phrase(lane.changes)] if lane.changes else [lane_phrase(lane)]
        rows.append(row(code(lane.name), lines(map(text, phrases))))
    title = f"Lanes: {', '.join(lane.name for lane in plan.triggered) or 'none is triggered'}"
    return folded(title, table((), rows, _OTHER_BYTES // 2), not plan.triggered)


def _files(title: str, files: Sequence[str], room: int, shown: bool = False) -> Markup:
    rows = [row(code(file)) for file in files[:_MOST_FILES]]
    return folded(f"{title} ({len(files):,})", table((), rows, room, len(files)), shown)


def _warnings(plan: Plan) -> Iterator[Markup]:
    for rule, of_rule in groupby(grouped_warnings(plan.warnings), key=lambda warning: warning.rule):
        alike = list(of_rule)
        for warning in alike[:_MOST_ALIKE]:
            files = places_by_file(warning.places)
            more = [f"and {count(len(files[_MOST_ALIKE:]), 'more file')}"] if files[_MOST_ALIKE:] else []
            yield row(lines([text(warning.message), *map(code, files[:_MOST_ALIKE]), *more]))
        if rest := sum(len(warning.places) for warning in alike[_MOST_ALIKE:]):
            yield row(joined([f"and {rest:,} more of the kind ", code(rule), text("; the job's log has them all")]))
