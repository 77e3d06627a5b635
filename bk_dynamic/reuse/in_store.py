"""Ledgers in the store.

A planning job writes a whole ledger: all that it read and what it adds, with the names of the objects that this covers.
Other jobs write only their news. So a reader needs just the newest whole ledger and the news since.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bk_dynamic.model.history import Ledger
from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.reuse.ledger import merged, with_outcomes
from bk_dynamic.reuse.ledger_format import StoredLedger, read_ledger, write_ledger
from bk_dynamic.store.objects import ObjectFolder, tag_of
from bk_dynamic.store.store import Store

if TYPE_CHECKING:
    from bk_dynamic.reuse.ledger_version_1 import Version1

MOST_BYTES = 64 * 2**20
_WHOLE, _NEWS = "whole", "news"  # Tags in objects' names. Those of version 1 have none.
_NAMED = 500  # A whole ledger names this many objects, and covers all older ones too.
_MOST_LOSSES = 8  # After so many unreadable ledgers, older ones are not tried.


@dataclass(frozen=True)
class LoadedLedger:
    ledger: Ledger
    names: Sequence[str]  # The objects that it stands for, newest first.
    losses: list[str]  # Why some of them could not be read.


def load_ledger(store: Store, part: str, build_number: int) -> LoadedLedger:
    """Read a part's ledger for the build with this number. Raises StoreError if the store is down or too slow."""
    reader, most = _Reader(_folder(store, part)), _NAMED * 2
    while True:
        names = reader.folder.names(most)
        reader.read_whole_ledgers(names)
        if len(names) < most or not reader.needs(names[-1], count_read=False):
            break
        most *= 4
    ledger = reader.with_news(names)
    if reader.losses:
        known = (run.build.number for run in ledger.runs)
        ledger = replace(ledger, lost_through=max(build_number - 1, ledger.lost_through, *known))
    return LoadedLedger(ledger, names, reader.losses)


def save_ledger(store: Store, part: str, ledger: Ledger, names: Sequence[str]) -> None:
    """Write a whole ledger in place of the objects `names`. Raises StoreError."""
    stored = StoredLedger(ledger, names[:_NAMED], names[_NAMED] if len(names) > _NAMED else None)
    _folder(store, part).add(write_ledger(stored), _WHOLE, names)


def save_news(store: Store, part: str, news: Ledger) -> None:
    """Write runs and sweeps without reading the ledger. Raises StoreError."""
    _folder(store, part).add(write_ledger(StoredLedger(news)), _NEWS)


def _folder(store: Store, part: str) -> ObjectFolder[StoredLedger]:
    return ObjectFolder(store, f"{part}/ledgers", read_ledger, MOST_BYTES)


class _Covered:
    """The names that the ledgers read so far stand for."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._from: str | None = None

    def add(self, names: Sequence[str], all_from: str | None) -> None:
        self._names.update(names)
        self._from = min(filter(None, [self._from, all_from]), default=None)

    def __contains__(self, name: str) -> bool:
        return name in self._names or (self._from is not None and name >= self._from)


class _Reader:
    def __init__(self, folder: ObjectFolder[StoredLedger]) -> None:
        self.folder = folder
        self.losses: list[str] = []
        self._ledger = Ledger()
        self._old: list[Version1] = []
        self._read: set[str] = set()
        # Version 1 claims to cover objects of ours that it could not read, so it speaks only for its own.
        self._covered, self._covered_by_old = _Covered(), _Covered()

    def needs(self, name: str, count_read: bool = True) -> bool:
        if len(self.losses) >= _MOST_LOSSES or name in self._covered or (count_read and name in self._read):
            return False
        return bool(tag_of(name)) or name not in self._covered_by_old

    def read_whole_ledgers(self, names: Sequence[str]) -> None:
        """Read them one by one, since each is large and usually covers all the others."""
        for name in names:
            if tag_of(name) != _NEWS and self.needs(name):
                self._read.add(name)
                if tag_of(name):
                    self._add(self.folder.read(name))
                else:
                    self._add_old(name)

    def with_news(self, names: Sequence[str]) -> Ledger:
        ledger = self._ledger
        if self._old:
            from bk_dynamic.reuse.ledger_version_1 import migrated

            ledger = merged(ledger, migrated(self._old))
        news: list[Ledger] = []
        for found in self.folder.read_each([name for name in reversed(names) if self.needs(name)]):
            if isinstance(found, UnreadableError):
                self.losses.append(str(found))
            else:
                news.append(found.ledger)
        ledger = with_outcomes(ledger, [run for each in news for run in each.runs])
        return replace(ledger, sweeps=[*ledger.sweeps, *(sweep for each in news for sweep in each.sweeps)])

    def _add(self, found: StoredLedger | UnreadableError) -> None:
        if isinstance(found, UnreadableError):
            self.losses.append(str(found))
        else:
            self._ledger = merged(self._ledger, found.ledger) if self._ledger != Ledger() else found.ledger
            self._covered.add(found.covers, found.covers_from)

    def _add_old(self, name: str) -> None:
        from bk_dynamic.reuse import ledger_version_1

        found = ObjectFolder(self.folder.store, self.folder.path, ledger_version_1.read, MOST_BYTES).read(name)
        if isinstance(found, UnreadableError):
            self.losses.append(str(found))
        else:
            self._old.append(found)
            self._covered_by_old.add(found.covers, found.covers_from)
