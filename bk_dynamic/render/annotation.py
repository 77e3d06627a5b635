"""A Plan, or the reason why there is none, as a build annotation.

Users' text goes only into HTML blocks without a blank line, where Markdown is not read, and is escaped there.
"""

from collections.abc import Sequence
from html import escape

from bk_dynamic.model.plan import RUN, SKIPPED, Plan, PlannedStep
from bk_dynamic.render.terminal import printable
from bk_dynamic.render.wording import HEADINGS, changes_phrase, details, lane_phrase, totals_phrase

_SECTION_BYTES = {RUN: 400_000}  # With the five others, under Buildkite's 1 MiB.
_OTHER_BYTES = 110_000
_LONGEST_CELL = 600
_OPEN_UP_TO = 25


def plan_annotation(plan: Plan) -> str:
    lanes = [
        _row(
            _code(lane.name),
            _text(lane_phrase(lane)),
            _text(changes_phrase(lane.changes)) if lane.changes else "",
        )
        for lane in plan.lanes
    ]
    parts = [
        f"<p><strong>bk-dynamic</strong>: {_text(totals_phrase(plan))}</p>",
        _table(("Lane", "Why", "Changes"), lanes),
    ]
    if plan.warnings:
        rows = [_row(_code(str(warning.place)), _text(warning.message)) for warning in plan.warnings]
        parts.append(_folded("Warnings", ("Where", "What"), rows, len(rows) <= 5))
    for verdict, heading in HEADINGS.items():
        if steps := plan.having(verdict):
            shown = verdict == RUN and len(steps) <= _OPEN_UP_TO
            rows = list(map(_step, steps))
            parts.append(
                _folded(heading, ("Step", "Hardware", "Why"), rows, shown, _SECTION_BYTES.get(verdict, _OTHER_BYTES))
            )
    if plan.unwatched:
        parts.append(
            _folded("Changed files that no step watches", (), [_row(_code(file)) for file in plan.unwatched], False)
        )
    return "\n\n".join(parts) + "\n"


def plan_style(plan: Plan) -> str:
    unknown = any(step.reason.code == "unknown-changes" and step.verdict != SKIPPED for step in plan.steps)
    return "warning" if plan.warnings or unknown else "info"


def report_annotation(title: str, lines: Sequence[str]) -> str:
    rows = [_row(_code(line, 2000)) for line in lines if line.strip()]
    return f"<p><strong>bk-dynamic</strong>: {_text(title)}</p>\n\n{_table((), rows, 900_000)}\n"


def _step(step: PlannedStep) -> str:
    why = "<br>".join(map(_text, (step.reason.text, *details(step))))
    return _row(f"{_text(step.label)}<br>{_code(step.key)}", _text(step.machine.name if step.machine else ""), why)


def _folded(title: str, header: Sequence[str], rows: list[str], shown: bool, room: int = _OTHER_BYTES) -> str:
    opening = "<details open>" if shown else "<details>"
    return f"{opening}<summary>{title} ({len(rows):,})</summary>\n{_table(header, rows, room)}\n</details>"


def _table(header: Sequence[str], rows: list[str], room: int = _OTHER_BYTES) -> str:
    kept: list[str] = []
    for row in rows:
        if (room := room - len(row.encode(errors="replace")) - 1) < 0:
            kept.append(_row(f"and {len(rows) - len(kept):,} more; the job's log has them all"))
            break
        kept.append(row)
    head = [f"<tr>{''.join(f'<th>{name}</th>' for name in header)}</tr>"] if header else []
    return "\n".join(["<table>", *head, *kept, "</table>"])


def _row(*cells: str) -> str:
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _text(text: str, most: int = _LONGEST_CELL) -> str:
    shortened = text if len(text) <= most else text[:most] + "..."
    return escape(printable(shortened), quote=False).replace("`", "&#96;")


def _code(text: str, most: int = _LONGEST_CELL) -> str:
    return f"<code>{_text(text, most)}</code>"
