"""Where each step and group is written."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from bk_dynamic.checks.lint_report import ListAddress
from bk_dynamic.model.documents import Map, as_list
from bk_dynamic.model.findings import Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.scalars import as_text


class Item(NamedTuple):
    """A step, a group, or the top of a file."""

    raw: Map
    route: tuple[str | int, ...]
    outer: "Item | None"

    @property
    def name(self) -> str:
        names = (self.raw.get(field) for field in ("key", "label", "name", "group", "command"))
        return next((as_text(name)[:100] for name in names if name and not isinstance(name, dict | list)), "")

    def list_of_paths(self, *within: str) -> ListAddress | None:
        raw: Any = self.raw
        for key in within:
            raw = raw.get(key) if isinstance(raw, dict) else None
        fields = (name for name in ("source_file_dependencies", "if_changed") if (raw or {}).get(name) is not None)
        return next((ListAddress(self.raw.file, (*self.route, *within, field)) for field in fields), None)


class Outline:
    def __init__(self, project: Project) -> None:
        in_config = {f"{project.written.file}/{lane}": (0, "lanes", lane) for lane in project.config.lanes}
        self.items = [
            item
            for path, documents in project.documents.items()
            for index, document in enumerate(documents)
            for item in _items(document, in_config.get(path, (index,)), None)
        ]
        # Planning works on copies of a step, but those share its table of lines.
        self._by_lines = {id(item.raw.lines): item for item in reversed(self.items)}
        self._starts = sorted(
            [(Place(item.raw.file, item.raw.line), item.name) for item in self.items]
            + [(place, key) for key, (_, place) in project.registry.items() if place.file != project.written.file]
        )

    def item(self, raw: Map) -> Item | None:
        return self._by_lines.get(id(raw.lines))

    def owner(self, place: Place) -> str:
        """The name of the step or registry key that begins nearest above a line."""
        index = bisect_right(self._starts, place, key=lambda start: start[0])
        return self._starts[index - 1][1] if index and self._starts[index - 1][0].file == place.file else ""


def _items(value: Any, route: tuple[str | int, ...], outer: Item | None) -> Iterator[Item]:
    if isinstance(value, Map):
        yield (item := Item(value, route, outer))
        yield from _items(as_list(value.get("steps")), (*route, "steps"), item)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _items(each, (*route, index), outer)
