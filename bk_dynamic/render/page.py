"""The frame and the parts of a self-contained HTML page. As in markup.py, a plain `str` is text."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from markupsafe import Markup

from bk_dynamic.render.markup import NEWLINE, escaped, joined, tag

_FRAME = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1><p class="soft">{subtitle}</p>
{sections}
<script>{script}</script></body></html>""")
_NO_NETWORK = Markup("default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'")


def page(title: str, subtitle: str, sections: Iterable[Markup | None]) -> Markup:
    return _FRAME.format(
        policy=_NO_NETWORK,
        title=escaped(title),
        subtitle=escaped(subtitle),
        sections=joined(filter(None, sections), NEWLINE),
        style=_own_file("page.css"),
        script=_own_file("page.js"),
    )


def section(title: str, *parts: str) -> Markup:
    return tag("section", tag("h2", title), *parts)


def folded(title: str, *parts: str, shown: bool = False) -> Markup:
    """A section that opens at a click."""
    return tag("section", tag("details", tag("summary", tag("h2", title)), *parts, open=shown))


def figures(pairs: Iterable[tuple[str, str]], note: str = "") -> Markup:
    """Headline figures, each with what it counts, above a sentence about them."""
    cells = (tag("div", tag("b", figure), name) for figure, name in pairs)
    return tag("section", *cells, tag("p", note) if note else "", class_="figures")


def table(header: Sequence[str], rows: Iterable[Markup], stacks: bool = False) -> Markup:
    """A table. On a phone, one that `stacks` loses its header and runs each row's cells on; others scroll sideways."""
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("table", head, joined(rows, NEWLINE), class_="stacks" if stacks else None)


def row(*cells: str, **attributes: str) -> Markup:
    return tag("tr", *(tag("td", cell, " ") for cell in cells), **attributes)


def code(name: str) -> Markup:
    return tag("code", name)


def prose(text: str) -> Markup:
    """One of our own sentences, with what it has in backticks set as code."""
    return joined(code(part) if index % 2 else part for index, part in enumerate(text.split("`")))


def chart(rows: Iterable[tuple[str, Markup, str]], axis: Markup | None = None) -> Markup:
    """A bar chart. Each row is a name, its bars and a figure."""
    cells = [tag("span"), tag("div", axis, class_="axis"), tag("span")] if axis else []
    for name, bars, figure in rows:
        cells += [tag("span", name, title=name), tag("div", bars, class_="lane"), tag("span", figure, class_="soft")]
    return tag("div", *cells, class_="chart")


def bar(length: float, scale: float, kinds: str = "", start: float = 0.0) -> Markup:
    """A bar. `scale` is the length of the full width, and `kinds` are classes of `.bar` in page.css."""
    scale = scale or 1.0
    return tag("i", class_=f"bar {kinds}", style=f"margin-left:{start / scale:.2%};width:{length / scale:.2%}")


def legend(opening: str, meanings: dict[str, str]) -> Markup:
    """What each kind of bar means."""
    entries = (tag("span", tag("i", class_=f"bar {kinds}".strip()), meaning) for kinds, meaning in meanings.items())
    return tag("p", tag("span", opening), *entries, class_="soft key")


def _own_file(name: str) -> Markup:
    return Markup(files("bk_dynamic.render").joinpath(name).read_text("utf-8"))
