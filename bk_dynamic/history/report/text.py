"""The report for a terminal, and as Markdown."""

import re
import textwrap
from collections.abc import Iterator
from urllib.parse import quote

from bk_dynamic.history.report import tables, wording
from bk_dynamic.history.report.model import Report
from bk_dynamic.history.report.tables import Table, Words
from bk_dynamic.render.terminal import Page, printable

_ROWS, _WIDTH = 15, 110
_MARKDOWN = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")  # An underscore within a word means nothing.


def report_text(report: Report, colour: bool) -> str:
    page = Page(colour)
    page.line(wording.title(report), "bold", f": {wording.subtitle(report)}")
    for line in _opening(report):
        page.line(line)
    for table in _tables(report):
        page.heading(table.title)
        rows = table.rows[:_ROWS]
        if rows and len(table.numbers) == len(table.header) - 1:
            page.table([table.header, *([cell[0].text for cell in row] for row in rows)], table.numbers)
        else:
            for line in _as_list(table):
                page.line(line)
        if note := _note(table):
            page.line(f"  {note}", "dim")
    page.heading("About these figures")
    for note in _notes(report):
        for line in _wrapped(note, "  "):
            page.line(line)
    for warning in report.warnings:
        page.line("warning: ", "yellow", warning)
    return str(page)


def report_markdown(report: Report) -> str:
    parts = [f"# {_escaped(wording.title(report))}", wording.subtitle(report), *map(_escaped, _opening(report))]
    parts += [f"**Warning:** {_escaped(warning)}" for warning in report.warnings]
    for table in _tables(report):
        parts.append(f"## {table.title}")
        if table.rows:
            rule = ["--:" if n in table.numbers else "---" for n in range(len(table.header))]
            rows = (["<br>".join(map(_markdown, cell)) for cell in row] for row in table.rows[:_ROWS])
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in (table.header, rule, *rows)))
        parts += filter(None, [_note(table)])
    return "\n\n".join([*parts, "## About these figures", "\n".join(f"- {_escaped(note)}" for note in _notes(report))])


def _opening(report: Report) -> list[str]:
    return [wording.MADE_UP] * report.period.is_made_up + wording.headline(report)


def _notes(report: Report) -> list[str]:
    return [*wording.method(report), wording.ESTIMATED]


def _tables(report: Report) -> list[Table]:
    every = [
        tables.advice_table(report),
        tables.broken_table(report),
        tables.culprits_table(report),
        tables.flaky_table(report),
        tables.costs_table("Week", dict(reversed(list(report.by_week.items()))), report),
        tables.costs_table("Lane", report.by_lane, report),
        tables.costs_table("Hardware", report.by_hardware if report.counts_devices else {}, report),
        tables.steps_table(report),
        tables.deferred_table(report),
        tables.late_table(report),
    ]
    return [table for table in every if table.rows or table.if_empty]


def _note(table: Table) -> str:
    if len(table.rows) > _ROWS:
        return f"And {len(table.rows) - _ROWS:,} more, which --format json lists."
    return "" if table.rows else table.if_empty


def _as_list(table: Table) -> Iterator[str]:
    """Lay out a table whose cells are too long to stand side by side."""
    for first, *cells in table.rows[:_ROWS]:
        yield f"  {first[0].text}"
        yield from (f"      {words.text}" for words in first[1:])
        for name, cell in zip(table.header[1:], cells, strict=True):
            label = f"{name}: " if len(cells) > 1 else ""
            yield from _wrapped(label + "; ".join(words.text for words in cell).replace(":; ", ": "), "      ")


def _wrapped(text: str, indent: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(printable(text))


def _markdown(words: Words) -> str:
    if re.fullmatch(r"https?://\S+", words.url):
        return f"[{_escaped(words.text)}]({quote(words.url, safe=':/#?=&%')})"
    return _escaped(words.text)


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).replace("&", "&amp;").replace("<", "&lt;")
