"""The one way to build HTML, for pages and annotations: a `Markup` is HTML, and any other `str` is text to escape."""

import html
import re
from collections.abc import Iterable

from markupsafe import Markup

from bk_dynamic.render.terminal import printable

NEWLINE = Markup("\n")
_WITHOUT_END_TAG = ("br", "input", "meta")


def escaped(value: str) -> Markup:
    """Text as HTML, with its control characters spelt out. HTML stays as it is."""
    return value if isinstance(value, Markup) else Markup(html.escape(printable(value)))


def tag(name: str, /, *children: str, **attributes: str | bool | None) -> Markup:
    """One element. Write `class_` for `class` and `data_x` for `data-x`; True gives a bare attribute, False none."""
    opening = name
    for key, value in attributes.items():
        attribute = key.rstrip("_").replace("_", "-")
        if isinstance(value, str):
            opening += f' {attribute}="{escaped(value)}"'
        elif value:
            opening += f" {attribute}"
    if name in _WITHOUT_END_TAG:
        return Markup(f"<{opening}>")
    return Markup(f"<{opening}>{joined(children)}</{name}>")


def joined(parts: Iterable[str], separator: str = "") -> Markup:
    """Use this in place of `str.join` and f-strings, which turn HTML back into text."""
    return Markup(str(escaped(separator)).join(map(escaped, parts)))


def lines(parts: Iterable[str]) -> Markup:
    return joined(parts, tag("br"))


def link(url: str, content: str) -> Markup:
    """A link to a web page. Any other address, which a store or a variable might hold, gives the content alone."""
    return tag("a", content, href=url) if re.fullmatch(r"https?://\S+", url) else escaped(content)
