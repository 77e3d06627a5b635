"""The entries of a list of paths."""

from typing import Any, NamedTuple

from bk_dynamic.model.findings import Place


class Entry(NamedTuple):
    pattern: str  # A path without its last slash ("" is the root), or a glob.
    glob: bool
    written: str
    place: Place
    key: str | None = None  # The registry key that the list named.
    unless: "tuple[Entry, ...]" = ()

    @property
    def meaning(self) -> tuple[Any, ...]:
        return self.pattern, self.glob, frozenset(entry.meaning for entry in self.unless)

    def describe(self) -> str:
        return f"{self.written} (key {self.key})" if self.key else self.written


Entries = tuple[Entry, ...]


def without(entries: Entries, excluded: Entries) -> Entries:
    return tuple(entry._replace(unless=entry.unless + excluded) for entry in entries) if excluded else entries
