"""A Plan, or the reason why there is none, as a build annotation."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from markupsafe import Markup

from bk_dynamic.model.plan import RUN, SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.annotation_parts import annotation, code, folded, row, table, text
from bk_dynamic.render.markup import joined, lines, link, tag
from bk_dynamic.render.review import review_phrase
from bk_dynamic.render.review_rows import REVIEW_HEADER, review_cells
from bk_dynamic.render.wording import (
    changes_phrase,
    details,
    file_lists,
    grouped_warnings,
    lane_phrase,
    places_by_file,
    sections,
    totals_phrase,
)

# With seven other sections, under Buildkite's 1 MiB.
_RUNNING_BYTES = 300_000
_OTHER_BYTES = 100_000
_OPEN_UP_TO = 25
_MOST_FILES = 300
_MOST_ALIKE = 3


def plan_annotation(plan: Plan, page: str | None = None) -> str:
    """`page` is the artifact to link to."""
    lanes = [
        row(
            code(lane.name),
            text(lane_phrase(lane)),
            text(changes_phrase(lane.changes)) if lane.changes else "",
        )
        for lane in plan.lanes
    ]
    headline = text(totals_phrase(plan)) + "."
    if page:
        headline += joined([" ", tag("a", text("Open the plan's page"), href=f"artifact://{page}"), "."])
    parts = [table(("Lane", "Why", "Changes"), lanes, _OTHER_BYTES)]
    if plan.warnings:
        rows = list(_warnings(plan))
        parts.append(
            folded(f"Warnings ({len(plan.warnings):,})", table(("What", "Where"), rows, _OTHER_BYTES), len(rows) <= 3)
        )
    if plan.review:
        parts.append(review_annotation(plan.review))
    for heading, steps in sections(plan).items():
        running = steps[0].verdict == RUN
        body = table(("Step", "Hardware", "Why"), list(map(_step, steps)), _RUNNING_BYTES if running else _OTHER_BYTES)
        parts.append(folded(f"{heading} ({len(steps):,})", body, running and len(steps) <= _OPEN_UP_TO))
    lists = file_lists(plan)
    for title, files in lists.items():
        rows = [row(code(file)) for file in files[:_MOST_FILES]]
        parts.append(folded(f"{title} ({len(files):,})", table((), rows, _OTHER_BYTES // len(lists), len(files))))
    return annotation(headline, parts)


def review_annotation(review: Review) -> Markup:
    rows = [row(*cells) for cells in review_cells(review, text, code)]
    if not rows:
        return tag("p", text(review_phrase(review)))
    return folded(review_phrase(review), table(REVIEW_HEADER, rows, _OTHER_BYTES), len(rows) <= _OPEN_UP_TO)


def plan_style(plan: Plan) -> str:
    unknown = any(step.reason.code == "unknown-changes" and step.verdict != SKIPPED for step in plan.steps)
    return "warning" if plan.warnings or unknown else "info"


def report_annotation(title: str, report: Sequence[str]) -> str:
    rows = [row(code(line, 2000)) for line in report if line.strip()]
    return annotation(title, [table((), rows, 900_000)])


def _step(step: PlannedStep) -> Markup:
    reason = link(step.reason.reused.url if step.reason.reused else "", text(step.reason.text))
    why = lines([reason, *map(text, details(step))])
    return row(lines([text(step.label), code(step.key)]), step.machine.name if step.machine else "", why)


def _warnings(plan: Plan) -> Iterator[Markup]:
    for rule, of_rule in groupby(grouped_warnings(plan.warnings), key=lambda warning: warning.rule):
        alike = list(of_rule)
        for warning in alike[:_MOST_ALIKE]:
            files = places_by_file(warning.places)
            more = [f"and {count(len(files[_MOST_ALIKE:]), 'more file')}"] if files[_MOST_ALIKE:] else []
            yield row(text(warning.message), lines([*map(code, files[:_MOST_ALIKE]), *more]))
        if rest := sum(len(warning.places) for warning in alike[_MOST_ALIKE:]):
            yield row(joined([f"and {rest:,} more of the kind ", code(rule), text("; the job's log has them all")]), "")
