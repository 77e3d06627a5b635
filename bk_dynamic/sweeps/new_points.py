"""Entries that run only the points that the base lacks, and what such a change may not do."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.stages.resolve.placeholders import value_text
from bk_dynamic.sweeps.catalog import Catalog
from bk_dynamic.sweeps.entries import Entry, Share, scenario_of, shares_of
from bk_dynamic.sweeps.jobs import Job, Likeness, as_written


class _Point(NamedTuple):
    settings: str  # The job's other fields.
    values: tuple[Any, ...]  # One for each axis.


def wants_new_points(entry: Entry, sweep: Sweep) -> bool:
    return not entry.flags.isdisjoint(sweep.changelog.new_points_if)


class NewPoints:
    def __init__(self, sweep: Sweep, base: Catalog, head: Catalog) -> None:
        self._sweep, self._base, self._head = sweep, base, head
        self._likeness = Likeness(sweep)
        self._flag = " or ".join(f"`{flag}`" for flag in sweep.changelog.new_points_if)

    def jobs(self, share: Share) -> list[Job]:
        """A job that holds a list keeps its new values. A point that is written twice runs once."""
        known = {point for job in share.jobs(self._base) for point in self._points(job)}
        jobs = []
        for job in share.jobs(self._head):
            fresh = [point for point in self._points(job) if point not in known]
            known.update(fresh)
            lists = {
                name: list(dict.fromkeys(point.values[index] for point in fresh))
                for index, name in enumerate(self._sweep.axes)
                if isinstance(job.fields[name], list)
            }
            if fresh:
                reason = job.reason and job.reason._replace(text=f"{job.reason.text}; the base lacks this point")
                jobs.append(job.having(lists)._replace(reason=reason))
        return jobs

    def breaches(self, entries: Sequence[Entry], labels: Collection[str]) -> list[Finding]:
        flagged = [entry for entry in entries if wants_new_points(entry, self._sweep)]
        found = [*self._in_entries(entries, labels), *self._outside(entries)]
        for share in shares_of(flagged, self._head):
            found += self._in_points(share)
        return found

    def _in_entries(self, entries: Sequence[Entry], labels: Collection[str]) -> Iterator[Finding]:
        switches = self._sweep.switches
        for entry in entries:
            if not wants_new_points(entry, self._sweep):
                yield _breach(entry.place, f"another new entry has {self._flag}; move this one to a change of its own")
                continue
            extras = [f"`{flag}`" for switch in switches for flag in switch.flags if flag in entry.flags]
            extras += [f"`{name}`" for name in entry.floors]
            extras += [f"the label {label}" for switch in switches for label in switch.labels if label in labels]
            for extra in extras:
                yield _breach(entry.place, f"an entry with {self._flag} starts no variants; remove {extra}")
            for key in entry.keys:
                if key not in self._base.listings:
                    yield _breach(entry.place, f'the base has no key "{key}" to add points to; remove {self._flag}')
                elif self._scenarios(self._base, key) != self._scenarios(self._head, key):
                    what = " or ".join(self._sweep.changelog.filters)
                    yield _breach(entry.place, f'"{key}" gains or loses a {what}; undo that, or remove {self._flag}')

    def _outside(self, entries: Sequence[Entry]) -> Iterator[Finding]:
        def unselected(catalog: Catalog, key: str) -> str:
            return as_written([job.row for job in catalog.jobs(key) if not any(e.selects(job) for e in entries)])

        named = {key for entry in entries for key in entry.keys}
        for key, listing in (self._base.listings | self._head.listings).items():
            if self._head.differs(self._base, key) and (
                key not in named or unselected(self._base, key) != unselected(self._head, key)
            ):
                place = listing.place if key in self._head.listings else entries[0].place
                message = f'"{key}" changed outside what the entries with {self._flag} select'
                yield _breach(place, f"{message}; move that to a change of its own")

    def _in_points(self, share: Share) -> Iterator[Finding]:
        place, old, new = share.entry.place, share.jobs(self._base), self.jobs(share)
        if not old:
            yield _breach(place, f"what this entry selects has no job at the base; remove {self._flag}")
            return
        kept = {point for job in share.jobs(self._head) for point in self._points(job)}
        lost = [(job, point) for job in old for point in self._points(job) if point not in kept]
        if lost:
            job, point = lost[0]
            at = "".join(f" {name}={value_text(v)}" for name, v in zip(self._sweep.axes, point.values, strict=False))
            message = f'the point{at} of "{job.get("key")}", at {job.place} in the base, is gone or has other fields'
            yield _breach(place, f"{message}; restore it, or remove {self._flag}")
        elif not new:
            yield _breach(place, f"this entry adds no point; add one to the catalog, or remove {self._flag}")
        else:
            yield from self._off_the_curves(old, new)

    def _off_the_curves(self, old: list[Job], new: list[Job]) -> Iterator[Finding]:
        alike, left = self._likeness.in_fields, new
        for curve in self._sweep.changelog.curves:
            published: dict[str, set[str]] = {}
            for job in old:
                published.setdefault(alike(job, curve.per), set()).add(alike(job, curve.same))
            for job in (job for job in left if fields_match(curve.match, job.get)):
                found = published.get(alike(job, curve.per))
                if found is None:
                    message = f"no job of the base has the same {', '.join(curve.per)} as this row"
                    yield _breach(job.place, f"{message}, so it extends no curve; remove {self._flag} to start one")
                elif found != {alike(job, curve.same)}:
                    message = f"this row extends a curve whose jobs do not all have its {', '.join(curve.same)}"
                    yield _breach(job.place, f"{message}; remove {self._flag} to measure them all again")
            left = [job for job in left if not fields_match(curve.match, job.get)]

    def _points(self, job: Job) -> list[_Point]:
        axes = self._sweep.axes
        settings = self._likeness.apart_from(job, axes)
        return [_Point(settings, values) for values in product(*(as_list(job.get(name)) for name in axes))]

    def _scenarios(self, catalog: Catalog, key: str) -> set[tuple[str, ...]]:
        return {scenario_of(job, self._sweep.changelog.filters) for job in catalog.jobs(key)}


def _breach(place: Place, message: str) -> Finding:
    return Finding(place, "new-points", message)
