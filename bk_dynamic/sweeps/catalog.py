"""A sweep's catalog: its keys, and the jobs that each expands into."""

from collections import Counter
from functools import cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.documents import Map, dig, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project, Tree
from bk_dynamic.model.keys import digest, slug, unused
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.stages.resolve.placeholders import value_text
from bk_dynamic.sweeps.jobs import Job, as_written
from bk_dynamic.sweeps.rows import Row, RowError, points_of, rows_of, with_defaults
from bk_dynamic.syntax.scalars import read_as_written
from bk_dynamic.syntax.yaml_reader import read_mapping


class Listing(NamedTuple):
    """What the catalog says under one key."""

    value: Any
    place: Place


class Expansion(NamedTuple):
    rows: list[Row]
    jobs: list[Job]
    findings: Findings  # Kept apart, since a mistake under one key is no reason to stop a sweep of another.


class Catalog:
    def __init__(self, sweep: Sweep, lane: str, tree: Tree, place: Place) -> None:
        self._sweep, self._lane = sweep, lane
        self.findings = Findings()
        self.listings: dict[str, Listing] = {}
        for path in sweep.catalog:
            if (data := tree.read(path)) is not None:
                self._add(read_mapping(data, path, self.findings, read_as_written) or Map(path))
            else:
                message = f"the catalog {path} does not exist; paths start at the repository root"
                self.findings.error(place, "missing-file", message)
        self.expand = cache(self._expand)

    def jobs(self, key: str) -> list[Job]:
        return self.expand(key).jobs if key in self.listings else []

    def every_job(self) -> list[Job]:
        return [job for key in self.listings for job in self.jobs(key)]

    def differs(self, other: "Catalog", key: str) -> bool:
        if key not in self.listings or key not in other.listings:
            return True
        return as_written(self.listings[key].value) != as_written(other.listings[key].value)

    def _add(self, file: Map) -> None:
        for key, value in file.items():
            here = place_of(file, key)
            if key in self.listings:
                message = f'the catalog key "{key}" is used twice, here and at {self.listings[key].place}; rename one'
                self.findings.error(here, "repeated-key", message)
            elif "*" in key:
                self.findings.error(here, "bad-key", f'the catalog key "{key}" holds the wildcard *; rename it')
            else:
                self.listings[key] = Listing(value, here)

    def _expand(self, key: str) -> Expansion:
        sweep, listing, findings = self._sweep, self.listings[key], Findings()
        rows = list(rows_of(listing.value, sweep.rows, listing.place, findings))
        spent = {name for axis in sweep.axes.values() for name in axis.sources}
        jobs: dict[str, Job] = {}
        twins: Counter[str] = Counter()
        for row in rows:
            written = row.written
            filled = with_defaults(written, sweep.defaults) | {"key": key}
            try:
                points = self._points(filled, limits.SWEEP_JOBS - len(jobs))
            except RowError as error:
                findings.error(row.place, "bad-value", f'in a row of "{key}", {error}')
                continue
            fields = {name: value for name, value in filled.items() if name not in spent}
            own = {name: value for name, value in row.own.items() if name not in spent}
            for point in points:
                # The step's key depends on the job's own row alone: not on its neighbours, the image or the mode.
                identity = as_written([self._lane, key, own | point])
                twins[identity] += 1
                shown = slug(" ".join(map(value_text, point.values())), 16)
                parts = slug(key), shown, digest(f"{identity} {twins[identity]}")
                step_key = unused("-".join(filter(None, parts)), jobs)
                jobs[step_key] = Job(step_key, fields | point, written, row.place)
        return Expansion(rows, list(jobs.values()), findings)

    def _points(self, fields: dict[str, Any], room: int) -> list[dict[str, Any]]:
        if self._sweep.variants and "variant" in fields:
            raise RowError("the field `variant` is kept for the sweep's `variants`; rename it")
        axes = {name: points_of(fields, name, axis) for name, axis in self._sweep.axes.items()}
        if prod(map(len, axes.values())) > room:
            raise RowError(f"it expands to more than {limits.SWEEP_JOBS:,} jobs; shorten its axes")
        return [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]


def sweep_of(project: Project, lane: str) -> Sweep:
    """The config is read as Buildkite would read it, but a default keeps its spelling as a row's value does."""
    sweep, file = project.sweeps[lane], project.written.file
    data = project.tree.read(file) if sweep.defaults else None
    lanes = dig(read_mapping(data, file, Findings(), read_as_written), "lanes") if data else None
    defaults = dig(dig(lanes, lane), "sweep.defaults")
    return sweep.model_copy(update={"defaults": defaults}) if isinstance(defaults, dict) else sweep
