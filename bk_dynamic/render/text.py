"""A Plan for a contributor to read before pushing."""

import re
from collections import Counter
from collections.abc import Sequence

from bk_dynamic.model.plan import BLOCKED, RUN, Plan, PlannedLane, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.labels import label_of
from bk_dynamic.render.review import add_review
from bk_dynamic.render.terminal import Page, printable
from bk_dynamic.render.wording import (
    HEADINGS,
    UNWATCHED,
    by_fate,
    changes_phrase,
    details,
    gating_phrase,
    grouped_warnings,
    lane_phrase,
    places_by_file,
    saving_phrase,
    totals_phrase,
)

_MOST_FILES = 20
_SCREEN_LINES = 24
_STYLES = {RUN: "green", BLOCKED: "yellow"}


def plan_text(plan: Plan, colour: bool = False) -> str:
    """Open on what runs. A long plan ends on that too, since its top has scrolled away."""
    page = Page(colour)
    page.heading(totals_phrase(plan))
    add_opening(page, plan)
    add_files(page, UNWATCHED, plan.unwatched, _MOST_FILES, "--format json lists them")
    add_steps(page, plan)
    if plan.review:
        add_review(page, plan.review)
    add_warnings(page, plan)
    if plan.has_presets and plan.hardware_use():
        page.line()
        add_hardware(page, plan)
    if len(page) > _SCREEN_LINES:
        page.heading(totals_phrase(plan))
        add_saving(page, plan)
    return str(page)


def add_saving(page: Page, plan: Plan) -> None:
    if saving := saving_phrase(plan):
        page.line(saving, "green")


def add_opening(page: Page, plan: Plan) -> None:
    """Add what follows the totals. Lanes that are not triggered matter only if none is."""
    add_saving(page, plan)
    page.line(f"Plan for {plan.build.describe()}")
    page.line(f"  {changes_phrase(plan.changes)}")
    add_lanes(page, plan, plan.triggered or plan.lanes)


def review_text(review: Review, colour: bool) -> str:
    page = Page(colour)
    add_review(page, review)
    return str(page)


def add_steps(page: Page, plan: Plan) -> None:
    for fate, steps in by_fate(plan).items():
        page.heading(f"{HEADINGS[fate]} ({len(steps):,})")
        for step in steps:
            _step(page, step, len(plan.triggered) > 1)


def add_files(page: Page, title: str, files: Sequence[str], most: int, where_else: str) -> None:
    if files:
        page.heading(f"{title} ({len(files):,})")
    for file in files[:most]:
        page.line(f"  {file}")
    if len(files) > most:
        page.line(f"  and {len(files) - most:,} more; {where_else}", "dim")


def add_warnings(page: Page, plan: Plan) -> None:
    if plan.warnings:
        page.heading(f"Warnings ({len(plan.warnings):,})")
    for warning in grouped_warnings(plan.warnings):
        page.line(f"  {warning.places[0]}: {warning.message} [{warning.rule}]", "yellow")
        if warning.places[1:]:
            page.line(f"      also at {', '.join(places_by_file(warning.places[1:]))}", "dim")


def add_hardware(page: Page, plan: Plan) -> None:
    rows = [(name, *figures) for name, figures in plan.hardware_use().items()]
    page.table([("hardware", "jobs", "devices"), *rows], (1, 2))


def add_lanes(page: Page, plan: Plan, lanes: Sequence[PlannedLane]) -> None:
    width = max(len(lane.name) for lane in lanes)
    for lane in lanes:
        name = f"  {lane.name:{width}}  "
        if not lane.triggered:
            page.line(name + lane_phrase(lane), "dim")
            continue
        page.line(name, "green", lane_phrase(lane))
        if lane.changes and lane.changes != plan.changes:
            page.line(f"{'':{len(name)}}{changes_phrase(lane.changes)}")


def _step(page: Page, step: PlannedStep, name_lanes: bool) -> None:
    where = [step.key, *([step.machine.name] if step.machine else []), *(step.lanes if name_lanes else [])]
    page.line(f"  {label_of(step)}", _STYLES.get(step.verdict), f"  [{', '.join(where)}]", "dim")
    link = step.reason.reused.url if step.reason.reused else ""
    for text in (step.reason.text, *filter(None, [link]), *details(step)):
        page.line(f"      {text}", None if step.verdict in _STYLES else "dim")


def mirrors_text(plan: Plan) -> str:
    """List the mirrors in a Markdown table, which also reads well in a terminal, to paste into a pull request."""
    mirrors = [step for step in plan.steps if step.mirror]
    if not mirrors:
        return "No step of the triggered lanes has a mirror."
    rows = [("File", "Step", "Mirror", "Device", "Gating", "This change")]
    rows += [
        (
            step.place.file,
            label_of(step),
            step.mirror or "",
            step.machine.name if step.machine else "",
            gating_phrase(step),
            step.verdict,
        )
        for step in mirrors
    ]
    cells = [[_markdown_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
    totals, gating = Counter(row[3] for row in cells[2:]), Counter(row[3] for row in cells[2:] if row[4] == "yes")
    counts = [
        f"- {device or 'no preset'}: {count(totals[device], 'mirror')}, {gating[device]} gating"
        for device in sorted(totals)
    ]
    return "\n".join([*lines, "", *counts])


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\|`*<\[\]]|\b_|_\b)", r"\\\1", printable(text))
