"""Ledgers as stored objects, and how several become one that stays small."""

import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from bk_dynamic.model.history import FAILED, OPEN, PASSED, UNANSWERED, Fingerprint, Ledger, PastBuild, Planned, Run
from bk_dynamic.model.stored import Stored

FORMAT, VERSION = "bk-dynamic-ledger", 1
MOST_BYTES = 32 * 2**20
_KEPT_SECONDS = 90 * 86400
_FINGERPRINTS = 8  # For each step. Older ones matter only after a revert.
_FAILED_FINGERPRINTS = 32  # Further ones, since to forget a failure could bring back another ledger's pass.
_RUNS = 4  # For each fingerprint, beside its last pass and its last failure.
_PLANNED = 8  # For each lane.

_BuildRow = tuple[str, int, str, str, float]
_RunRow = tuple[
    str, str, tuple[str, str, str], int, int, bool, Literal["open", "passed", "failed"], float, float | None
]


class _Content(Stored):
    builds: list[_BuildRow]
    runs: list[_RunRow]
    planned: list[tuple[str, int]]
    void_before: float
    covers: list[str]


_PARTS = tuple(_Content.model_fields)


class LedgerError(ValueError):
    """Its text completes "the object ..."."""


def write_ledger(ledger: Ledger) -> bytes:
    return json.dumps(as_document(ledger), separators=(",", ":")).encode()


def read_ledger(data: bytes) -> Ledger:
    """Raises LedgerError."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise LedgerError("is damaged") from None
    return from_document(document)


def as_document(ledger: Ledger) -> dict[str, Any]:
    """Rows are the fields of their records in order, with a build as its position in `builds`."""
    mentioned = [*(run.build for run in ledger.runs), *(each.build for each in ledger.planned)]
    builds = {build: position for position, build in enumerate(dict.fromkeys(mentioned))}
    runs = [
        [
            run.step,
            run.key,
            list(run.fingerprint),
            builds[run.build],
            run.shards,
            run.conditional,
            OPEN if run.outcome == UNANSWERED else run.outcome,
            run.settled,
            run.minutes,
        ]
        for run in ledger.runs
    ]
    planned = [[each.lane, builds[each.build]] for each in ledger.planned]
    parts = [list(map(list, builds)), runs, planned, ledger.void_before, ledger.covers]
    return {"format": FORMAT, "version": VERSION, "checksum": _checksum(parts), **dict(zip(_PARTS, parts, strict=True))}


def from_document(document: Any) -> Ledger:
    """Raises LedgerError."""
    try:
        if document["format"] == FORMAT and document["version"] > VERSION:
            raise LedgerError("is from a newer bk-dynamic")
        parts = [document[name] for name in _PARTS]
        if (document["format"], document["version"], document["checksum"]) != (FORMAT, VERSION, _checksum(parts)):
            raise LedgerError("is damaged")
        content = _Content.model_validate(document)
        builds = [PastBuild(*row) for row in content.builds]
        runs = [Run(row[0], row[1], Fingerprint(*row[2]), builds[row[3]], *row[4:]) for row in content.runs]
        planned = [Planned(lane, builds[build]) for lane, build in content.planned]
        return Ledger(runs, planned, content.void_before, content.covers)
    except LedgerError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise LedgerError("is damaged") from None


def merged(ledgers: Sequence[Ledger]) -> Ledger:
    """The order does not matter, so builds that wrote at the same time lose nothing of one another's."""
    runs: dict[tuple[str, str, Fingerprint], Run] = {}
    for run in (run for ledger in ledgers for run in ledger.runs):
        known = runs.setdefault((run.build.id, run.key, run.fingerprint), run)
        if (run.settled, run.outcome == FAILED) > (known.settled, known.outcome == FAILED):
            runs[run.build.id, run.key, run.fingerprint] = run
    return Ledger(
        list(runs.values()),
        list(dict.fromkeys(each for ledger in ledgers for each in ledger.planned)),
        max((ledger.void_before for ledger in ledgers), default=0.0),
        sorted({name for ledger in ledgers for name in ledger.covers}),
    )


def pruned(ledger: Ledger, now: float) -> Ledger:
    """Its size then follows the number of steps, and not of builds."""
    by_step: dict[str, dict[Fingerprint, list[Run]]] = {}
    for run in newest_first(run for run in ledger.runs if now - run.build.planned < _KEPT_SECONDS):
        by_step.setdefault(run.step, {}).setdefault(run.fingerprint, []).append(run)
    by_lane: dict[str, list[Planned]] = {}
    for each in sorted(ledger.planned, key=lambda each: -each.build.number):
        by_lane.setdefault(each.lane, []).append(each)
    return ledger._replace(
        runs=[
            run
            for groups in by_step.values()
            for runs in _worth_keeping(list(groups.values()))
            for run in _telling(runs)
        ],
        planned=[each for planned in by_lane.values() for each in planned[:_PLANNED]],
    )


def newest_first(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.build.number, run.build.planned), reverse=True)


def _worth_keeping(groups: list[list[Run]]) -> list[list[Run]]:
    """Each group holds the runs of one fingerprint. A deploy's last pass stays, however often it is offered since."""
    newest, older = groups[:_FINGERPRINTS], groups[_FINGERPRINTS:]
    passes = newest_first(run for runs in groups for run in runs if run.outcome == PASSED) if older else []
    last_pass = [runs for runs in older if passes and passes[0] in runs]
    failed = [runs for runs in older if runs not in last_pass and any(run.outcome == FAILED for run in runs)]
    return newest + last_pass + failed[:_FAILED_FINGERPRINTS]


def _telling(runs: list[Run]) -> list[Run]:
    if len(runs) == 1:
        return runs
    passes = [run for run in runs if run.outcome == PASSED]
    failures = [run for run in runs if run.outcome == FAILED]
    last_failures = [*failures[:1], *sorted(failures, key=lambda run: run.settled)[-1:]]
    others = [run for run in runs if run.outcome != PASSED]
    return list(dict.fromkeys([*passes[:1], *last_failures, *others[:_RUNS]]))


def _checksum(parts: list[Any]) -> int:
    """A changed digit would leave valid JSON, and could hide a failure."""
    return zlib.crc32(json.dumps(parts, separators=(",", ":")).encode())
