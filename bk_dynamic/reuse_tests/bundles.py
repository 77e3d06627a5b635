"""All steps' records as one object of the store, so that a planner makes two calls however many steps there are."""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence
from typing import Literal

from bk_dynamic.model.history import PastBuild
from bk_dynamic.model.recording import StoredRecord
from bk_dynamic.model.stored import DAMAGED, Stored, UnreadableError, read_stored
from bk_dynamic.store.objects import ObjectFolder
from bk_dynamic.store.store import Store

MOST_BYTES = 128 * 2**20
_VERSIONS_OF_A_STEP = 3  # As for a nightly build, whose variables differ.


class _Index(Stored):
    format: Literal["bk-dynamic-records"]
    version: Literal[1]
    # The fields of StoredRecord, less the record, which is the member named after its position.
    steps: list[tuple[str, str, str, tuple[str, int, str, str, float], bool, str]]


def bundles_in(store: Store, part: str) -> ObjectFolder[list[StoredRecord]]:
    """Return the folder of bundles. Each object's tag is the commit that it was made at."""
    return ObjectFolder(store, f"{part}/records", read_bundle, MOST_BYTES, ".zip")


def write_bundle(steps: Sequence[StoredRecord]) -> bytes:
    index = {"format": "bk-dynamic-records", "version": 1, "steps": [each[:-1] for each in steps]}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as bundle:
        bundle.writestr(zipfile.ZipInfo("index.json"), json.dumps(index))
        for position, each in enumerate(steps):
            bundle.writestr(zipfile.ZipInfo(str(position)), each.data)
    return buffer.getvalue()


def read_bundle(data: bytes) -> list[StoredRecord]:
    """Open a bundle. Raises UnreadableError."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as bundle:
            members = bundle.infolist()
            if any(each.compress_type for each in members) or sum(each.file_size for each in members) > len(data):
                raise ValueError  # We never compress it, so it can never unpack to more than was read.
            rows = read_stored(_Index, bundle.read("index.json")).steps
            return [
                StoredRecord(*row[:3], PastBuild(*row[3]), *row[4:], bundle.read(str(n))) for n, row in enumerate(rows)
            ]
    except UnreadableError:
        raise
    except (ValueError, KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise UnreadableError(DAMAGED) from None


def newest(steps: Iterable[StoredRecord], oldest: float) -> list[StoredRecord]:
    """Keep the newest record of each version of a step. The oldest go if they would not all fit."""
    by_step: dict[str, dict[tuple[str, str], StoredRecord]] = {}
    kept, room = [], MOST_BYTES * 0.95
    for each in sorted((each for each in steps if each.build.planned >= oldest), key=lambda each: -each.build.number):
        versions = by_step.setdefault(each.step, {})
        is_new = len(versions) < _VERSIONS_OF_A_STEP and (each.definition, each.variables) not in versions
        if is_new and len(each.data) < room:
            versions[each.definition, each.variables] = each
            kept.append(each)
            room -= len(each.data) + 1000
    return kept
