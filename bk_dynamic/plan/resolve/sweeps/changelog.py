"""The entries that a change adds to a sweep's changelog, and the jobs that they ask for."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bk_dynamic.model.documents import Map, Seq, as_list, place_of
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.sweep_config import Changelog
from bk_dynamic.plan.resolve.sweeps.catalog import Catalog, Job
from bk_dynamic.syntax.globs import name_matches
from bk_dynamic.syntax.yaml_reader import read_documents


class Ask(NamedTuple):
    """One catalog key that an entry names."""

    key: str
    pattern: str
    place: Place
    filters: dict[str, list[str]]
    selects: bool

    def wants(self, job: Job) -> bool:
        return self.selects and all(as_text(job.get(name)) in values for name, values in self.filters.items())


def added_entries(file: str, before: bytes, after: bytes, findings: Findings) -> list[Map]:
    if not after.startswith(before):
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        line = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))
        endings = after.replace(b"\r\n", b"\n").startswith(before.replace(b"\r\n", b"\n"))
        what = "its line endings changed" if endings else "this line differs from the base"
        message = f"the changelog may only be appended to, but {what}; restore the old text and add entries at the end"
        findings.error(Place(file, line + 1), "changelog-edited", message)
        return []
    if after == before:
        return []
    if not after.endswith(b"\n"):
        message = "the changelog must end in a newline, or the next entry would edit this line; add one"
        findings.error(Place(file, after.count(b"\n") + 1), "changelog-edited", message)
    old_entries, found = _entries(file, before, Findings()), Findings()
    entries = _entries(file, after, found)
    # Old lines cannot be mended any more, so a mistake there counts only if it keeps the file from being read.
    findings.extend(finding for finding in found if not entries or finding.place.line > before.count(b"\n"))
    if entries and entries[: len(old_entries)] != old_entries:
        message = "the added lines change the last old entry; start a new entry with `- `"
        findings.error(Place(file, before.count(b"\n") + 1), "changelog-edited", message)
    for index in range(len(old_entries), len(entries)):
        if not isinstance(entries[index], Map):
            findings.error(place_of(entries, index), "bad-value", "a changelog entry must be a mapping")
    return [entry for entry in entries[len(old_entries) :] if isinstance(entry, Map)]


def _entries(file: str, data: bytes, findings: Findings) -> Seq:
    documents = read_documents(data, file, findings) or [Seq(file)]
    if len(documents) == 1 and isinstance(documents[0], Seq):
        return documents[0]
    findings.error(Place(file, data.count(b"\n") + 1), "bad-value", "the changelog must be one YAML list of entries")
    return Seq(file)


def asks_of(
    entry: Map, form: Changelog, catalog: Catalog, values_of: Callable[[str], set[str]], findings: Findings
) -> list[Ask]:
    """`values_of` gives every value that a field takes in the catalog."""
    known = [form.keys, *form.filters, *form.skip_if, *form.other_fields]
    for name, value in entry.items():
        if name == "append-only" and name not in known:
            if value:
                message = "`append-only: true`, which runs only new points, is not supported; remove it to run them all"
                findings.error(place_of(entry, name), "unsupported", message)
        elif name not in known:
            findings.error(place_of(entry, name), "bad-field", f'unknown field "{name}"{suggest(name, known)}')
    skipped = [flag for flag in form.skip_if if entry.get(flag)]
    for flag in skipped:
        message = f"`{flag}` makes this entry start no job; jobs of other kinds, such as evals, are not supported"
        findings.warn(place_of(entry, flag), "unsupported", message)
    filters = {name: _words(entry, name, findings) for name in form.filters if entry.get(name) is not None}
    for name, values in filters.items():
        for value in set(values) - values_of(name):
            findings.error(
                place_of(entry, name), "bad-value", f'no job has the {name} "{value}"{suggest(value, values_of(name))}'
            )
    asks = []
    for index, pattern in enumerate(_words(entry, form.keys, findings)):
        place = place_of(entry, form.keys, index)
        keys = [key for key in catalog if name_matches(pattern, key)]
        if not keys:
            hint = suggest(pattern, catalog, "only * is a wildcard, and the whole key must match")
            findings.error(place, "unknown-key", f'"{pattern}" matches no catalog key{hint}')
        asks += [Ask(key, pattern, place, filters, not skipped) for key in keys]
    return asks


def _words(entry: Map, name: str, findings: Findings) -> list[str]:
    values: list[Any] = as_list(entry.get(name))
    if not values or any(value is None or isinstance(value, list | dict) for value in values):
        findings.error(place_of(entry, name), "bad-value", f"`{name}` must list at least one name; add one")
        return []
    return list(map(as_text, values))
