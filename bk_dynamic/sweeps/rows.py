"""A catalog entry's rows, and the points of each."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bk_dynamic.model.documents import Map, Seq, dig, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.sweep_config import Axis, Range
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.syntax.scalars import as_number


class Row(NamedTuple):
    levels: tuple[Map, ...]  # From the catalog entry down to the row itself.
    place: Place

    @property
    def own(self) -> dict[str, Any]:
        """The fields set below the catalog entry, which tell the row from the entry's others."""
        return {name: value for level in self.levels[1:] for name, value in level.items()}

    @property
    def written(self) -> dict[str, Any]:
        return {**self.levels[0], **self.own}


class RowError(ValueError):
    pass


def rows_of(entry: Any, path: str, place: Place, findings: Findings) -> Iterator[Row]:
    return _walk(entry, re.findall(r"\[\]|[^.\[\]]+", path), (), place, findings)


def _walk(value: Any, path: list[str], levels: tuple[Map, ...], place: Place, findings: Findings) -> Iterator[Row]:
    step, rest = path[0] if path else "", path[1:]
    if step == "[]" and isinstance(value, Seq):
        for index, item in enumerate(value):
            yield from _walk(item, rest, levels, place_of(value, index), findings)
    elif step == "[]" or not isinstance(value, Map):
        wanted = "a list" if step == "[]" else "a mapping"
        findings.error(place, "bad-value", f"the sweep's `rows` path expects {wanted} here; mend one of the two")
    elif not step:
        yield Row((*levels, value), place)
    elif step.startswith("{"):
        for name, inner in value.items():
            above = (*(levels or (Map(),)), value.changed({step.strip("{}"): name}))
            yield from _walk(inner, rest, above, place_of(value, name), findings)
    elif step in value:
        level = value.changed({name: inner for name, inner in value.items() if name != step})
        yield from _walk(value[step], rest, (*levels, level), place_of(value, step), findings)
    else:
        findings.error(place, "bad-field", f"`{step}` is missing, and the sweep's `rows` path needs it; add it")


def with_defaults(fields: dict[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A default named `a.b` goes into the mapping `a`, in the rows that have one."""
    filled = {name: value for name, value in defaults.items() if "." not in name}
    filled |= {name: value for name, value in fields.items() if value is not None or name not in filled}
    for path, value in defaults.items():
        name, dot, rest = path.partition(".")
        if dot and isinstance(filled.get(name), dict):
            filled[name] = {**filled[name], **with_defaults(filled[name], {rest: value})}
    return filled


def points_of(fields: dict[str, Any], name: str, axis: Axis) -> list[Any]:
    """What each of a row's jobs gets for the axis: one value, or the list of them all."""
    listed = dig(fields, axis.values) if axis.values else None
    start, end = (dig(fields, axis.range.start), dig(fields, axis.range.end)) if axis.range else (None, None)
    if (listed is None) == (start is None and end is None):
        raise RowError(f"give `{name}` as a list or as a range, and not both ({', '.join(axis.sources)})")
    if axis.range and listed is None:
        listed = _rising(as_number(start), as_number(end), axis.range)
    if not isinstance(listed, list) or not listed or any(not _is_point(value, axis) for value in listed):
        raise RowError(f"`{axis.values}` must be a list of positive numbers{'' if axis.range else ' or words'}")
    together = axis.one_job_when is not None and fields_match(axis.one_job_when, lambda field: dig(fields, field))
    return [list(listed)] if together else listed


def _rising(start: float | None, end: float | None, form: Range) -> list[int]:
    if not (isinstance(start, int) and isinstance(end, int) and 0 < start <= end):
        raise RowError(f"`{form.start}` and `{form.end}` must be whole numbers, rising from 1 or more")
    values = []
    while start < end:
        values.append(start)
        start *= form.times
    return [*values, end]


def _is_point(value: Any, axis: Axis) -> bool:
    number = as_number(value)
    if number is not None and (axis.range or not isinstance(value, str)):
        return number > 0
    return isinstance(value, str | bool) and axis.range is None
