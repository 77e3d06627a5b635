"""The parts of an annotation. As in markup.py, a plain `str` is text.

Buildkite reads an annotation as Markdown, except within an HTML block that has no blank line. So text goes only there.
"""

import html
import re
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from bk_dynamic.render.markup import NEWLINE, joined, tag
from bk_dynamic.render.terminal import printable

_LONGEST_TEXT = 600
_ITEM_BYTES = 22  # Of the tags around it.


def annotation(headline: str, parts: Iterable[Markup]) -> str:
    """The whole body, as the agent takes it."""
    opening = tag("p", tag("strong", "bk-dynamic"), ": ", text(headline))
    return "\n\n".join([opening, *parts]) + "\n"


def folded(title: str, body: Markup, shown: bool = False) -> Markup:
    return tag("details", tag("summary", text(title)), NEWLINE, body, NEWLINE, open=shown)


def listing(items: Sequence[Markup], room: int, total: int = 0) -> Markup:
    """List as many items as fit in `room` bytes. `total` is how many there are, if `items` holds only the first."""
    kept: list[Markup] = []
    for each in items:
        room -= len(each.encode(errors="replace")) + _ITEM_BYTES
        if room < 0:
            break
        kept.append(each)
    if left_out := max(total, len(items)) - len(kept):
        kept.append(text(f"and {left_out:,} more; the job's log or its artifacts have them all"))
    return bullets(kept)


def bullets(items: Iterable[str]) -> Markup:
    """Make a list that fits a phone. A long name scrolls within it, where in a table it would widen every row."""
    return tag("ul", *(NEWLINE + tag("li", each, class_="mb1") for each in items), NEWLINE, class_="overflow-auto")


def preformatted(lines: Iterable[str], most: int = _LONGEST_TEXT) -> Markup:
    return tag("pre", tag("code", joined((text(line, most) for line in lines if line.strip()), NEWLINE)))


def prose(message: str, most: int = _LONGEST_TEXT) -> Markup:
    """Write one of our own messages, with what it has in backticks set as code."""
    parts = re.split(r"`([^`]+)`", message)
    return joined(code(part, most) if index % 2 else text(part, most) for index, part in enumerate(parts))


def text(value: str, most: int = _LONGEST_TEXT) -> Markup:
    """Text as HTML. Long text loses its middle, since labels and paths often differ only at their ends."""
    if isinstance(value, Markup):
        return value
    shortened = value if len(value) <= most else f"{value[: most // 2]}...{value[-most // 2 :]}"
    return Markup(html.escape(printable(shortened), quote=False).replace("`", "&#96;"))


def code(value: str, most: int = _LONGEST_TEXT) -> Markup:
    return tag("code", text(value, most))
