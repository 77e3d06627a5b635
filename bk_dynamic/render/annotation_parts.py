"""The parts of an annotation. As in markup.py, a plain `str` is text.

Buildkite reads an annotation as Markdown, except within an HTML block that has no blank line. So text goes only there.
"""

import html
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from bk_dynamic.render.markup import NEWLINE, joined, tag
from bk_dynamic.render.terminal import printable

_LONGEST_CELL = 600


def annotation(headline: str, parts: Iterable[Markup]) -> str:
    """The whole body, as the agent takes it."""
    opening = tag("p", tag("strong", "bk-dynamic"), ": ", text(headline))
    return "\n\n".join([opening, *parts]) + "\n"


def folded(title: str, body: Markup, shown: bool = False) -> Markup:
    return tag("details", tag("summary", text(title)), NEWLINE, body, NEWLINE, open=shown)


def table(header: Sequence[str], rows: Sequence[Markup], room: int, total: int = 0) -> Markup:
    """A table of as many rows as fit in `room` bytes. `total` is how many there are, if `rows` holds only the first."""
    kept: list[Markup] = []
    for each in rows:
        room -= len(each.encode(errors="replace")) + 1
        if room < 0:
            break
        kept.append(each)
    if left_out := max(total, len(rows)) - len(kept):
        kept.append(row(f"and {left_out:,} more; the job's log or its artifacts have them all"))
    head = [tag("tr", *(tag("th", name) for name in header))] if header else []
    return tag("table", *(NEWLINE + each for each in (*head, *kept)), NEWLINE)


def row(*cells: str) -> Markup:
    return tag("tr", joined(tag("td", text(cell)) for cell in cells))


def text(value: str, most: int = _LONGEST_CELL) -> Markup:
    """Text as HTML. Long text loses its middle, since labels and paths often differ only at their ends."""
    if isinstance(value, Markup):
        return value
    shortened = value if len(value) <= most else f"{value[: most // 2]}...{value[-most // 2 :]}"
    return Markup(html.escape(printable(shortened), quote=False).replace("`", "&#96;"))


def code(value: str, most: int = _LONGEST_CELL) -> Markup:
    return tag("code", text(value, most))
