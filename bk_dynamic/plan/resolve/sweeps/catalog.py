"""Reads a sweep's catalog, and expands each entry into its rows and their points."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.documents import Map, dig, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.sweep_config import Axis, Sweep
from bk_dynamic.plan.matching import fields_match
from bk_dynamic.syntax.yaml_reader import read_mapping

Catalog = dict[str, tuple[Any, Place]]


class Job(NamedTuple):
    fields: dict[str, Any]  # With the catalog key as "key".
    own: dict[str, Any]  # Those set below the catalog entry, which tell it from the entry's other jobs.
    place: Place

    def get(self, name: str) -> Any:
        return dig(self.fields, name)


class _RowError(ValueError):
    pass


def read_catalog(sweep: Sweep, tree: Tree, place: Place, findings: Findings) -> Catalog:
    catalog: Catalog = {}
    for path in sweep.catalog:
        data = tree.read(path)
        if data is None:
            findings.error(
                place, "missing-file", f"the catalog {path} does not exist; paths start at the repository root"
            )
            continue
        entries = read_mapping(data, path, findings) or Map(path)
        for key, entry in entries.items():
            here = place_of(entries, key)
            if key in catalog:
                message = f'the catalog key "{key}" is used twice, here and at {catalog[key][1]}; rename one'
                findings.error(here, "repeated-key", message)
            elif "*" in key:
                findings.error(here, "bad-key", f'the catalog key "{key}" holds the wildcard *; rename it')
            else:
                catalog[key] = entry, here
    return catalog


def jobs_of(key: str, catalog: Catalog, sweep: Sweep, findings: Findings) -> list[Job]:
    entry, place = catalog[key]
    jobs: list[Job] = []
    path = re.findall(r"\[\]|[^.\[\]]+", sweep.rows)
    for levels, at in _rows(entry, path, (), place, findings):
        top, *below = levels
        own = {name: value for level in below for name, value in level.items()}
        row = Job({**sweep.defaults, **top, **own, "key": key}, own, at)
        try:
            axes = {name: _points(row, name, axis) for name, axis in sweep.axes.items()}
            if len(jobs) + prod(map(len, axes.values())) > limits.SWEEP_JOBS:
                raise _RowError(f"it expands to more than {limits.SWEEP_JOBS:,} jobs; shorten its axes")
        except _RowError as error:
            findings.error(at, "bad-value", f'in a row of "{key}", {error}')
            continue
        spent = {name for axis in sweep.axes.values() for name in _sources(axis)}
        kept = [{name: value for name, value in fields.items() if name not in spent} for fields in (row.fields, own)]
        for point in product(*axes.values()):
            values = dict(zip(axes, point, strict=True))
            jobs.append(Job(kept[0] | values, kept[1] | values, at))
    return jobs


def _rows(
    value: Any, path: list[str], levels: tuple[dict[str, Any], ...], place: Place, findings: Findings
) -> Iterator[tuple[tuple[dict[str, Any], ...], Place]]:
    """Each row as the fields of every level on the way to it."""
    step, rest = path[0] if path else "", path[1:]
    if step == "[]" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _rows(item, rest, levels, place_of(value, index), findings)  # type: ignore[arg-type]
    elif step == "[]" or not isinstance(value, Map):
        wanted = "a list" if step == "[]" else "a mapping"
        findings.error(place, "bad-value", f"the sweep's `rows` path expects {wanted} here; mend one of the two")
    elif not step:
        yield (*levels, value), place
    elif step.startswith("{"):
        for name, inner in value.items():
            above = levels or ({},)
            yield from _rows(inner, rest, (*above, {step.strip("{}"): name}), place_of(value, name), findings)
    elif step in value:
        level = {name: inner for name, inner in value.items() if name != step}
        yield from _rows(value[step], rest, (*levels, level), place_of(value, step), findings)
    else:
        findings.error(place, "bad-field", f"`{step}` is missing, and the sweep's `rows` path needs it; add it")


def _sources(axis: Axis) -> list[str]:
    return [*filter(None, [axis.values]), *((axis.range.start, axis.range.end) if axis.range else ())]


def _points(row: Job, name: str, axis: Axis) -> list[Any]:
    listed = row.get(axis.values) if axis.values else None
    start, end = (row.get(axis.range.start), row.get(axis.range.end)) if axis.range else (None, None)
    if (listed is None) == (start is None and end is None):
        raise _RowError(f"give `{name}` as a list or as a range, and not both ({', '.join(_sources(axis))})")
    if axis.range and listed is None:
        if not (type(start) is int and type(end) is int and 0 < start <= end):
            raise _RowError(f"`{axis.range.start}` and `{axis.range.end}` must be whole numbers, rising from 1 or more")
        listed = []
        while start < end:
            listed.append(start)
            start *= axis.range.times
        listed.append(end)
    if not isinstance(listed, list) or not listed or any(not _is_point(value, axis) for value in listed):
        raise _RowError(f"`{axis.values}` must be a list of positive numbers{'' if axis.range else ' or words'}")
    together = axis.one_job_when is not None and fields_match(axis.one_job_when, row.get)
    return [list(listed)] if together else listed


def _is_point(value: Any, axis: Axis) -> bool:
    return value > 0 if type(value) in (int, float) else isinstance(value, str | bool) and axis.range is None
