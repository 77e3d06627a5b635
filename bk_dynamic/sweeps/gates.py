"""Checks on the catalog that reviewers would otherwise make by hand."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.sweep_config import Pin
from bk_dynamic.sweeps.catalog import Catalog
from bk_dynamic.sweeps.entries import Entry
from bk_dynamic.sweeps.jobs import Job, as_written


def uncovered(changelog: str, base: Catalog, head: Catalog, entries: Sequence[Entry]) -> Iterator[Finding]:
    """Changed keys that no new entry names, and changed rows that the entries' filters leave out."""
    for key, listing in head.listings.items():
        if not head.differs(base, key):
            continue
        naming, is_new = [entry for entry in entries if key in entry.keys], key not in base.listings
        if not naming:
            message = f'"{key}" {"is new" if is_new else "changed"}, but no new entry of {changelog} names it'
            yield Finding(listing.place, "uncovered-key", f"{message}; append one")
            continue
        old = {as_written(job.fields) for job in base.jobs(key)}
        for job in head.jobs(key):
            if as_written(job.fields) not in old and not any(entry.selects(job) for entry in naming):
                filters = " and ".join(f"`{name}`" for name in naming[0].filters)
                message = f'this row of "{key}" {"is new" if is_new else "changed"}, but the entry at {naming[0].place}'
                # A new key may be brought up one scenario at a time. It has no results that would go stale.
                severity = "warning" if is_new else "error"
                yield Finding(job.place, "uncovered-key", f"{message} leaves it out; widen its {filters}", severity)


def check_pins(pins: Sequence[Pin], job: Job, findings: Findings) -> None:
    for pin in pins:
        for settings in _settings(job.fields):
            present = [name for name in pin.fields if settings.get(name) not in (None, "")]
            if missing := [name for name in pin.fields if present and name not in present]:
                message = f'"{job.get("key")}" sets {", ".join(present)} without {", ".join(missing)}; set all or none'
                findings.error(job.place, "bad-pin", message)
            commit = as_text(settings.get(pin.commit))
            if commit and not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
                message = f'"{job.get("key")}" sets {pin.commit} to "{commit}", which can move; use a full commit hash'
                findings.error(job.place, "bad-pin", message)


def _settings(value: Any) -> Iterator[dict[str, Any]]:
    """Each place where a pin can stand: a mapping, or a list of NAME=value items."""
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from _settings(inner)
    elif isinstance(value, list):
        yield dict(item.partition("=")[::2] for item in value if isinstance(item, str))
        for inner in value:
            yield from _settings(inner)
