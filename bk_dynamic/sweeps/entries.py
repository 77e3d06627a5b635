"""A changelog's new entries, and the rows that fall to each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.model.documents import Map, as_list, place_of
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.sweeps.catalog import Catalog
from bk_dynamic.sweeps.jobs import Job
from bk_dynamic.syntax.globs import name_matches
from bk_dynamic.syntax.scalars import as_number


class Entry(NamedTuple):
    place: Place
    keys: dict[str, Reason]  # The catalog keys that it names, in its own order.
    filters: Mapping[str, list[str]] = {}
    flags: frozenset[str] = frozenset()
    floors: Mapping[str, float] = {}

    def selects(self, job: Job) -> bool:
        return job.fields["key"] in self.keys and self.allows({name: as_text(job.get(name)) for name in self.filters})

    def allows(self, values: Mapping[str, str]) -> bool:
        return all(values[name] in allowed for name, allowed in self.filters.items())


class Share(NamedTuple):
    """Keys of one entry, and the part of them that no earlier entry took. Picks and new points never span two."""

    entry: Entry
    keys: list[str]
    filtered: list[str]  # The fields that some entry filters on.
    scenarios: frozenset[tuple[str, ...]]  # Values of those fields.

    def jobs(self, catalog: Catalog) -> list[Job]:
        jobs = (job._replace(reason=self.entry.keys[key]) for key in self.keys for job in catalog.jobs(key))
        return [job for job in jobs if scenario_of(job, self.filtered) in self.scenarios]


def scenario_of(job: Job, filtered: Sequence[str]) -> tuple[str, ...]:
    return tuple(as_text(job.get(name)) for name in filtered)


def shares_of(entries: Sequence[Entry], catalog: Catalog) -> Iterator[Share]:
    """Each pair of a key and a scenario falls to the first entry that selects it."""
    filtered = sorted({name for entry in entries for name in entry.filters})
    every = {scenario_of(job, filtered) for job in catalog.every_job()} if filtered else {()}
    taken: dict[str, frozenset[tuple[str, ...]]] = {}
    for entry in entries:
        wanted = frozenset(values for values in every if entry.allows(dict(zip(filtered, values, strict=True))))
        alike: dict[frozenset[tuple[str, ...]], list[str]] = {}
        for key in entry.keys:
            before = taken.get(key, frozenset())
            alike.setdefault(wanted - before, []).append(key)
            taken[key] = before | wanted
        yield from (Share(entry, keys, filtered, scenarios) for scenarios, keys in alike.items() if scenarios)


def read_entry(written: Map, sweep: Sweep, catalog: Catalog, findings: Findings) -> Entry:
    form = sweep.changelog
    flags = [*form.new_points_if, *(flag for switch in sweep.switches for flag in switch.flags)]
    known = [form.keys, *form.filters, *flags, *sweep.floors, *form.other_fields, *form.required]
    for name, value in written.items():
        if name == "append-only" and name not in known:
            if value:
                message = "to run only new points, add `new_points_if: append-only` to the sweep's `changelog`"
                findings.error(place_of(written, name), "unsupported", message)
        elif name not in known:
            findings.error(place_of(written, name), "bad-field", f'unknown field "{name}"{suggest(name, known)}')
    for name in form.required:
        if written.get(name) in (None, "", []):
            findings.error(place_of(written, name), "bad-field", f"the entry has no `{name}`; fill it in")
    filters = [name for name in form.filters if written.get(name) is not None]
    floors = [name for name in sweep.floors if written.get(name) is not None]
    return Entry(
        place_of(written),
        _keys(written, form.keys, catalog, findings),
        {name: _filter(written, name, catalog, findings) for name in filters},
        frozenset(flag for flag in flags if _is_set(written, flag, findings)),
        {name: _floor(written, name, findings) for name in floors},
    )


def _keys(written: Map, field: str, catalog: Catalog, findings: Findings) -> dict[str, Reason]:
    keys: dict[str, Reason] = {}
    for index, pattern in enumerate(_words(written, field, findings)):
        place = place_of(written, field, index)
        matching = [key for key in catalog.listings if name_matches(pattern, key)]
        if not matching:
            hint = suggest(pattern, catalog.listings, "only * is a wildcard, and the whole key must match")
            findings.error(place, "unknown-key", f'"{pattern}" matches no catalog key{hint}')
        for key in matching:
            through = "" if pattern == key else f" through {pattern}"
            keys.setdefault(key, Reason("changelog", f"{place} names {key}{through}", key))
    return keys


def _filter(written: Map, name: str, catalog: Catalog, findings: Findings) -> list[str]:
    values, known = _words(written, name, findings), {as_text(job.get(name)) for job in catalog.every_job()}
    for value in set(values) - known:
        findings.error(place_of(written, name), "bad-value", f'no job has the {name} "{value}"{suggest(value, known)}')
    return values


def _is_set(written: Map, flag: str, findings: Findings) -> bool:
    """Our YAML reads `yes` and `no` as text, but the project's own tools may well take them for flags."""
    word = as_text(written.get(flag)).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0", ""):
        findings.error(place_of(written, flag), "bad-value", f'`{flag}` must be true or false, not "{word[:60]}"')
    return word in ("true", "yes", "on", "1")


def _floor(written: Map, name: str, findings: Findings) -> float:
    number = as_number(written[name])
    if number is None or number <= 0:
        message = f'`{name}` must be a positive number, not "{as_text(written[name])[:60]}"'
        findings.error(place_of(written, name), "bad-value", message)
    return number or 0


def _words(written: Map, name: str, findings: Findings) -> list[str]:
    values = as_list(written.get(name))
    if not values or any(value is None or isinstance(value, list | dict) for value in values):
        findings.error(place_of(written, name), "bad-value", f"`{name}` must list at least one name; add one")
        return []
    return list(map(as_text, values))
