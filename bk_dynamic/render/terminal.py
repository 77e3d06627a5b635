"""Plain-text building blocks. Colour is decided by the caller, and users' text never carries control characters."""

import re
from collections.abc import Sequence

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

_LOG_MARK = re.compile(r"---|\+\+\+|~~~|\^\^\^")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def log_line(text: str) -> str:
    """Keep a line that starts with users' text from being taken by Buildkite for the heading of a log group."""
    return f" {printable(text)}" if _LOG_MARK.match(text) else printable(text)


class Page:
    def __init__(self, colour: bool = False) -> None:
        self._colour = colour
        self._lines: list[str] = []

    def line(self, text: str = "", style: str | None = None, then: str = "", then_style: str | None = None) -> None:
        self._lines.append(self._styled(text, style) + self._styled(then, then_style))

    def heading(self, text: str) -> None:
        self._lines += [""] if self._lines else []
        self.line(text, "bold")

    def table(self, rows: Sequence[Sequence[object]], numbers: Sequence[int] = ()) -> None:
        """Add a table whose first row is its header. `numbers` are the columns to align on the right."""
        cells = [[printable(str(cell)) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            padded = (cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row))
            self.line(f"  {'  '.join(padded)}".rstrip(), None if index else "dim")

    def __len__(self) -> int:
        return len(self._lines)

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def _styled(self, text: str, style: str | None) -> str:
        text = printable(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self._colour and style and text else text
