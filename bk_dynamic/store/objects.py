"""The one way to list, read and add the store's objects. Each is written once, and their names list newest first."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.store.store import Store, StoreError

_Object = TypeVar("_Object")
_LAST_MILLISECOND = 10**13 - 1
_STRANGERS = 100  # Room in a listing for files that are not ours.
_AT_ONCE = 64


@dataclass(frozen=True)
class ObjectFolder(Generic[_Object]):
    """The objects of one kind. Every method raises StoreError if the store is down or too slow."""

    store: Store
    path: str
    parse: Callable[[bytes], _Object]  # Raises UnreadableError.
    most_bytes: int
    suffix: str = ".json"

    def names(self, most: int) -> list[str]:
        """List the newest objects, newest first."""
        ours = re.compile(rf"\d{{13}}-[\w-]+{re.escape(self.suffix)}")
        return list(filter(ours.fullmatch, self.store.first_names(self.path, most + _STRANGERS)))[:most]

    def read(self, name: str) -> _Object | UnreadableError:
        return next(self.read_each([name]))

    def read_each(self, names: Sequence[str]) -> Iterator[_Object | UnreadableError]:
        """Read several at a time. An object that cannot be used gives an error that names it, in its place."""
        for start in range(0, len(names), _AT_ONCE):
            paths = [f"{self.path}/{name}" for name in names[start : start + _AT_ONCE]]
            for path, data in zip(paths, self.store.read_each(paths, self.most_bytes), strict=True):
                try:
                    yield UnreadableError(str(data)) if isinstance(data, StoreError) else self.parse(data)
                except UnreadableError as error:
                    yield UnreadableError(f"{path} {error}")

    def add(self, data: bytes, tag: str = "", listed: Sequence[str] | None = None) -> str:
        """Write a new object, and return its name. `listed` are the folder's names, if the caller has just got them."""
        newest = next(iter(self.names(1) if listed is None else listed), None)
        name = new_name(time.time(), newest, tag) + self.suffix
        self.store.write(f"{self.path}/{name}", data)
        return name

    def add_after(self, listed: Sequence[str], data: bytes) -> bool:
        """Write the object that follows the newest of those listed. Return False if another build has done so."""
        countdown = int(listed[0][:13]) - 1 if listed else _LAST_MILLISECOND
        return self.store.create(f"{self.path}/{countdown:013}-next{self.suffix}", data)


def new_name(now: float, newest: str | None, tag: str = "") -> str:
    """Make a name that lists before every earlier one, and before `newest` even if this machine's clock is behind."""
    countdown = _LAST_MILLISECOND - int(now * 1000)
    if newest:
        countdown = min(countdown, int(newest[:13]) - 1)
    return "-".join(filter(None, [f"{max(countdown, 0):013}", tag, os.urandom(6).hex()]))


def tag_of(name: str) -> str:
    return name.partition("-")[2].rpartition("-")[0]


def written_at(name: str) -> float:
    """Return about when an object was written. It is no earlier than for any object that its writer listed."""
    return (_LAST_MILLISECOND + 1 - int(name[:13])) / 1000
