"""The closing job of the default branch joins what its jobs recorded to the rows of the tests that they left out."""

import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import StepRun
from bk_dynamic.model.recording import RecordedTest, Recording, Row, StoredRecord
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.reuse.ledger_format import from_data
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.reuse_tests.bundles import bundles_in, newest, write_bundle
from bk_dynamic.reuse_tests.in_store import Bundle, named_bundle, nearest_bundle
from bk_dynamic.reuse_tests.logs import read_logs
from bk_dynamic.reuse_tests.records import TestRecord, carried_forward, write_record
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.journal import RECORDS, records_name
from bk_dynamic.store.store import Store, StoreError

_KEPT_SECONDS = 90 * 86400  # Long after its passes stop serving, a record still selects its step.
_MOST_LOG_BYTES = 1 << 30


def file_records(
    memory: StoredMemory, steps: Sequence[ClosedStep], workspace: Workspace, build: Build, agent: Agent
) -> list[str]:
    """Returns warnings. It makes at most four calls to the store."""
    recording = {step.key: step for step in steps if step.key in memory.recording and step.shards}
    if not recording:
        return []
    try:
        runs = [run for run in from_data(memory.ledger).runs if run.key in recording]
        store, commit = store_of(memory, workspace.root, build), runs[0].build.commit
        files = workspace.git.tree(commit).keys()
        near, used = _earlier(store, build, workspace, commit, memory.records)
        with tempfile.TemporaryDirectory() as folder:
            agent.download_from_every_attempt(f"{RECORDS}/*.touches", folder)
            stored = [_filed(run, recording[run.key], Path(folder), files, used) for run in runs]
        kept = newest([*stored, *near.steps, *used], time.time() - _KEPT_SECONDS)
        bundles_in(store, memory.part).add(write_bundle(kept), commit, near.listed or None)
    except (UserError, ValueError) as error:
        return [f"what the tests touched was not recorded: {error}"]
    log.info("recorded what the tests touched", steps=len(stored))
    return [f"{each.step}: what its tests touched was not recorded: {each.fault}" for each in stored if each.fault]


def _earlier(
    store: Store, build: Build, workspace: Workspace, commit: str, name: str | None
) -> tuple[Bundle, Sequence[StoredRecord]]:
    """The nearest records now, and those that the planner went by. One that cannot be read is replaced."""
    near, used = Bundle(), list[StoredRecord]()
    with suppress(StoreError):
        near = nearest_bundle(store, build, workspace.git, commit)
    with suppress(StoreError):
        used = list(near.steps) if name == near.name else named_bundle(store, build, name) if name else []
    return near, used


def _filed(
    run: StepRun, step: ClosedStep, folder: Path, files: Collection[str], used: Sequence[StoredRecord]
) -> StoredRecord:
    passed = (
        step.passed
        and step.ran_each_test
        and not step.silent
        and not any(each[-1].failed for each in step.shards.values())
    )
    stored = StoredRecord(run.step, run.fingerprint.definition, run.fingerprint.variables, run.build, passed)
    try:
        touches = read_logs(_logs(folder, run.key), files, int(run.build.planned))
        if not passed and not any(row.outcome == "failed" for row in touches.rows.values()):
            touches = _unproven(touches)
        elif earlier := next((each for each in used if each[:3] == stored[:3] and each.data), None):
            journals = (journal for attempts in step.shards.values() for journal in attempts[-1].runs)
            left_out = {RecordedTest(journal.reuse_as, test) for journal in journals for test in journal.reused}
            touches = carried_forward(touches, TestRecord(earlier.data).touches(), left_out) if left_out else touches
        return stored._replace(data=write_record(touches))
    except ValueError as error:
        return stored._replace(fault=str(error))


def _unproven(touches: Recording) -> Recording:
    """The step failed though no test did, as by a check at the end of the session. Any test may be why."""
    rows = {test: Row("unfinished", row.seconds) for test, row in touches.rows.items()}
    return Recording(touches.python, touches.targets, touches.patterns, rows, touches.touched)


def _logs(folder: Path, key: str) -> Iterator[bytes]:
    paths = sorted(folder.rglob(f"{records_name(key)}-*.touches"))
    if not paths:
        raise ValueError("its jobs uploaded no log")
    for path in paths:
        if path.stat().st_size > _MOST_LOG_BYTES:
            raise ValueError("a job's log is over 1 GiB")
        yield path.read_bytes()
