"""What a build adds to the ledger once its plan is fixed. A fault here never fails a job."""

from collections.abc import Callable
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.model.build import Build
from bk_dynamic.model.history import CUT_SHORT, ENDED, OPEN, Ledger, StepRun
from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.model.stored_plan import StoredMemory, StoredPlan
from bk_dynamic.reuse.in_store import save_news
from bk_dynamic.reuse.ledger_format import from_data
from bk_dynamic.store.store import CLOSING_SECONDS, Store, StoreError

_ASKING_SECONDS = 120


def store_of(memory: StoredMemory, root: Path, build: Build) -> Store:
    return Store(memory.store, root, build.env, CLOSING_SECONDS)


def save_sweeps(memory: StoredMemory, root: Path, build: Build) -> None:
    """Note the build's sweeps. Call it once they are uploaded, or the next build passes over entries that never ran."""
    if sweeps := own_ledger(memory).sweeps:
        _save(Ledger(sweeps=sweeps), memory, root, build)


def save_outcomes(
    stored: StoredPlan, ran_each_test: Callable[[StepRun], bool], root: Path, build: Build, agent: Agent, rest: Rest
) -> None:
    """Note how the steps fared that the closing step waited for. It spares later planners the asking."""
    from bk_dynamic.reuse.outcomes import settle

    if stored.memory is None:
        return
    closes = set(stored.closes)
    runs = [run for run in own_ledger(stored.memory).runs if run.key in closes]
    settled = settle(runs, agent, rest, ran_each_test, _ASKING_SECONDS)
    if settled.refusals:
        log.warning("some outcomes are not known", cause=settled.refusals[0])
    if ended := [run for run in map(_at_the_close, settled.runs) if run.outcome in ENDED]:
        _save(Ledger(ended), stored.memory, root, build)


def _at_the_close(run: StepRun) -> StepRun:
    """A step that is still open when the build closes never started, as when its image failed. No batch counts it."""
    never_started = run.outcome == OPEN and not (run.conditional or run.deploys)
    return run._replace(outcome=CUT_SHORT) if never_started else run


def own_ledger(memory: StoredMemory) -> Ledger:
    """Return this build's runs and sweeps, as its planner noted them."""
    try:
        return from_data(memory.ledger)
    except UnreadableError as error:
        log.warning(f"nothing is noted in the store, since the plan's list of runs {error}")
        return Ledger()


def _save(news: Ledger, memory: StoredMemory, root: Path, build: Build) -> None:
    try:
        save_news(store_of(memory, root, build), memory.part, news)
        log.info("noted in the store", outcomes=len(news.runs), sweeps=len(news.sweeps))
    except StoreError as error:
        log.warning("nothing was noted in the store", cause=str(error))
