"""The objects that outlive a test, because a module or a wider fixture holds them.

Nothing here holds an object for longer than its holder does, or runs any of its code.
"""

from __future__ import annotations

import gc
from _functools import _lru_cache_wrapper  # type: ignore[import-not-found,attr-defined,unused-ignore]

from .calls import address
from .log import SHARED, label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

_MOST_OBJECTS = 200  # That are looked at below one holder, nearest first.
_CONTAINERS = (dict, list, set, tuple, _lru_cache_wrapper)
_PLAIN = frozenset([str, int, float, bool, bytes, type(None), type(lambda: 0), type(gc)])


class SharedObjects:
    def __init__(self, is_our_module: Callable[[object], bool]) -> None:
        self._is_our_module = is_our_module
        self._spaces: dict[str, tuple[dict[str, Any], str]] = {}  # By holder: where its object is, and its key there.
        self._holders: dict[int, set[str]] = {}  # By an object's address, which another may have taken since.
        self._waiting: dict[str, tuple[dict[str, Any], set[str] | None]] = {}  # By file. None stands for all names.
        self.classes: set[int] = set()  # The addresses of those of the repository that have such an object.

    def hold(self, holder: str, space: dict[str, Any], key: str) -> None:
        for each in self._below(space.get(key), holder):
            self._spaces[holder] = (space, key)
            self._holders.setdefault(address(each), set()).add(holder)
            if self._is_our_class(type(each)):
                self.classes.add(address(type(each)))

    def release(self, holder: str) -> None:
        self._spaces.pop(holder, None)

    def look_later(self, file: str, space: dict[str, Any], names: Collection[str] | None = None) -> None:
        """Note that a module's globals, or these of them, may hold new objects."""
        waiting = self._waiting.setdefault(file, (space, set()))[1]
        self._waiting[file] = (space, None if names is None or waiting is None else waiting.union(names))

    def look(self) -> None:
        while self._waiting:
            file, (space, names) = self._waiting.popitem()
            for name, value in list(space.items()):
                if type(value) in _PLAIN or name.startswith("__") or (names is not None and name not in names):
                    continue
                if not issubclass(type(value), type) or _module_of(value) == space.get("__name__"):
                    self.hold(label(SHARED, file, name), space, name)

    def holders(self, value: object) -> list[str]:
        spaces = ((holder, self._spaces.get(holder)) for holder in list(self._holders.get(address(value), ())))
        return [
            holder
            for holder, at in spaces
            if at and any(each is value for each in self._below(at[0].get(at[1]), holder))
        ]

    def _below(self, root: object, holder: str) -> Iterator[object]:
        """Yield the objects that can be changed. Modules have too many of a library's to look within those."""
        found, seen, within_all = [root], {address(root)}, not holder.startswith(SHARED)
        for each in found:
            kind = type(each)
            if kind in _PLAIN:
                continue
            if issubclass(kind, type):
                within = list(type.__getattribute__(each, "__dict__").values()) if each is root else []
            elif within_all or issubclass(kind, _CONTAINERS) or self._is_our_class(kind):
                within = gc.get_referents(each)[:_MOST_OBJECTS]
            else:
                within = []
            if not issubclass(kind, (type, tuple)):
                yield each
            for inner in within:
                if type(inner) not in _PLAIN and address(inner) not in seen and len(found) < _MOST_OBJECTS:
                    seen.add(address(inner))
                    found.append(inner)

    def _is_our_class(self, kind: type) -> bool:
        return self._is_our_module(_module_of(kind))


def _module_of(kind: type) -> object:
    name = type.__getattribute__(kind, "__dict__").get("__module__")
    return name if type(name) is str else None
