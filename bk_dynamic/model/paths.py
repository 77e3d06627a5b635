"""The entries of a list of paths."""

import re
from typing import Any, Literal, NamedTuple, Protocol

from bk_dynamic.model.findings import Place

_GLOB_SIGN = re.compile(r"[*?{\[\\]")


PackageKind = Literal["go", "workspace"]
PACKAGE_KINDS: tuple[PackageKind, ...] = ("go", "workspace")  # The entries that are written as a mapping.


class FileRule(Protocol):
    """Stands for files that no pattern can describe, such as those that a Go package needs.

    `index` is a FileIndex of the stages.
    """

    def among(self, index: Any) -> list[str]:
        """The files of the index that it stands for, sorted."""

    def explain(self, file: str, index: Any) -> str:
        """Why it stands for a file, as the end of a sentence; or empty text."""

    def faults(self) -> list[str]:
        """What it could not read, so that it stands for every file."""


class Entry(NamedTuple):
    pattern: str  # A path without its last slash ("" is the root), a glob, or the unique name of a rule.
    glob: bool  # It matches whole paths, and not all that lies below one.
    written: str
    place: Place
    key: str | None = None  # The registry key that the list named.
    unless: "tuple[Entry, ...]" = ()
    rule: FileRule | None = None  # If set, it decides in place of the pattern.

    @property
    def meaning(self) -> tuple[Any, ...]:
        return self.pattern, self.glob, self.unless and frozenset([entry.meaning for entry in self.unless])

    @property
    def is_one_file(self) -> bool:
        """Whether it is a glob with no wildcard, which matches just that path."""
        return self.glob and self.rule is None and not _GLOB_SIGN.search(self.pattern)

    def describe(self) -> str:
        return f"{self.written} (key {self.key})" if self.key else self.written


Entries = tuple[Entry, ...]


def without(entries: Entries, excluded: Entries) -> Entries:
    return tuple(entry._replace(unless=entry.unless + excluded) for entry in entries) if excluded else entries
