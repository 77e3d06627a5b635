"""Adds a build that has ended to the store's history. A fault here is a warning, and never fails a job."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from pydantic import ValidationError

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.asking import Buildkite
from bk_dynamic.history.endings import Endings, ended
from bk_dynamic.history.in_store import LISTED, HistoryFolder
from bk_dynamic.history.pruning import pruned
from bk_dynamic.history.results import Breakage, Results, Suspects, new_results
from bk_dynamic.history.summary import Summary
from bk_dynamic.history.summary_folder import SummaryName, name_digest, stored_summary
from bk_dynamic.history.unclosed import settle_unclosed
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.store.store import CLOSING_SECONDS, PLANNING_SECONDS, Store, StoreError

_MOST_BEHIND = 8  # Summaries.
_SuspectsOf = Callable[[Results, list[Breakage]], list[Suspects]]


class Saved(NamedTuple):
    summary: Summary
    results: Results  # Of this kind of build, with this one. Off the default branch, perhaps only of its failed steps.
    is_default_branch: bool
    store: Store


def save_without_closing(memory: StoredMemory, workspace: Workspace, build: Build, agent: Agent, rest: Rest) -> None:
    """Do the closing step's part for a plan that has none."""
    save_closed(memory, Endings(), workspace, build, Buildkite(agent, rest), PLANNING_SECONDS)


def save_closed(
    memory: StoredMemory,
    evidence: Endings,
    workspace: Workspace,
    build: Build,
    buildkite: Buildkite,
    seconds: float = CLOSING_SECONDS,
) -> Saved | None:
    """Store how this build ended. Return None if the store cannot be read."""
    planned, store = stored_summary(memory), Store(memory.store, workspace.root, build.env, seconds)
    try:
        suspects_of = partial(_suspects, workspace, build)
        return _save(planned, evidence, store, memory.part, suspects_of, buildkite) if planned else None
    except (StoreError, ValidationError) as error:
        log.warning("nothing is known of other builds, and this one is not added to them", cause=str(error))
        return None


def _save(
    planned: Summary, evidence: Endings, store: Store, part: str, suspects_of: _SuspectsOf, buildkite: Buildkite
) -> Saved:
    """Raises StoreError if the store cannot be read. One that cannot be written still tells of other builds."""
    folder, now = HistoryFolder(store, part), time.time()
    names = folder.summary_names(LISTED)
    summary = ended(planned, evidence, "closed", _earlier_closing(folder, names, planned))
    # Someone is waiting for a red build's annotation, and the next reader catches up from the summaries.
    only = None if folder.is_default_branch else {failure.step for failure in summary.failures} or None
    loaded = folder.load_results(names, only)
    if only and loaded.behind >= _MOST_BEHIND:
        only, loaded = None, folder.load_results(names)
    for loss in loaded.losses:
        log.warning("a part of the history is left out", cause=loss)
    written: dict[str, Summary] = {}
    try:
        written[folder.add_summary(summary)] = summary
        if not summary.build.is_probe:
            written |= settle_unclosed(folder, names, summary, buildkite, now)
    except StoreError as error:
        log.warning("the history was not added to", cause=str(error))
    results = loaded.results.with_summaries([summary, *written.values()])
    broken = list(results.broken()) if folder.is_default_branch else []
    traced = [*_own_breakages(results, summary), *broken] if folder.is_default_branch else []
    suspects = suspects_of(results, traced) if traced else []
    results = new_results([*written, *results.covers], results.builds, results.lanes, suspects)
    if written and not (summary.build.is_probe or only):
        try:
            folder.add_results(pruned(results, broken, now), loaded.names)
        except StoreError as error:
            log.warning("the recent results were not renewed", cause=str(error))
    return Saved(summary, results, folder.is_default_branch, store)


def _suspects(workspace: Workspace, build: Build, results: Results, breakages: list[Breakage]) -> list[Suspects]:
    from bk_dynamic.history.suspects import SuspectFinder

    return SuspectFinder(workspace, build).find(results, breakages)


def _earlier_closing(folder: HistoryFolder, names: Sequence[SummaryName], planned: Summary) -> Summary | None:
    own = name_digest(planned.build.id)
    name = next((each.name for each in names if each.build == own and each.stage == "closed"), None)
    found = folder.summaries.read(name) if name else None
    return found if isinstance(found, Summary) else None


def _own_breakages(results: Results, summary: Summary) -> list[Breakage]:
    """List what this build found failing, even if a later one has passed since."""
    own = results.result_of(summary.build.id)
    found = (
        results.breakage(failure.step, summary.build.variables, test, as_of=own)
        for failure in (summary.failures if own else ())
        for test in dict.fromkeys([None, *failure.failing])
    )
    return [breakage for breakage in found if breakage]
