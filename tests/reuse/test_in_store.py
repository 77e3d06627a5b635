"""Ledgers lose nothing, however many builds write and in whatever order."""

import random
from unittest import mock

from bk_dynamic.model.history import FAILED, OPEN, PASSED, Fingerprint, History, Ledger, PastBuild, StepRun
from bk_dynamic.reuse.in_store import load_ledger, save_ledger, save_news
from bk_dynamic.reuse.ledger import merged
from bk_dynamic.reuse.passes import Passes
from bk_dynamic.reuse.pruning import pruned
from bk_dynamic.store.store import Store, _Bucket

DAY = 86400


def run(number, files="same", outcome=OPEN, day=0):
    build = PastBuild(f"id-{number}", number, "", "commit", day * DAY)
    return StepRun("t", "t", Fingerprint("d", files, "v"), build, outcome)


def plan(store, *runs, loaded=None):
    loaded = loaded or load_ledger(store, "part", 0)
    save_ledger(store, "part", pruned(merged(loaded.ledger, Ledger(runs)), 0), loaded.names)


def test_of_1200_builds_in_flight_that_end_in_any_order_no_failure_is_lost(tmp_path):
    store, runs = Store(str(tmp_path), tmp_path, {}, 600), [run(number) for number in range(1200)]
    plan(store, *runs)
    random.Random(0).shuffle(runs)
    for each in runs:
        outcome = FAILED if each.build.number % 100 == 7 else PASSED
        save_news(store, "part", Ledger([each._replace(outcome=outcome)]))
    plan(store)
    calls, loaded = store.calls, load_ledger(store, "part", 0)
    assert sorted(each.build.number for each in loaded.ledger.runs if each.outcome == FAILED) == [*range(7, 1200, 100)]
    assert store.calls - calls == 2


def test_planners_that_read_the_same_ledger_keep_one_anothers_runs(tmp_path):
    store = Store(str(tmp_path), tmp_path, {})
    loaded = load_ledger(store, "part", 0)
    for number in range(50):
        plan(store, run(number, str(number)), loaded=loaded)
    assert len(load_ledger(store, "part", 0).ledger.runs) == 50


def test_a_forgotten_failure_stops_the_passes_that_it_could_cancel():
    failures = [run(number, str(number), FAILED) for number in range(2, 100)]
    mains, requests = pruned(Ledger(failures), DAY), Ledger([run(1, "2", PASSED)])
    assert failures[0] not in mains.runs
    assert Passes(History(DAY, {}, requests, mains), 7).standing("t", failures[0].fingerprint).serving is None


def test_a_buckets_listing_may_come_in_any_order():
    names = [f"{number:05}" for number in range(5000)]
    shuffled = random.Random(0).sample(names, len(names))
    pages = [[{"path": f"folder/{name}"} for name in shuffled[start : start + 1000]] for start in range(0, 5000, 1000)]
    bucket = _Bucket.__new__(_Bucket)
    bucket._bucket = mock.Mock(list=lambda *_, **__: pages)
    assert bucket.first_names("folder", 10) == names[:10]
