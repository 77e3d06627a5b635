"""Gives each step its record, for whoever gathers between `select` and `reuse`."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256

from bk_dynamic.injob.recording import log
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.history import Fingerprint, History
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.recording import Records, RecordStatus, StoredRecord
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.text import some
from bk_dynamic.reuse.fingerprints import Listing
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.reuse_tests.installation import is_settings, settings_over
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.through_links import index_of


def with_records(
    history: History,
    inputs: Inputs,
    resolved: Resolved,
    listing: Listing,
    stored: Sequence[StoredRecord],
) -> History:
    """Give each step its record. A record's files can select its step, so they join the step's fingerprint."""
    by_step: dict[str, list[StoredRecord]] = {}
    for each in stored:
        by_step.setdefault(each.step, []).append(each)
    files, watched = _Files(listing, inputs), WatchedFiles(inputs, resolved)
    fingerprints = {lane: dict(steps) for lane, steps in history.fingerprints.items()}
    status = {}
    for lane, steps in fingerprints.items():
        for step in resolved.lanes[lane].graph.own:
            if step.key in steps and step.key in by_step and not step.deploys:
                found = _status(by_step[step.key], steps[step.key], watched.of(step), files)
                status[lane, step.key] = found
                steps[step.key] = files.added_to(steps[step.key], found.beyond | found.settings)
    records = history.tests or Records(listing.keys())
    return history._replace(fingerprints=fingerprints, tests=records._replace(steps=status))


def missing_paths(
    inputs: Inputs, resolved: Resolved, listing: Listing, stored: Sequence[StoredRecord]
) -> dict[Finding, list[str]]:
    """Make a warning for each step whose record has files that its paths miss, with those files."""
    files, newest = _Files(listing, inputs), {each.step: each for each in reversed(stored) if each.data}
    found, watched = {}, WatchedFiles(inputs, resolved)
    for step in (step for lane in resolved.lanes.values() for step in lane.graph.own if step.key in newest):
        with suppress(ValueError):  # A build says so if a record is damaged.
            beyond = files.beyond(TestRecord(newest[step.key].data), watched.of(step))
            if paths := sorted(path for path in beyond if path in listing):
                message = f'the tests of "{step.label}" use {some(paths, 5)}; add them to source_file_dependencies'
                found[Finding(step.place, "recorded-path", message, "warning")] = paths
    return found


def _status(versions: Sequence[StoredRecord], now: Fingerprint, paths: Entries, files: "_Files") -> RecordStatus:
    def differing(each: StoredRecord) -> list[str]:
        return [part for part in ("definition", "variables") if getattr(each, part) != getattr(now, part)]

    stored = min(versions, key=lambda each: len(differing(each)))
    made = f"build {stored.build.number}"
    if stored.fault:
        return RecordStatus(stored, doubt=f"{made} left no record: {stored.fault}")
    try:
        record = TestRecord(stored.data)
    except ValueError as error:
        return RecordStatus(stored._replace(data=b""), doubt=f"its record from {made} cannot be used: {error}")
    parts = differing(stored)
    doubt = f"its {' and '.join(parts)} changed since its record, from {made}" if parts else ""
    if record.is_outdated:
        doubt = f"its record, from {made}, is of an earlier bk-dynamic, which saw less"
    settings = settings_over({test.file for test in record.tests} if files.settings else (), files.settings)
    return RecordStatus(stored, frozenset(files.beyond(record, paths)), frozenset(settings), doubt=doubt)


class _Files:
    def __init__(self, listing: Listing, inputs: Inputs) -> None:
        self._listing, self._tree = listing, inputs.project.tree
        self._watched: dict[object, set[str]] = {}

    @cached_property
    def settings(self) -> list[str]:
        return list(filter(is_settings, self._listing))

    @cached_property
    def _index(self) -> FileIndex:
        return index_of(self._listing, self._tree)

    @cached_property
    def _entries(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path in self._listing:
            while path:
                path, name = posixpath.split(path)
                found.setdefault(f"{path or '.'}/", set()).add(name)
        return found

    def beyond(self, record: TestRecord, paths: Entries) -> Iterator[str]:
        left = {*record.code_files, *record.paths(log.READ), *record.paths(log.SETTINGS)}
        left |= {f"{each}/" for each in record.paths(log.LISTED)}
        for entry in paths:
            if entry.meaning not in self._watched:
                self._watched[entry.meaning] = self._index.real(self._index.matching(entry))
            left -= self._watched[entry.meaning]
        # What is left may be no file of this commit, as one that is gone, or that a test looked for in vain.
        absent = FileIndex(each + "\0" * each.endswith("/") for each in left if each not in self._listing)
        watched = {each.removesuffix("\0") for each in absent.union(paths)}
        return iter(left - watched)

    def added_to(self, fingerprint: Fingerprint, beyond: Collection[str]) -> Fingerprint:
        lines = [f"{path}\0{self._listing[path]}" for path in beyond if path in self._listing]
        lines += [f"{path}\0{sorted(self._entries.get(path, ()))}" for path in beyond if path.endswith("/")]
        text = "\0".join([fingerprint.files, *sorted(lines)]).encode(errors="backslashreplace")
        return fingerprint._replace(files=sha256(text).hexdigest()[:24]) if lines else fingerprint
