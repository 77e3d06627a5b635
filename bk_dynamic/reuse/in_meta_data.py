"""A branch's deploys without a store: each build keeps their ledger in its meta-data, which the REST API lists."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.last_green import is_trusted
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import dig
from bk_dynamic.model.history import Ledger
from bk_dynamic.model.stored import UnreadableError
from bk_dynamic.reuse.ledger import merged
from bk_dynamic.reuse.ledger_format import StoredLedger, read_ledger, write_ledger

_BUILDS = 20  # Each has all that its planner knew, so more than one is read only for those that could not ask.
_PAGES = 2


def load_deploys(rest: Rest, build: Build) -> Ledger:
    """Raises RestError."""
    earlier = (past for past in rest.builds(build.branch, False, _PAGES) if is_trusted(past, build.branch))
    ledger = Ledger()
    for text in islice(filter(None, (dig(past.get("meta_data"), meta_data.DEPLOYS) for past in earlier)), _BUILDS):
        with suppress(UnreadableError):
            ledger = merged(ledger, read_ledger(str(text).encode()).ledger)
    return ledger


def save_deploys(agent: Agent, whole: Ledger, own: Ledger) -> None:
    """Save the whole ledger. If that is too long for a value, save its deploys, or else only this build's."""
    for ledger in (whole, _deploys_of(whole), _deploys_of(own)):
        if len(data := write_ledger(StoredLedger(ledger))) <= meta_data.MOST_BYTES:
            break
    try:
        agent.set(meta_data.DEPLOYS, data.decode())
    except ProcessError as error:
        log.warning("later builds will not know of this one's deploys", cause=str(error))


def _deploys_of(ledger: Ledger) -> Ledger:
    return replace(ledger, runs=[run for run in ledger.runs if run.deploys])
