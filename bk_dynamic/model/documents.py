"""Mappings and lists that remember where they were written. Aliases share them, so never change one in place."""

from collections.abc import Callable, Iterator
from typing import Any

from bk_dynamic.model.findings import Place


class Map(dict[str, Any]):
    __slots__ = ("anchored", "file", "line", "lines")

    def __init__(self, file: str = "", line: int = 1) -> None:
        self.file, self.line = file, line
        self.lines: dict[str, int] = {}
        self.anchored = False

    def changed(self, values: dict[str, Any]) -> "Map":
        """Other values at the same place."""
        other = Map(self.file, self.line)
        other.update(values)
        other.lines = self.lines
        return other


class Seq(list[Any]):
    __slots__ = ("anchored", "file", "line", "lines")

    def __init__(self, file: str = "", line: int = 1) -> None:
        self.file, self.line = file, line
        self.lines: list[int] = []
        self.anchored = False

    def changed(self, values: list[Any]) -> "Seq":
        other = Seq(self.file, self.line)
        other.extend(values)
        other.lines = self.lines
        return other


def place_of(node: Map | Seq, *path: str | int) -> Place:
    """Where the value at `path` stands, or the nearest thing above it that exists."""
    value: Any = node
    file, line = node.file, node.line
    for part in path:
        kind = type(value)
        if kind is Map and part in value:
            file, line, value = value.file, value.lines.get(part, value.line), value[part]
        elif kind is Seq and type(part) is int and part < len(value):
            file, line, value = value.file, value.lines[part], value[part]
    return Place(file, line)


def flatten(value: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    """The items of a list nested to any depth; a single value counts as a list of one."""
    if isinstance(value, Seq):
        for item, line in zip(value, value.lines, strict=True):
            if isinstance(item, list):
                yield from flatten(item, place)
            else:
                yield item, Place(value.file, line)
    elif isinstance(value, list):
        for item in value:
            yield from flatten(item, place)
    elif value is not None:
        yield value, place


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A plain copy with every string, keys included, passed through `change`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def texts(value: Any) -> list[str]:
    """Every string in a value, keys included, level by level."""
    items = [value]
    for item in items:
        if isinstance(item, str):
            continue
        if isinstance(item, dict):
            items += [*item, *item.values()]
        elif isinstance(item, list):
            items += item
    return [item for item in items if isinstance(item, str)]


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. A key that itself holds dots wins."""
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    first, dot, rest = path.partition(".")
    return dig(value.get(first), rest) if dot else None
