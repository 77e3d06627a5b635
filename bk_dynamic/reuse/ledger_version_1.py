"""Reads the ledgers of bk-dynamic 0.2.0, which ordered runs by agents' clocks."""

import json
import zlib
from collections.abc import Sequence
from typing import Any, Literal

from bk_dynamic.model.history import CUT_SHORT, ENDED, FAILED, Fingerprint, Ledger, PastBuild, PlannedSweep, StepRun
from bk_dynamic.model.stored import DAMAGED, Stored, UnreadableError, read_stored

_CHECKED = ("builds", "runs", "planned", "void_before", "covers")
_LISTED = 100  # Its planners looked no further, and took older objects to be covered.
_Outcome = Literal["open", "passed", "failed"]


class Version1(Stored):
    format: Literal["bk-dynamic-ledger"]
    version: Literal[1]
    checksum: int
    builds: list[tuple[str, int, str, str, float]]
    # Step, key, fingerprint, the build's position, shards, conditional, outcome, when it was settled, and minutes.
    runs: list[tuple[str, str, tuple[str, str, str], int, int, bool, _Outcome, float, float | None]]
    planned: list[tuple[str, int]]
    void_before: float
    covers: list[str]

    @property
    def covers_from(self) -> str | None:
        return max(self.covers) if len(self.covers) >= _LISTED else None


def read(data: bytes) -> Version1:
    """Raises UnreadableError."""
    document = read_stored(Version1, data)
    written = json.loads(data)
    checksum = zlib.crc32(json.dumps([written[name] for name in _CHECKED], separators=(",", ":")).encode())
    positions = {*(row[3] for row in document.runs), *(position for _, position in document.planned)}
    if checksum != document.checksum or not positions <= set(range(len(document.builds))):
        raise UnreadableError(DAMAGED)
    return document


def from_data(data: dict[str, Any]) -> Version1:
    return read(json.dumps(data).encode())


def migrated(documents: Sequence[Version1]) -> Ledger:
    """Combine the objects as that version did, and put the order that their clocks tell into each run's `after`."""
    settled: dict[tuple[str, str, Fingerprint], tuple[float, StepRun]] = {}
    sweeps: list[PlannedSweep] = []
    for document in documents:
        builds = [PastBuild(*row) for row in document.builds]
        sweeps += [PlannedSweep(lane, builds[position]) for lane, position in document.planned]
        for step, key, inputs, position, shards, conditional, outcome, when, minutes in document.runs:
            run = StepRun(step, key, Fingerprint(*inputs), builds[position], outcome, minutes)
            run = run._replace(shards=shards, conditional=conditional)
            if outcome == FAILED and when == run.build.planned:  # That was the mark of Buildkite's "errored".
                run = run._replace(outcome=CUT_SHORT)
            if run.identity not in settled or when > settled[run.identity][0]:
                settled[run.identity] = when, run
    ended: dict[str, list[tuple[float, StepRun]]] = {}
    for when, run in settled.values():
        if run.outcome in ENDED:
            ended.setdefault(run.step, []).append((when, run))

    def with_order(run: StepRun) -> StepRun:
        earlier = (other for when, other in ended.get(run.step, ()) if when < run.build.planned)
        return run._replace(after=tuple((other.build.number, other.outcome) for other in earlier))

    runs = [with_order(run) for _, run in settled.values()]
    void_before = max(document.void_before for document in documents)
    lost = [run.build.number for run in runs if run.build.planned < void_before]
    return Ledger(runs, list(dict.fromkeys(sweeps)), lost_through=max(lost, default=-1))
