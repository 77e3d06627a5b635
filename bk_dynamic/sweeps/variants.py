"""Jobs of a further kind, such as evals, picked from the rows that the entries select."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.keys import fit
from bk_dynamic.model.sweep_config import Pick, Sweep, Variant
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.sweeps.catalog import Catalog
from bk_dynamic.sweeps.entries import Entry, shares_of
from bk_dynamic.sweeps.jobs import Job, Likeness, rank
from bk_dynamic.syntax.scalars import as_number


class _Point(NamedTuple):
    """One value of the first axis. A job that holds a list has several."""

    job: Job
    value: Any


def variant_jobs(entries: Sequence[Entry], catalog: Catalog, sweep: Sweep, labels: Collection[str]) -> Iterator[Job]:
    picker = _Picker(sweep)
    for name, variant in sweep.variants.items():
        # An entry that asks for other picks by a flag must get them, even if an earlier one names the same key.
        flags = {flag for rule in variant.pick if rule.switch for flag in rule.switch.flags}
        for share in shares_of(sorted(entries, key=lambda entry: flags.isdisjoint(entry.flags)), catalog):
            rules = [rule for rule in variant.pick if not rule.switch or rule.switch.is_on(share.entry.flags, labels)]
            for job in picker.pick(share.jobs(catalog), rules):
                if _reaches_floors(job, variant, share.entry):
                    yield as_variant(job, name)


def as_variant(job: Job, name: str) -> Job:
    reason = job.reason and job.reason._replace(text=f"{job.reason.text}; the variant {name} picks this point")
    return job.having({"variant": name})._replace(step_key=fit(f"{job.step_key}-{name}"), variant=name, reason=reason)


def _reaches_floors(job: Job, variant: Variant, entry: Entry) -> bool:
    """A job that lacks the field is not held to its floor."""
    for name, field in variant.at_least.items():
        if name in entry.floors and (value := as_number(job.get(field))) is not None and value < entry.floors[name]:
            return False
    return True


class _Picker:
    def __init__(self, sweep: Sweep) -> None:
        self._axis = next(iter(sweep.axes), "")
        self._likeness = Likeness(sweep)

    def pick(self, jobs: list[Job], rules: list[Pick]) -> Iterator[Job]:
        pools: dict[tuple[int, str], list[_Point]] = {}
        for job in jobs:
            index = next((index for index, rule in enumerate(rules) if fields_match(rule.match, job.get)), None)
            if index is not None:
                pools.setdefault((index, self._pool_of(job, rules[index])), []).extend(self._points(job, rules[index]))
        for (index, _), pool in pools.items():
            yield from self._as_jobs(_taken(pool, rules[index]))

    def _pool_of(self, job: Job, rule: Pick) -> str:
        if rule.per is None:
            return self._likeness.apart_from(job, [self._axis])
        return self._likeness.in_fields(job, rule.per)

    def _points(self, job: Job, rule: Pick) -> list[_Point]:
        values = as_list(job.fields[self._axis]) if self._axis else [None]
        return [_Point(job, value) for value in values if rule.least is None or rank(value) >= rule.least]

    def _as_jobs(self, points: list[_Point]) -> Iterator[Job]:
        """Jobs that hold lists and are otherwise alike become one, which holds all their values that were taken."""
        lists: dict[str, list[_Point]] = {}
        for point in points:
            if isinstance(point.job.get(self._axis), list):
                lists.setdefault(self._likeness.apart_from(point.job, [self._axis]), []).append(point)
            else:
                yield point.job
        for alike in lists.values():
            yield alike[0].job.having({self._axis: _rising(alike)})


def _taken(pool: list[_Point], rule: Pick) -> list[_Point]:
    values = _rising(pool)
    middle = len(values) // 2  # The upper one of an even count.
    by_name = {"all": values, "lowest": values[:1], "median": values[middle : middle + 1], "highest": values[-1:]}
    wanted = {value for name in rule.take for value in by_name[name]}
    points = [point for point in pool if point.value in wanted]
    if rule.ties == "all":
        return points
    first: dict[Any, _Point] = {}
    for point in points:
        first.setdefault(point.value, point)
    return list(first.values())


def _rising(points: list[_Point]) -> list[Any]:
    return sorted(dict.fromkeys(point.value for point in points), key=rank)
