"""Ledgers in the store.

Each object is written once. A planner's holds all that it read and what it adds, and names the objects that it covers;
a closing step's holds outcomes alone. So a reader needs the newest few, however many builds there have been.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.model.config import checked_store
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import Ledger
from bk_dynamic.reuse.ledger import MOST_BYTES, LedgerError, merged, read_ledger, write_ledger
from bk_dynamic.store.layout import is_name, ledgers_in, new_name, written_at
from bk_dynamic.store.store import Store, StoreError, StoreTimeoutError

_LISTED = 100
_MOST_READS = 32


class Found(NamedTuple):
    ledger: Ledger
    losses: list[str]  # What could not be read.


def open_store(location: str, root: Path, env: Mapping[str, str]) -> Store:
    try:
        checked_store(location)
    except ValueError as error:
        raise UserError(f'"{location}" is no store: {error}') from None
    return Store(location, root, env)


def load_ledger(store: Store, part: str, now: float) -> Found:
    """Raises StoreError if the store cannot be listed, or takes too long."""
    names = list(filter(is_name, store.first_names(ledgers_in(part), _LISTED)))
    ledgers: list[Ledger] = []
    covered: set[str] = set()
    losses: list[str] = []
    for name in (name for name in names if name not in covered):
        if len(ledgers) == _MOST_READS:
            losses.append(f"more than {_MOST_READS} objects would have to be read")
            ledgers.append(_lost(name, now))
            break
        try:
            ledgers.append(read_ledger(store.read(f"{ledgers_in(part)}/{name}", MOST_BYTES)))
            covered.update(ledgers[-1].covers)
        except StoreTimeoutError:
            raise
        except (StoreError, LedgerError) as error:
            losses.append(f"{ledgers_in(part)}/{name} {error}" if isinstance(error, LedgerError) else str(error))
            ledgers.append(_lost(name, now))
    return Found(merged(ledgers)._replace(covers=names), losses)


def save_ledger(store: Store, part: str, ledger: Ledger, now: float, after: str | None) -> str:
    """The new object's name, which lists before `after`. Raises StoreError."""
    name = new_name(now, after, os.urandom(6).hex())
    store.write(f"{ledgers_in(part)}/{name}", write_ledger(ledger))
    return name


def _lost(name: str, now: float) -> Ledger:
    return Ledger(void_before=min(written_at(name), now))
