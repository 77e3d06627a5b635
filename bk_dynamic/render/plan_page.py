"""A Plan as a page."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.markup import escaped, joined, lines, link, tag
from bk_dynamic.render.page import bar, chart, code, figures, legend, page, row, section, table
from bk_dynamic.render.review import review_phrase
from bk_dynamic.render.review_rows import REVIEW_HEADER, review_cells
from bk_dynamic.render.timeline import UNMEASURED_MINUTES, Slot, timeline
from bk_dynamic.render.wording import (
    changes_phrase,
    details,
    file_lists,
    grouped_warnings,
    lane_phrase,
    places_by_file,
    saved_phrase,
    sections,
)

_VERDICTS = {RUN: "runs", BLOCKED: "offered", SKIPPED: "skipped"}
_MOST_LINES = 500
_BASES = {"timings": "{} min", "timeout": "up to {} min", "none": "not known", "person": "waits for a person"}


def plan_page(plan: Plan) -> Markup:
    slots, running = timeline(plan), plan.having(RUN)
    totals = [
        (f"{len(running):,} of {len(plan.steps):,}", "steps run"),
        (f"{sum(step.jobs for step in running):,}", "jobs"),
        (f"{sum(devices for _, devices in plan.hardware_use().values()):,}", "devices"),
        (f"{len(plan.having(BLOCKED)):,}", "offered"),
        *([(f"{len(plan.reused):,}", "reused")] if plan.reused else []),
        *(
            [(saved, "saved by reuse")]
            if (saved := saved_phrase([s for s in plan.reused if s.reason.reused and s.reason.reused.minutes]))
            else []
        ),
        *([_critical_path(slots)] if slots else []),
    ]
    lanes = [
        row(tag("span", lane.name, class_=RUN if lane.triggered else SKIPPED), lane_phrase(lane)) for lane in plan.lanes
    ]
    warnings = [
        row(_lines(places_by_file(warning.places)), warning.message) for warning in grouped_warnings(plan.warnings)
    ]
    sections = [
        figures(totals),
        _review(plan.review) if plan.review else None,
        _timeline(slots) if slots else section("Nothing runs", tag("p", plan.why_nothing_runs())),
        _steps(plan),
        section("Lanes", table(("Lane", "Why"), lanes)),
        section("Warnings", table(("Where", "What"), warnings)) if warnings else None,
        *(section(f"{title} ({len(files):,})", _lines(files)) for title, files in file_lists(plan).items()),
    ]
    return page(f"Plan for {plan.build.describe()}", changes_phrase(plan.changes), sections)


def _review(review: Review) -> Markup:
    rows = [row(*cells) for cells in review_cells(review, escaped, code)]
    return section(review_phrase(review), table(REVIEW_HEADER, rows) if rows else "")


def _lines(names: Sequence[str]) -> Markup:
    more = [f"and {len(names) - _MOST_LINES:,} more"] if len(names) > _MOST_LINES else []
    return lines([*map(code, names[:_MOST_LINES]), *more])


def _critical_path(slots: list[Slot]) -> tuple[str, str]:
    """A timeout is a bound, and the minutes drawn for a step with nothing known are not even that."""
    bases, minutes = {slot.basis for slot in slots if slot.critical}, max(slot.end for slot in slots)
    if "none" in bases:
        return "not known", "critical path; a step on it has no timings or timeout"
    if "timeout" in bases:
        return f"up to {minutes:,.0f} min", "critical path, bounded by timeouts"
    return f"{minutes:,.0f} min", "critical path, estimated from timings"


def _timeline(slots: list[Slot]) -> Markup:
    total = max(slot.end for slot in slots) or 1.0
    unit = 10 ** math.floor(math.log10(total / 6))
    tick = next((step * unit for step in (1, 2, 5) if step * unit >= total / 6), 10 * unit)
    axis = joined(
        tag("i", f"{n * tick:g} min", style=f"left:{n * tick / total:.2%}")
        for n in range(math.ceil(total * 0.92 / tick))
    )
    rows = []
    for slot in slots:
        kinds = " ".join(
            ["hot"] * slot.critical + ["guess"] * (slot.basis != "timings") + ["thin"] * (len(slot.minutes) > 1)
        )
        bars = joined(bar(minutes, total, kinds, slot.start) for minutes in slot.minutes[:64])
        jobs = f"{len(slot.minutes)} x " if len(slot.minutes) > 1 else ""
        rows.append((slot.step.label, bars, jobs + _BASES[slot.basis].format(f"{max(slot.minutes):.0f}")))
    guess = f"the timeout, or {UNMEASURED_MINUTES:g} min without one"
    key = legend("With enough agents.", {"hot": "critical path", "": "from timings", "guess": guess})
    return section(f"Timeline ({count(len(slots), 'step')})", key, chart(rows, axis))


def _steps(plan: Plan) -> Markup:
    boxes = (
        tag("label", tag("input", type="checkbox", value=key, checked=True), f" {name}")
        for key, name in _VERDICTS.items()
    )
    hint = "Filter by step, lane, hardware or reason"
    search = tag("input", id="search", type="search", placeholder=hint, aria_label="Filter")
    rows = [_step(step) for steps in sections(plan).values() for step in steps]
    filters = tag("div", search, *boxes, tag("span", id="shown", class_="soft"), class_="filters")
    return section("Steps", filters, table(("Verdict", "Step", "Lanes", "Hardware", "Why"), rows))


def _step(step: PlannedStep) -> Markup:
    reason = link(step.reason.reused.url if step.reason.reused else "", step.reason.text)
    return row(
        tag("span", "reused" if step.reason.reused else _VERDICTS[step.verdict], class_=step.verdict),
        joined([step.label, tag("code", step.key, class_="soft")], " "),
        tag("span", ", ".join(step.lanes) or "support", class_="word"),
        tag("span", step.machine.name if step.machine else "", class_="word"),
        lines([reason, *(tag("span", line, class_="soft") for line in details(step))]),
        data_verdict=step.verdict,
    )
