"""The records of what tests touched, from the store, and what has changed since each was made."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model.build import Build
from bk_dynamic.model.history import History
from bk_dynamic.model.inputs import LINK_MODE, SUBMODULE_MODE, Inputs
from bk_dynamic.model.recording import Difference, Records, StoredRecord
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.reuse.fingerprints import Listing
from bk_dynamic.reuse_tests.bundles import bundles_in
from bk_dynamic.reuse_tests.record_status import with_records
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.objects import tag_of
from bk_dynamic.store.store import Store, StoreError

_LISTED = 200
_ANCESTORS = 2000
_SPECIAL = (LINK_MODE, SUBMODULE_MODE)


class Bundle(NamedTuple):
    steps: Sequence[StoredRecord] = ()
    listed: Sequence[str] = ()  # The names of all bundles.


def nearest_bundle(store: Store, build: Build, git: Git, head: str) -> Bundle:
    """Read the bundle of the closest ancestor, or else the newest. Raises StoreError."""
    folder = bundles_in(store, default_part(build))
    names = folder.names(_LISTED)
    if not names:
        return Bundle()
    distance = {commit: position for position, commit in enumerate(git.ancestors(head, _ANCESTORS))}
    name = min(names, key=lambda name: distance.get(tag_of(name), _ANCESTORS))
    found = folder.read(name)
    if isinstance(found, UnreadableError):
        raise StoreError(str(found))
    return Bundle(found, names)


class Head(NamedTuple):
    """What is being planned."""

    commit: str | None  # None for the files on disk.
    listing: Listing
    named: Collection[str] = ()  # Files that count as changed, in no known way, even if they are as they were.
    may_fetch: bool = False
    base: str | None = None  # If given, the records are those from before `commit`: the nearest to this.


def load_records(history: History, inputs: Inputs, resolved: Resolved, store: Store, git: Git, head: Head) -> History:
    """Add each step's record to the history. A fault is left in the result, for the plan to show."""
    records = Records(head.listing.keys(), clock=time.monotonic)
    if history.on_default_branch:
        records = records._replace(recording=inputs.build.get("BUILD_ID"))
    try:
        bundle = nearest_bundle(store, inputs.build, git, head.base or head.commit or "HEAD")
    except (StoreError, ProcessError) as error:
        return history._replace(tests=records._replace(fault=str(error)))
    history = with_records(history._replace(tests=records), inputs, resolved, head.listing, bundle.steps)
    assert history.tests
    differences = {}
    for commit in {each.stored.build.commit for each in history.tests.steps.values() if each.stored.data}:
        with suppress(ProcessError):
            differences[commit] = _difference(git, commit, head)
    return history._replace(tests=history.tests._replace(differences=differences))


def _difference(git: Git, commit: str, head: Head) -> Difference:
    if not commit.isalnum():  # It comes from the store, and goes on a command line.
        raise ProcessError("no such commit")
    if head.may_fetch and not git.commit(commit):
        git.fetch(commit)
    modes = git.changed(commit, head.commit)
    added = {path for path, mode in modes.items() if not int(mode)}

    @cache
    def sources() -> dict[str, bytes]:
        wanted = (path for path in modes if path.endswith((".py", ".toml", ".cfg", ".ini")) and path.isprintable())
        paths = [path for path in wanted if path not in added and modes[path] not in _SPECIAL]
        with suppress(ProcessError):
            return dict(zip(paths, git.blobs([f"{commit}:./{path}" for path in paths]), strict=True))
        return {}

    now = (path for path in modes if path in head.listing and head.listing[path].mode in _SPECIAL)
    special = {*now, *(path for path, mode in modes.items() if mode in _SPECIAL)}
    return Difference(sorted({*modes, *head.named}), added, special, lambda path: sources().get(path))
