"""Timings in the store, so that shards learn without an API token."""

from dataclasses import replace

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.model.timings import Timings
from bk_dynamic.shards.timings.file import combined, read_json, timings_from, write_timings
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.objects import ObjectFolder
from bk_dynamic.store.store import Store, StoreError

_CANDIDATES = 3
_MOST_BYTES = 64 * 2**20


def stored_timings(store: Store, build: Build) -> Timings:
    """Return the newest that can be read. Raises StoreError if the store cannot be listed, or takes too long."""
    folder, warnings = _folder(store, build), list[Finding]()
    for name in folder.names(_CANDIDATES):
        found = folder.read(name)
        if not isinstance(found, UnreadableError):
            return replace(found, warnings=[*warnings, *found.warnings])
        warnings.append(Finding(Place(store.location), "store", f"some timings are passed over: {found}", "warning"))
    return Timings(warnings=warnings)


def store_timings(store: Store, build: Build, timings: Timings) -> None:
    """Add the timings to the default branch's part of the store. Raises StoreError."""
    _folder(store, build).add(write_timings(timings).encode())


def with_stored_timings(timings: Timings, store: Store, build: Build, warnings: Findings) -> Timings:
    """Return the timings with the store's laid over them. A fault is a warning."""
    try:
        found = stored_timings(store, build)
    except StoreError as error:
        warnings.warn(Place(store.location), "store", f"no timings came from the store: {error}")
        return timings
    return combined(timings, found)


def _folder(store: Store, build: Build) -> ObjectFolder[Timings]:
    return ObjectFolder(store, f"{default_part(build)}/timings", _parse, _MOST_BYTES)


def _parse(data: bytes) -> Timings:
    try:
        return timings_from(read_json(data, "the store"), "the store")
    except MistakesError as error:
        raise UnreadableError(f"cannot be used: {error.findings[0].message}") from None
