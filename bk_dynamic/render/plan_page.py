"""A Plan as a page."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from bk_dynamic.model.plan import RUN, SKIPPED, Plan, PlannedStep
from bk_dynamic.model.review import Review
from bk_dynamic.model.text import count
from bk_dynamic.render.labels import label_of
from bk_dynamic.render.markup import escaped, joined, lines, link, tag
from bk_dynamic.render.page import bar, chart, code, figures, folded, legend, page, prose, row, section, table
from bk_dynamic.render.review import review_phrase
from bk_dynamic.render.review_rows import review_cells
from bk_dynamic.render.timeline import UNMEASURED_MINUTES, Slot, timeline
from bk_dynamic.render.wording import (
    UNWATCHED,
    by_fate,
    changed_file_lists,
    changes_phrase,
    details,
    fate_of,
    grouped_warnings,
    jobs_of,
    lane_phrase,
    places_by_file,
    saving_phrase,
)

_MOST_LINES = 500
_OPEN_UP_TO = 10
_BARS_UP_TO = 25
_BASES = {"timings": "about {} min", "timeout": "up to {} min", "none": "unknown time", "person": "waits for a person"}


def plan_page(plan: Plan) -> Markup:
    slots = timeline(plan)
    lanes = [
        row(tag("span", lane.name, class_=f"word {RUN if lane.triggered else SKIPPED}"), prose(lane_phrase(lane)))
        for lane in sorted(plan.lanes, key=lambda lane: not lane.triggered)
    ]
    warnings = [
        row(prose(warning.message), _lines(places_by_file(warning.places)))
        for warning in grouped_warnings(plan.warnings)
    ]
    triggered = ", ".join(lane.name for lane in plan.triggered) or "none is triggered"
    sections = [
        _totals(plan, slots),
        _files(UNWATCHED, plan.unwatched, shown=len(plan.unwatched) <= _OPEN_UP_TO) if plan.unwatched else None,
        folded(
            f"Warnings ({len(plan.warnings):,})",
            table(("What", "Where"), warnings, stacks=True),
            shown=len(warnings) <= 3,
        )
        if warnings
        else None,
        _review(plan.review) if plan.review else None,
        _timeline(slots) if slots else section("Nothing runs", tag("p", plan.why_nothing_runs())),
        _steps(plan) if plan.steps else None,
        folded(f"Lanes: {triggered}", table(("Lane", "Why"), lanes, stacks=True), shown=not plan.triggered),
        *(_files(title, files) for title, files in changed_file_lists(plan).items()),
    ]
    return page(f"Plan for {plan.build.describe()}", changes_phrase(plan.changes), sections)


def _totals(plan: Plan, slots: list[Slot]) -> Markup:
    steps = by_fate(plan)
    running = steps.get("runs", [])
    jobs, devices = jobs_of(running), sum(devices for _, devices in plan.hardware_use().values())
    totals = [
        (f"{len(running):,} of {len(plan.steps):,}", "steps run"),
        (f"{jobs:,}", "job" if jobs == 1 else "jobs"),
    ]
    if plan.has_presets:
        totals.append((f"{devices:,}", "device" if devices == 1 else "devices"))
    totals += [(f"{len(each):,}", fate) for fate, each in steps.items() if fate not in ("runs", "skipped")]
    if any(slot.basis in ("timings", "timeout") for slot in slots):
        totals.append(_critical_path(slots))
    saving = saving_phrase(plan)
    return figures(totals, f"{saving}." if saving else "")


def _files(title: str, files: Sequence[str], shown: bool = False) -> Markup:
    return folded(f"{title} ({len(files):,})", _lines(files), shown=shown)


def _review(review: Review) -> Markup:
    rows = [row(*cells) for cells in review_cells(review, escaped, _diff_line)]
    return section(review_phrase(review), table(("Steps", "Fields"), rows, stacks=True) if rows else "")


def _diff_line(line: str) -> Markup:
    return tag("code", line, class_={"+ ": "added", "- ": "removed"}.get(line[:2]))


def _lines(names: Sequence[str]) -> Markup:
    more = [f"and {len(names) - _MOST_LINES:,} more"] if len(names) > _MOST_LINES else []
    return lines([*map(code, names[:_MOST_LINES]), *more])


def _critical_path(slots: list[Slot]) -> tuple[str, str]:
    """Give its figure. A timeout is a bound, and the minutes drawn for a step with nothing known are not even that."""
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
        tag("i", f"{n * tick:g}" if n else "0 min", style=f"left:{n * tick / total:.2%}")
        for n in range(math.ceil(total * 0.92 / tick))
    )
    rows = []
    for slot in slots:
        applies = {"hot": slot.critical, "guess": slot.basis != "timings", "thin": len(slot.minutes) > 1}
        kinds = " ".join(kind for kind in applies if applies[kind])
        bars = joined(bar(minutes, total, kinds, slot.start) for minutes in slot.minutes[:64])
        jobs = f"{len(slot.minutes):,} jobs, " if len(slot.minutes) > 1 else ""
        rows.append((label_of(slot.step), bars, jobs + _BASES[slot.basis].format(f"{max(slot.minutes):.0f}")))
    guess = f"the timeout, or {UNMEASURED_MINUTES:g} min without one"
    key = legend("If no job waits for an agent.", {"hot": "critical path", "": "from timings", "guess": guess})
    return folded(f"Timeline ({count(len(slots), 'step')})", key, chart(rows, axis), shown=len(slots) <= _BARS_UP_TO)


def _steps(plan: Plan) -> Markup:
    steps, with_hardware = by_fate(plan), plan.has_presets
    boxes = (tag("label", tag("input", type="checkbox", value=fate, checked=True), f" {fate}") for fate in steps)
    search = tag("input", id="search", type="search", placeholder="Filter by any word", aria_label="Filter")
    filters = tag("div", search, *boxes, tag("span", id="shown", class_="soft"), class_="filters")
    header = ("Verdict", "Step", "Lanes", "Hardware", "Why") if with_hardware else ("Verdict", "Step", "Lanes", "Why")
    rows = [_step(step, with_hardware) for each in steps.values() for step in each]
    return section("Steps", filters, table(header, rows, stacks=True))


def _step(step: PlannedStep, with_hardware: bool) -> Markup:
    words = {"in": ", ".join(step.lanes) or "support"}  # By the word that page.css puts before each on a phone.
    if with_hardware:
        words["on"] = step.machine.name if step.machine else ""
    reason = link(step.reason.reused.url if step.reason.reused else "", step.reason.text)
    return row(
        tag("span", fate_of(step), class_=f"word {step.verdict}"),
        joined([label_of(step), tag("code", step.key, class_="soft")], " "),
        *(tag("span", word, class_=f"word soft {kind}") for kind, word in words.items()),
        lines([reason, *(tag("span", line, class_="soft") for line in details(step))]),
        data_verdict=fate_of(step),
    )
