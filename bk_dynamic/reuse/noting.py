"""What a build adds to the store once its plan is fixed. A fault here never fails a job."""

import time
from collections.abc import Sequence
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.model.build import Build
from bk_dynamic.model.history import FAILED, PASSED, Ledger
from bk_dynamic.model.stored_plan import StoredMemory, StoredPlan
from bk_dynamic.reuse.in_store import save_ledger
from bk_dynamic.reuse.ledger import LedgerError, from_document
from bk_dynamic.reuse.outcomes import settle
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.store.store import Store, StoreError

_ASKING_SECONDS = 120
_STORE_SECONDS = 60


def store_of(memory: StoredMemory, root: Path, build: Build) -> Store:
    return Store(memory.store, root, build.env, _STORE_SECONDS)


def note_sweeps(memory: StoredMemory, root: Path, build: Build) -> None:
    """Only once they are uploaded, or the next build would pass over entries that never ran."""
    if planned := _noted(memory).planned:
        _save(Ledger(planned=planned), memory, root, build)


def note_outcomes(
    stored: StoredPlan, sharded: Sequence[ClosedStep], root: Path, build: Build, agent: Agent, rest: Rest
) -> None:
    """Of the steps that the closing step waited for. It spares later planners the asking."""
    if stored.memory is None:
        return
    closed = {step.key: step for step in sharded}
    runs = [run for run in _noted(stored.memory).runs if run.key in stored.closes]
    settled = settle(runs, agent, rest, lambda run: closed[run.key].ran_each_test, _ASKING_SECONDS)
    if settled.refusals:
        log.warning("some outcomes are not known", cause=settled.refusals[0])
    if finished := [run for run in settled.runs.values() if run.outcome in (PASSED, FAILED)]:
        _save(Ledger(finished), stored.memory, root, build)


def _noted(memory: StoredMemory) -> Ledger:
    try:
        return from_document(memory.ledger)
    except LedgerError as error:
        log.warning(f"nothing is noted in the store, since the plan's list of runs {error}")
        return Ledger()


def _save(ledger: Ledger, memory: StoredMemory, root: Path, build: Build) -> None:
    try:
        save_ledger(store_of(memory, root, build), memory.part, ledger, time.time(), memory.after)
        log.info("noted in the store", outcomes=len(ledger.runs), sweeps=len(ledger.planned))
    except StoreError as error:
        log.warning("nothing was noted in the store", cause=str(error))
