"""The closing job's part in `reuse: tests`: it stores what the jobs recorded, and checks the plan against them."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import StepRun
from bk_dynamic.model.recording import Row, StoredRecord
from bk_dynamic.model.stored_plan import StoredMemory, StoredPlan
from bk_dynamic.model.text import count, some
from bk_dynamic.reuse.ledger_format import from_data
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.reuse_tests.bundles import bundles_in, newest, write_bundle
from bk_dynamic.reuse_tests.in_store import Bundle, nearest_bundle
from bk_dynamic.reuse_tests.logs import read_logs
from bk_dynamic.reuse_tests.records import write_record
from bk_dynamic.reuse_tests.repository_names import RepositoryNames
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.journal import RECORDS, records_name
from bk_dynamic.store.store import StoreError

_KEPT_SECONDS = 90 * 86400  # Long after its passes stop serving, a record still selects its step.
_MOST_LOG_BYTES = 1 << 30
_FEW_TESTS = 5  # Fewer than so many beyond the plan are worth no warning.


def close_records(
    stored: StoredPlan, steps: Sequence[ClosedStep], workspace: Workspace, build: Build, agent: Agent
) -> list[str]:
    """Return warnings. It makes at most three calls to the store."""
    planned = {step.key: step.tests for step in stored.steps if step.tests and not step.tests.shadow}
    counts = ((step, planned[step.key].run, planned[step.key].recorded) for step in steps if step.key in planned)
    warnings = [line for step, run, recorded in counts if recorded for line in _more_than_planned(step, run, recorded)]
    recording = [step for step in steps if stored.memory and step.key in stored.memory.recording and step.shards]
    if stored.memory and recording:
        warnings += [line for step in recording for line in _missed_by_pull_requests(step)]
        warnings += _save_records(stored.memory, {step.key: step for step in recording}, workspace, build, agent)
    return warnings


def _more_than_planned(step: ClosedStep, run: int, recorded: int) -> Iterator[str]:
    """Warn if the jobs ran tests that the plan left out. New tests are not counted, since no plan can know them."""
    journals = [journal for attempts in step.shards.values() for journal in attempts[-1].deciding]
    left_out = len({(journal.reuse_as, test) for journal in journals for test in journal.reused})
    ran = len({(journal.reuse_as, test) for journal in journals for test in journal.ran})
    if min(ran - run, recorded - run - left_out) >= max(_FEW_TESTS, run):
        yield (
            f"{step.key}: its jobs ran {count(ran, 'test')}, and {run:,} were planned; a job leaves tests out only if "
            "its Python, its command and the ids in a file are as in the record, and the tests do not belong together"
        )


def _missed_by_pull_requests(step: ClosedStep) -> Iterator[str]:
    journals = (journal for attempts in step.shards.values() for journal in attempts[-1].deciding)
    results = ((test, journal.ran.get(test)) for journal in journals for test in journal.reused)
    if missed := sorted({test for test, result in results if result and result.outcome in ("failed", "unfinished")}):
        yield (
            f"{step.key}: a pull request would have left out {some(missed, 20)}, which failed here; unless that is "
            "chance, the record misses a dependency, so give the step `reuse: false` if it happens again"
        )


def _save_records(
    memory: StoredMemory, steps: dict[str, ClosedStep], workspace: Workspace, build: Build, agent: Agent
) -> list[str]:
    try:
        runs = [run for run in from_data(memory.ledger).runs if run.key in steps]
        store, commit, git = store_of(memory, workspace.root, build), runs[0].build.commit, workspace.git
        names = RepositoryNames(git.tree(commit).keys(), lambda path: _read(git, commit, path))
        with tempfile.TemporaryDirectory() as folder:
            agent.download_from_every_attempt(f"{RECORDS}/*.touches", folder)
            records = [_record(run, steps[run.key], Path(folder), names) for run in runs]
        earlier = Bundle()
        with suppress(StoreError):  # A bundle that cannot be read is replaced.
            earlier = nearest_bundle(store, build, git, commit)
        kept = newest([*records, *earlier.steps], time.time() - _KEPT_SECONDS)
        bundles_in(store, memory.part).add(write_bundle(kept), commit, earlier.listed or None)
    except (UserError, ValueError) as error:
        return [f"what the tests touched was not recorded: {error}"]
    log.info("recorded what the tests touched", steps=len(records))
    return [f"{each.step}: what its tests touched was not recorded: {each.fault}" for each in records if each.fault]


def _read(git: Git, commit: str, path: str) -> bytes | None:
    try:
        return next(git.blobs([f"{commit}:./{path}"]))
    except ProcessError:
        return None


def _record(run: StepRun, step: ClosedStep, folder: Path, names: RepositoryNames) -> StoredRecord:
    no_shard_failed = not step.silent and not any(attempts[-1].failed for attempts in step.shards.values())
    passed = step.passed and step.ran_each_test and no_shard_failed
    record = StoredRecord(run.step, run.fingerprint.definition, run.fingerprint.variables, run.build, passed)
    try:
        recording = read_logs(_logs(folder, run.key), names, run.build.id, int(run.build.planned))
        if not passed and not any(row.outcome == "failed" for row in recording.rows.values()):
            # The step failed though no test did, as by a check at the end of the session. Any test may be why.
            rows = {test: Row("unfinished", row.seconds) for test, row in recording.rows.items()}
            recording = replace(recording, rows=rows)
        return record._replace(data=write_record(recording))
    except ValueError as error:
        return record._replace(fault=str(error))


def _logs(folder: Path, key: str) -> Iterator[bytes]:
    for path in sorted(folder.rglob(f"{records_name(key)}-*.touches")):
        if path.stat().st_size > _MOST_LOG_BYTES:
            raise ValueError("a job's log is over 1 GiB")
        yield path.read_bytes()
