"""Ledgers as stored objects. This is version 2; ledger_version_1.py reads the first."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from bk_dynamic.model.history import Fingerprint, Ledger, Outcome, PastBuild, PlannedSweep, StepRun
from bk_dynamic.model.stored import DAMAGED, Stored, UnreadableError, read_stored

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)  # Stored by position, so a new one goes last.
_FLAGS = ("conditional", "offered", "retryable", "unverified", "deploys", "up_to_date", "deferred")
_new = tuple.__new__  # Makes a named tuple in half the time of its constructor, and a ledger has thousands.
_Position = Annotated[int, Field(ge=0)]
# A run's step, key, definition, variables, shards and flags. Most of a step's runs share one.
_Kind = tuple[str, str, str, str, int, tuple[str, ...]]


class _Build(Stored):
    """A build and its runs. The lists have one item for each run, and the maps go by a run's position."""

    build: tuple[str, int, str, str, float]
    kinds: list[_Position] = []
    files: list[str] = []
    outcomes: list[_Position] = []
    revisions: list[int] = []
    minutes: list[float | None] = []
    after: dict[int, tuple[tuple[int, Outcome], ...]] = {}
    sweeps: list[str] = []


class _Document(Stored):
    format: Literal["bk-dynamic-ledger"]
    version: Literal[2]
    kinds: list[_Kind]
    builds: list[_Build]
    variables: dict[str, dict[str, str]]
    lost_through: int
    forgotten_through: dict[str, int]
    covers: list[str]
    covers_from: str | None


@dataclass(frozen=True)
class StoredLedger:
    """A ledger, and the store's objects that need not be read beside it."""

    ledger: Ledger
    covers: Sequence[str] = ()
    covers_from: str | None = None  # It also covers this name, and all that list after it.


def write_ledger(stored: StoredLedger) -> bytes:
    """The last field is a checksum of all before it, since a changed digit could hide a failure in valid JSON."""
    return _with_checksum(_document(stored).model_dump_json(exclude_defaults=True).encode().removesuffix(b"}"))


def read_ledger(data: bytes) -> StoredLedger:
    """Raises UnreadableError."""
    document = read_stored(_Document, data)
    if data != _with_checksum(data.rpartition(b',"checksum":')[0]):
        raise UnreadableError(DAMAGED)
    return StoredLedger(_ledger(document), document.covers, document.covers_from)


def as_data(ledger: Ledger) -> dict[str, Any]:
    """Give a ledger the form in which a plan artifact holds it."""
    return _document(StoredLedger(ledger)).model_dump(mode="json", exclude_defaults=True)


def from_data(data: dict[str, Any]) -> Ledger:
    """Read a plan artifact's ledger. Raises UnreadableError."""
    if data.get("version") == 1:
        from bk_dynamic.reuse import ledger_version_1

        return ledger_version_1.migrated([ledger_version_1.from_data(data)])
    try:
        return _ledger(_Document.model_validate(data))
    except ValueError:
        raise UnreadableError(DAMAGED) from None


def _with_checksum(start: bytes) -> bytes:
    return b'%s,"checksum":%d}' % (start, zlib.crc32(start))


def _document(stored: StoredLedger) -> _Document:
    ledger = stored.ledger
    kinds: dict[_Kind, int] = {}
    runs_of: dict[PastBuild, list[StepRun]] = {each.build: [] for each in ledger.sweeps}
    for run in ledger.runs:
        runs_of.setdefault(run.build, []).append(run)

    def kind(run: StepRun) -> int:
        flags = tuple(flag for flag in _FLAGS if getattr(run, flag))
        row = run.step, run.key, run.fingerprint.definition, run.fingerprint.variables, run.shards, flags
        return kinds.setdefault(row, len(kinds))

    builds = [
        _Build(
            build=build,
            kinds=list(map(kind, runs)),
            files=[run.fingerprint.files for run in runs],
            outcomes=[_OUTCOMES.index(run.outcome) for run in runs],
            revisions=[run.revision for run in runs],
            minutes=[run.minutes for run in runs] if any(run.minutes is not None for run in runs) else [],
            after={position: run.after for position, run in enumerate(runs) if run.after},
            sweeps=[each.lane for each in ledger.sweeps if each.build == build],
        )
        for build, runs in runs_of.items()
    ]
    return _Document(
        format="bk-dynamic-ledger",
        version=2,
        kinds=list(kinds),
        builds=builds,
        variables={digest: dict(names) for digest, names in ledger.variables.items()},
        lost_through=ledger.lost_through,
        forgotten_through=dict(ledger.forgotten_through),
        covers=list(stored.covers),
        covers_from=stored.covers_from,
    )


def _ledger(document: _Document) -> Ledger:
    runs: list[StepRun] = []
    sweeps: list[PlannedSweep] = []
    kinds = [(*kind[:4], (kind[4], *(flag in kind[5] for flag in _FLAGS))) for kind in document.kinds]
    try:
        for each in document.builds:
            build, after = PastBuild(*each.build), each.after
            sweeps += [PlannedSweep(lane, build) for lane in each.sweeps]
            all_minutes = each.minutes or [None] * len(each.kinds)
            rows = zip(each.kinds, each.files, each.outcomes, all_minutes, each.revisions, strict=True)
            for position, (kind, files, outcome, minutes, revision) in enumerate(rows):
                step, key, definition, variables, last = kinds[kind]
                fingerprint = _new(Fingerprint, (definition, files, variables))
                first = step, key, fingerprint, build, _OUTCOMES[outcome], minutes, revision, after.get(position, ())
                runs.append(_new(StepRun, first + last))
    except (IndexError, ValueError):
        raise UnreadableError(DAMAGED) from None
    return Ledger(runs, sweeps, document.variables, document.lost_through, document.forgotten_through)
