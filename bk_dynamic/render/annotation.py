"""A Plan, or the reason why there is none, as a build annotation."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from markupsafe import Markup

from bk_dynamic.model.plan import SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.annotation_parts import annotation, code, folded, listing, preformatted, prose, text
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
_MOST_LINES = 100  # Of one block, since a block that does not fit is left out whole.
_MOST_ALIKE = 3


def plan_annotation(plan: Plan, page: str | None = None) -> str:
    """Write the annotation, which opens on what runs. `page` is the artifact to link to."""
    sentences: list[str] = [text(phrase) for phrase in (totals_phrase(plan), saving_phrase(plan)) if phrase]
    if page:
        sentences.append(tag("a", text("Open the plan's page"), href=f"artifact://{page}"))
    parts = []
    if plan.warnings:
        items = list(_warnings(plan))
        parts.append(folded(f"Warnings ({len(plan.warnings):,})", listing(items, _OTHER_BYTES), len(items) <= 3))
    if plan.unwatched:
        parts.append(_files(UNWATCHED, plan.unwatched, _OTHER_BYTES // 2, len(plan.unwatched) <= _MOST_ALIKE))
    for fate, steps in by_fate(plan).items():
        body = listing(list(map(_step, steps)), _RUNNING_BYTES if fate == "runs" else _OTHER_BYTES)
        parts.append(folded(f"{HEADINGS[fate]} ({len(steps):,})", body, fate == "runs" and len(steps) <= _OPEN_UP_TO))
    if plan.review:
        parts.append(review_annotation(plan.review))
    parts.append(_lanes(plan))
    lists = changed_file_lists(plan)
    parts += [_files(title, files, _OTHER_BYTES // 2 // len(lists)) for title, files in lists.items()]
    return annotation(joined(sentences, ". ") + ".", parts)


def review_annotation(review: Review) -> Markup:
    items = [lines(cells) for cells in review_cells(review, text, code)]
    if not items:
        return tag("p", text(review_phrase(review)))
    return folded(review_phrase(review), listing(items, _OTHER_BYTES), len(items) <= _OPEN_UP_TO)


def plan_style(plan: Plan) -> str:
    unknown = any(step.reason.code == "unknown-changes" and step.verdict != SKIPPED for step in plan.steps)
    return "warning" if plan.warnings or unknown else "info"


def report_annotation(title: str, report: Sequence[str]) -> str:
    """List a report's lines. One with indented lines below it, such as YAML to paste, keeps its layout."""
    blocks: list[list[str]] = []
    for line in filter(str.strip, report):
        if line.startswith(" ") and blocks and len(blocks[-1]) < _MOST_LINES:
            blocks[-1].append(line)
        else:
            blocks.append([line])
    items = [preformatted(block, 2000) if block[-1].startswith(" ") else prose(block[0], 2000) for block in blocks]
    return annotation(title, [listing(items, 900_000)])


def _step(step: PlannedStep) -> Markup:
    reason = link(step.reason.reused.url if step.reason.reused else "", text(step.reason.text))
    names = [tag("strong", text(label_of(step))), code(step.key)]
    if step.machine:
        names.append(text(f"on {step.machine.name}"))
    return lines([joined(names, " "), reason, *map(text, details(step))])


def _lanes(plan: Plan) -> Markup:
    items = []
    for lane in sorted(plan.lanes, key=lambda lane: not lane.triggered):
        phrases = [lane_phrase(lane), changes_phrase(lane.changes)] if lane.changes else [lane_phrase(lane)]
        items.append(code(lane.name) + " is " + lines(map(prose, phrases)))
    title = f"Lanes: {', '.join(lane.name for lane in plan.triggered) or 'none is triggered'}"
    return folded(title, listing(items, _OTHER_BYTES // 2), not plan.triggered)


def _files(title: str, files: Sequence[str], room: int, shown: bool = False) -> Markup:
    items = [code(file) for file in files[:_MOST_FILES]]
    return folded(f"{title} ({len(files):,})", listing(items, room, len(files)), shown)


def _warnings(plan: Plan) -> Iterator[Markup]:
    for rule, of_rule in groupby(grouped_warnings(plan.warnings), key=lambda warning: warning.rule):
        alike = list(of_rule)
        for warning in alike[:_MOST_ALIKE]:
            files = places_by_file(warning.places)
            more = [f"and {count(len(files[_MOST_ALIKE:]), 'more file')}"] if files[_MOST_ALIKE:] else []
            yield lines([prose(warning.message), *map(code, files[:_MOST_ALIKE]), *more])
        if rest := sum(len(warning.places) for warning in alike[_MOST_ALIKE:]):
            yield joined([f"and {rest:,} more of the kind ", code(rule), text("; the job's log has them all")])
