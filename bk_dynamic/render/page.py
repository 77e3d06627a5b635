"""The frame and the parts of a self-contained HTML page. Arguments are HTML unless they are called text."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from bk_dynamic.render.terminal import printable

_NO_NETWORK = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def text(value: object) -> str:
    return escape(printable(str(value)))


def page(title_text: str, subtitle_text: str, sections: Iterable[str]) -> str:
    style, script = (files("bk_dynamic.render").joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_NO_NETWORK}">
<title>{text(title_text)}</title><style>{style}</style></head>
<body><h1>{text(title_text)}</h1><p class="soft">{text(subtitle_text)}</p>
{chr(10).join(filter(None, sections))}
<script>{script}</script></body></html>"""


def section(title_text: str, *parts: str) -> str:
    return f"<section><h2>{text(title_text)}</h2>{''.join(parts)}</section>"


def figures(pairs_text: Iterable[tuple[str, str]]) -> str:
    cells = "".join(f"<div><b>{text(figure)}</b>{text(name)}</div>" for figure, name in pairs_text)
    return f'<section class="figures">{cells}</section>'


def table(header: Sequence[str], rows: Iterable[str]) -> str:
    return f"<table><tr>{''.join(f'<th>{name}</th>' for name in header)}</tr>{chr(10).join(rows)}</table>"


def row(*cells: str, attributes: str = "") -> str:
    return f"<tr{attributes}>{''.join(f'<td>{cell} </td>' for cell in cells)}</tr>"


def chart(rows: Iterable[tuple[str, str, str]], axis: str = "") -> str:
    """Each row is a name as text, bars, and a figure as text."""
    cells = (
        f'<span title="{text(name)}">{text(name)}</span><div class="lane">{bars}</div>'
        f'<span class="soft">{text(figure)}</span>'
        for name, bars, figure in rows
    )
    top = f'<span></span><div class="axis">{axis}</div><span></span>' if axis else ""
    return f'<div class="chart">{top}{"".join(cells)}</div>'


def bar(length: float, scale: float, kinds: str = "", start: float = 0.0) -> str:
    scale = scale or 1.0
    return f'<i class="bar {kinds}" style="margin-left:{start / scale:.2%};width:{length / scale:.2%}"></i>'
