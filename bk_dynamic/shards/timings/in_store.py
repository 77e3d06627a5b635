"""Timings in the store, so that shards learn without an API token."""

import os
import time
from dataclasses import replace

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.timings import Timings
from bk_dynamic.shards.timings.file import combined, read_json, timings_from, write_timings
from bk_dynamic.store.layout import default_part, is_name, new_name, timings_in
from bk_dynamic.store.store import Store, StoreError, StoreTimeoutError

_CANDIDATES = 3
_MOST_BYTES = 64 * 2**20


def stored_timings(store: Store, build: Build) -> Timings:
    """The newest that can be read. Raises StoreError if the store cannot be listed, or takes too long."""
    folder, warnings = timings_in(default_part(build)), []
    for name in filter(is_name, store.first_names(folder, _CANDIDATES)):
        try:
            found = timings_from(read_json(store.read(f"{folder}/{name}", _MOST_BYTES), name), "the store")
        except StoreTimeoutError:
            raise
        except (StoreError, MistakesError) as error:
            cause = error.findings[0].message if isinstance(error, MistakesError) else str(error)
            warnings.append(
                Finding(Place(f"{folder}/{name}"), "store", f"these timings are passed over: {cause}", "warning")
            )
        else:
            return replace(found, warnings=[*warnings, *found.warnings])
    return Timings(warnings=warnings)


def store_timings(store: Store, build: Build, timings: Timings) -> None:
    """Raises StoreError."""
    folder = timings_in(default_part(build))
    newest = next(filter(is_name, store.first_names(folder, _CANDIDATES)), None)
    store.write(f"{folder}/{new_name(time.time(), newest, os.urandom(6).hex())}", write_timings(timings).encode())


def with_stored_timings(timings: Timings, store: Store, build: Build, warnings: Findings) -> Timings:
    """A fault is a warning."""
    try:
        found = stored_timings(store, build)
    except StoreError as error:
        warnings.warn(Place(store.location), "store", f"no timings came from the store: {error}")
        return timings
    return combined(timings, found)
