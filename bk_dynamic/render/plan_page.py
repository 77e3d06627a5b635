"""A Plan as a page."""

import math
from collections.abc import Sequence

from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.page import bar, chart, figures, page, row, section, table, text
from bk_dynamic.render.review import REVIEW_HEADER, review_cells, review_phrase
from bk_dynamic.render.timeline import UNMEASURED_MINUTES, Slot, timeline
from bk_dynamic.render.wording import (
    changes_phrase,
    details,
    file_lists,
    grouped_warnings,
    lane_phrase,
    linked_reason,
    places_by_file,
    saved_phrase,
    sections,
)

_VERDICTS = {RUN: "runs", BLOCKED: "offered", SKIPPED: "skipped"}
_MOST_LINES = 500
_BASES = {"timings": "{} min", "timeout": "up to {} min", "none": "not known", "person": "waits for a person"}


def plan_page(plan: Plan) -> str:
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
        row(f'<span class="{RUN if lane.triggered else SKIPPED}">{text(lane.name)}</span>', text(lane_phrase(lane)))
        for lane in plan.lanes
    ]
    warnings = [
        row(_lines(places_by_file(warning.places)), text(warning.message))
        for warning in grouped_warnings(plan.warnings)
    ]
    sections = [
        figures(totals),
        _review(plan.review) if plan.review else "",
        _timeline(slots) if slots else section("Nothing runs", f"<p>{text(plan.why_nothing_runs())}</p>"),
        _steps(plan),
        section("Lanes", table(("Lane", "Why"), lanes)),
        section("Warnings", table(("Where", "What"), warnings)) if warnings else "",
        *(section(f"{title} ({len(files):,})", _lines(files)) for title, files in file_lists(plan).items()),
    ]
    return page(f"Plan for {plan.build.describe()}", changes_phrase(plan.changes), sections)


def _review(review: Review) -> str:
    rows = [row(*cells) for cells in review_cells(review, text, _code)]
    return section(review_phrase(review), table(REVIEW_HEADER, rows) if rows else "")


def _code(name: str) -> str:
    return f"<code>{text(name)}</code>"


def _lines(names: Sequence[str]) -> str:
    more = [f"and {len(names) - _MOST_LINES:,} more"] if len(names) > _MOST_LINES else []
    return "<br>".join([*map(_code, names[:_MOST_LINES]), *more])


def _critical_path(slots: list[Slot]) -> tuple[str, str]:
    """A timeout is a bound, and the minutes drawn for a step with nothing known are not even that."""
    bases, minutes = {slot.basis for slot in slots if slot.critical}, max(slot.end for slot in slots)
    if "none" in bases:
        return "not known", "critical path; a step on it has no timings or timeout"
    if "timeout" in bases:
        return f"up to {minutes:,.0f} min", "critical path, bounded by timeouts"
    return f"{minutes:,.0f} min", "critical path, estimated from timings"


def _timeline(slots: list[Slot]) -> str:
    total = max(slot.end for slot in slots) or 1.0
    unit = 10 ** math.floor(math.log10(total / 6))
    tick = next((step * unit for step in (1, 2, 5) if step * unit >= total / 6), 10 * unit)
    axis = "".join(
        f'<i style="left:{n * tick / total:.2%}">{n * tick:g} min</i>' for n in range(math.ceil(total * 0.92 / tick))
    )
    rows = []
    for slot in slots:
        kinds = " ".join(
            ["hot"] * slot.critical + ["guess"] * (slot.basis != "timings") + ["thin"] * (len(slot.minutes) > 1)
        )
        bars = "".join(bar(minutes, total, kinds, slot.start) for minutes in slot.minutes[:64])
        jobs = f"{len(slot.minutes)} x " if len(slot.minutes) > 1 else ""
        rows.append((slot.step.label, bars, jobs + _BASES[slot.basis].format(f"{max(slot.minutes):.0f}")))
    key = (
        '<p class="soft key">With enough agents.<i class="bar hot"></i>critical path<i class="bar"></i>from timings'
        f'<i class="bar guess"></i>the timeout, or {UNMEASURED_MINUTES:g} min without one</p>'
    )
    return section(f"Timeline ({count(len(slots), 'step')})", key, chart(rows, axis))


def _steps(plan: Plan) -> str:
    boxes = "".join(
        f'<label><input type="checkbox" value="{key}" checked> {name}</label>' for key, name in _VERDICTS.items()
    )
    search = (
        '<input id="search" type="search" placeholder="Filter by step, lane, hardware or reason" aria-label="Filter">'
    )
    rows = [_step(step) for steps in sections(plan).values() for step in steps]
    filters = f'<div class="filters">{search}{boxes}<span id="shown" class="soft"></span></div>'
    return section("Steps", filters, table(("Verdict", "Step", "Lanes", "Hardware", "Why"), rows))


def _step(step: PlannedStep) -> str:
    return row(
        f'<span class="{step.verdict}">{"reused" if step.reason.reused else _VERDICTS[step.verdict]}</span>',
        f'{text(step.label)} <code class="soft">{text(step.key)}</code>',
        f'<span class="word">{text(", ".join(step.lanes) or "support")}</span>',
        f'<span class="word">{text(step.machine.name if step.machine else "")}</span>',
        linked_reason(step, text) + "".join(f'<br><span class="soft">{text(line)}</span>' for line in details(step)),
        attributes=f' data-verdict="{step.verdict}"',
    )
