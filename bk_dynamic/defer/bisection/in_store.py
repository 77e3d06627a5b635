"""A pipeline's searches, as one object that each change replaces. Of two builds that try at once, one succeeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bk_dynamic.defer.bisection.search import Search
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Miss
from bk_dynamic.model.stored import Stored, UnreadableError, read_stored
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.objects import ObjectFolder
from bk_dynamic.store.store import Store, StoreError

_MOST_BYTES = 16 * 2**20
_TEACHES_SECONDS = 90 * 86400
_MOST_KEPT = 1000  # Of searches that teach, and as many of the others.
_CANDIDATES = 3  # Objects, if the newest cannot be read.
_TRIES = 5


class _Document(Stored):
    format: Literal["bk-dynamic-searches"]
    version: Literal[1]
    searches: list[Search]  # Oldest first.


@dataclass(frozen=True)
class Updated:
    searches: Sequence[Search]  # All, oldest first.
    changed: Sequence[Search]


class Searches:
    """Every method raises StoreError if the store is down or too slow."""

    def __init__(self, store: Store, build: Build, warn: Callable[[str], None]) -> None:
        path = f"{default_part(build)}/searches"
        self._folder, self._warn = ObjectFolder(store, path, partial(read_stored, _Document), _MOST_BYTES), warn

    def read(self) -> list[Search]:
        return self._newest(self._folder.names(_CANDIDATES))

    def update(self, change: Callable[[Sequence[Search]], Sequence[Search]]) -> Updated:
        """Write the searches that `change` returns, in place of any for the same failures.

        `change` is called again if another build has written meanwhile.
        """
        for _ in range(_TRIES):
            names = self._folder.names(_CANDIDATES)
            before = self._newest(names)
            changed = change(before)
            after = _kept(list({search.identity: search for search in (*before, *changed)}.values()))
            document = _Document(format="bk-dynamic-searches", version=1, searches=after)
            if not changed or self._folder.add_after(names, document.model_dump_json(exclude_defaults=True).encode()):
                return Updated(after, changed)
        raise StoreError("other builds keep writing the searches")

    def _newest(self, names: Sequence[str]) -> list[Search]:
        for name in names:
            found = self._folder.read(name)
            if not isinstance(found, UnreadableError):
                return found.searches
            self._warn(f"what bisection last found is lost: {found}")
        return []


def misses_of(searches: Sequence[Search], now: float) -> dict[str, list[Miss]]:
    """Map each step's key to what its searches of the last 90 days teach."""
    misses: dict[str, list[Miss]] = {}
    for search in searches:
        result = search.result
        if result and result.missed and result.commit and now - search.began < _TEACHES_SECONDS:
            misses.setdefault(search.asked, []).append(Miss(result.missed, result.commit, result.files))
    return misses


def _kept(searches: list[Search]) -> list[Search]:
    teaching = [search.identity for search in searches if search.result and search.result.missed]
    others = [search.identity for search in searches if not (search.result and search.result.missed)]
    kept = {*teaching[-_MOST_KEPT:], *others[-_MOST_KEPT:]}
    return [search for search in searches if search.identity in kept]
