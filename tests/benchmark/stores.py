"""A folder store as many builds of the default branch would leave it."""

import os
import random
import time

from bk_dynamic.model.history import FAILED, PASSED, Ledger
from bk_dynamic.reuse.in_store import load_ledger, save_ledger, save_news
from bk_dynamic.reuse.ledger import merged, with_outcomes
from bk_dynamic.reuse.pruning import pruned
from bk_dynamic.store.objects import new_name
from bk_dynamic.store.store import Store

PART = "acme/ci/default-branch"
_A_DAY = 100  # Builds.
_PLAYED = 3000  # A busy month. By then a ledger has stopped growing.
_PRUNED_EVERY = 100  # A planner prunes each time, to the same end.


def add_builds(folder, number, in_flight=0, ended=0):
    """Add builds after the one real build in the store, at 100 a day.

    Each runs a third of that one's steps on other files. One run in 20 fails, and one build in ten is cancelled
    without a word. The last `in_flight` are still going, and the `ended` before them have ended since the last plan.
    All older objects are links to one, since a planner lists but never reads them.
    """
    store, choose, now = Store(str(folder), folder, {}, 3600), random.Random(0), time.time()
    loaded = load_ledger(store, PART, 0)
    real, ledger, waiting, news = loaded.ledger.runs, Ledger(), [], []
    for n in range(max(number - _PLAYED, 0), number):
        planned = now - (number - n) * 86400 / _A_DAY if n < number - in_flight - ended else now
        build = real[0].build._replace(id=f"{n:036}", number=n + 2, planned=planned)
        runs = [
            run._replace(build=build, fingerprint=run.fingerprint._replace(files=f"{choose.getrandbits(96):024x}"))
            for run in choose.sample(real, len(real) // 3)
        ]
        finished = [run._replace(outcome=FAILED if choose.random() < 0.05 else PASSED, minutes=12.34) for run in runs]
        if n >= number - in_flight - ended:
            news += [finished] if n < number - in_flight else []
        elif choose.random() > 0.1:
            runs = with_outcomes(Ledger(runs), finished).runs
        waiting += runs
        if n % _PRUNED_EVERY == 0 or n == number - 1:
            ledger, waiting = pruned(merged(ledger, Ledger(waiting)), planned), []
    objects = folder / PART / "ledgers"
    for n in range(2 * number):
        os.link(objects / loaded.names[0], objects / f"{new_name(now - 3600 - n, None, 'whole')}.json")
    save_ledger(store, PART, ledger, sorted(path.name for path in objects.iterdir()))
    for finished in news:
        save_news(store, PART, Ledger(finished))
    kept = load_ledger(store, PART, 0).ledger.runs
    late = [run for run in kept if run.build.number - 2 >= number - in_flight - ended]
    assert len(late) == (in_flight + ended) * (len(real) // 3), "a run of a build in flight is lost"


def largest_object(folder):
    """In MiB."""
    return max(path.stat().st_size for path in folder.rglob("ledgers/*.json")) / 2**20
