"""The parts of an annotation. Arguments are HTML unless they are called text.

Users' text goes only into HTML blocks without a blank line, where Markdown is not read, and is escaped there.
"""

from collections.abc import Sequence
from html import escape

from bk_dynamic.render.terminal import printable

_LONGEST_CELL = 600


def folded(title_text: str, body: str, shown: bool = False) -> str:
    return f"<details{' open' * shown}><summary>{text(title_text)}</summary>\n{body}\n</details>"


def table(header: Sequence[str], rows: Sequence[str], room: int, total: int = 0) -> str:
    """As many rows as fit in `room` bytes. `total` is how many there are, if `rows` holds only the first."""
    kept: list[str] = []
    for each in rows:
        if (room := room - len(each.encode(errors="replace")) - 1) < 0:
            break
        kept.append(each)
    if left_out := max(total, len(rows)) - len(kept):
        kept.append(row(f"and {left_out:,} more; the job's log or its artifacts have them all"))
    head = [f"<tr>{''.join(f'<th>{name}</th>' for name in header)}</tr>"] if header else []
    return "\n".join(["<table>", *head, *kept, "</table>"])


def row(*cells: str) -> str:
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def text(value: str, most: int = _LONGEST_CELL) -> str:
    """Long text loses its middle, since labels and paths often differ only at their ends."""
    shortened = value if len(value) <= most else f"{value[: most // 2]}...{value[-most // 2 :]}"
    return escape(printable(shortened), quote=False).replace("`", "&#96;")


def code(value: str, most: int = _LONGEST_CELL) -> str:
    return f"<code>{text(value, most)}</code>"
