"""A folder store as many builds of the default branch would leave it."""

import os
import random
import time

from bk_dynamic.model.history import FAILED, PASSED, Ledger
from bk_dynamic.reuse.in_store import load_ledger, save_ledger
from bk_dynamic.reuse.ledger import merged, pruned
from bk_dynamic.store.layout import ledgers_in, new_name
from bk_dynamic.store.store import Store

PART = "acme/ci/default-branch"
_PLAYED = 60  # By then a ledger has stopped growing.


def add_builds(folder, number):
    """After the one real build in it. Each runs a third of that one's steps on other files, and one run in 20 fails.

    The builds before the last few are links to one object, since a planner lists but never reads them.
    """
    store, choose, now = Store(str(folder), folder, {}, 3600), random.Random(0), time.time()
    real = load_ledger(store, PART, now).ledger.runs
    for n in range(number - _PLAYED, number):
        build = real[0].build._replace(id=f"{n:036}", number=n)
        runs = [
            run._replace(build=build, fingerprint=run.fingerprint._replace(files=f"{n:024}"))
            for run in choose.sample(real, len(real) // 3)
        ]
        earlier = load_ledger(store, PART, now).ledger
        name = save_ledger(store, PART, pruned(merged([earlier, Ledger(runs)]), now), now, min(earlier.covers))
        finished = [run._replace(outcome=FAILED if choose.random() < 0.05 else PASSED, settled=now) for run in runs]
        save_ledger(store, PART, Ledger(finished), now, name)
    objects = folder / ledgers_in(PART)
    for n in range(2 * (number - _PLAYED)):
        os.link(objects / name, objects / new_name(now - 3600 - n, None, "older"))
