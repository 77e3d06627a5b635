"""A store that is down, slow, damaged, read-only or busy makes more run, never less."""

import json
import os
import shutil
from unittest import mock

import pytest

from bk_dynamic.reuse.ledger_format import read_ledger
from bk_dynamic.store.store import Store, StoreError
from tests.support.builds import said
from tests.support.repo import step

OFF = {"BK_DYNAMIC_REUSE": "off"}


@pytest.fixture
def built(pipeline):
    pipeline.project([step("a", ["a/"], command="echo $SECRET")]).build({"a/x": "1"})
    return pipeline


def objects(pipeline):
    """Newest first."""
    return sorted(pipeline.store.rglob("ledgers/*.json"), key=lambda path: path.name)


def edited(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


DAMAGE = {
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:50]), "is damaged"),
    "empty": (lambda path: path.write_bytes(b""), "is damaged"),
    "another shape": (lambda path: path.write_text("[[]]"), "is damaged"),
    "nested": (lambda path: path.write_text("[" * 100_000), "is damaged"),
    "one word changed": (
        lambda path: path.write_text(path.read_text().replace('"outcomes":[3]', '"outcomes":[2]')),
        "is damaged",
    ),
    "newer": (lambda path: edited(path, version=3), "newer bk-dynamic"),
    "huge": (lambda path: os.truncate(path, 2**30), "larger than 64 MiB"),
    "a folder": (lambda path: (path.unlink(), path.mkdir()), "cannot be read"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_may_hide_a_failure_and_the_next_build_heals_it(built, kind):
    built.build(env=OFF, outcomes={"a": "hard_failed"})
    built.server.builds[-1].outcomes["a"] = None  # So that only the store could tell.
    DAMAGE[kind][0](objects(built)[0])
    healing = built.build()
    assert (healing.plan.running, DAMAGE[kind][1] in said(healing)) == ({"a"}, True)
    healed = built.plan()
    assert (healed.plan.running, said(healed)) == (set(), "")


def test_damage_in_a_pull_requests_part_voids_mains_pass_for_it(built):
    built.build({"a/x": "2"}, "topic", outcomes={"a": "hard_failed"})
    built.build({"a/x": "2"}, "main")
    built.plan(branch="topic")
    for path in built.store.glob("*/*/pull-requests/*/ledgers/*.json"):
        path.write_text("")
    assert built.plan().plan.running == {"a"}


@pytest.mark.parametrize(("kept", "running"), [(1, set()), (0, {"a"})])
def test_old_objects_may_vanish_and_strangers_are_passed_over(built, kept, running):
    built.build({"notes": "1"})
    (objects(built)[0].parent / "README").write_text("Not ours.")
    for path in objects(built)[kept:]:
        path.unlink()
    assert built.plan().plan.running == running


def test_a_store_that_is_down(built):
    shutil.rmtree(built.store)
    built.store.write_text("")
    build = built.build()
    assert (build.plan.running, "Not a directory" in said(build)) == ({"a"}, True)


def test_a_store_that_hangs(built):
    os.mkfifo(pipe := objects(built)[0].with_name("0000000000000-x.json"))
    build = built.plan(env={"BK_DYNAMIC_STORE_TIMEOUT": "0.5"})
    pipe.write_bytes(b"")  # Lets the waiting thread go.
    assert (build.plan.running, "no answer in 0.5 s" in said(build)) == ({"a"}, True)


def test_a_store_that_cannot_be_written(built):
    with mock.patch.object(Store, "write", side_effect=StoreError("the store cannot be written: read-only")):
        build = built.build()  # Permissions would not stop root.
    assert (build.plan.running, "read-only" in said(build)) == ({"a"}, True)


def test_of_two_builds_that_write_at_once_neither_is_lost(built):
    before = set(objects(built))
    built.build(env=OFF, outcomes={"a": "hard_failed"}).outcomes["a"] = None
    hidden = {path: path.rename(path.with_name(f".{path.name}")) for path in set(objects(built)) - before}
    assert built.plan().plan.running == set()  # As if it had read the store before the other wrote.
    for path, away in hidden.items():
        away.rename(path)
    assert built.plan().plan.running == {"a"}


def test_a_clock_that_is_behind_still_writes_the_newest_object_and_its_failure_counts(built):
    with mock.patch("time.time", return_value=objects(built)[0].stat().st_mtime - 600):
        built.build(env=OFF, outcomes={"a": "hard_failed"}).outcomes["a"] = None
    assert [run.outcome for run in read_ledger(objects(built)[0].read_bytes()).ledger.runs] == ["failed"]
    assert built.plan().plan.running == {"a"}


def test_calls_and_objects_do_not_grow_with_the_builds_and_hold_no_values(built):
    calls, sizes = [], []
    for number in range(14):
        with mock.patch.object(Store, "_call", autospec=True, side_effect=Store._call) as spy:
            build = built.plan({"a/x": str(number)}, env={"SECRET": "hunter2"})
        sizes.append(len(read_ledger(objects(built)[0].read_bytes()).ledger.runs))
        calls.append(spy.call_count)
        built.finish(build)
    assert (set(calls), max(sizes)) == ({5}, 9)
    assert not any(b"hunter2" in path.read_bytes() for path in objects(built))


def test_a_failure_after_a_failed_fetch_counts_and_its_pass_does_not(built):
    built.repo.git("remote", "set-url", "origin", "/dev/null/gone")
    built.build({"notes": "1"}, env=OFF, outcomes={"a": "hard_failed"})
    assert "could not be fetched" in said(built.build({"notes": "2"}))
    built.repo.git("remote", "set-url", "origin", built.repo.path)
    assert built.plan({"notes": "3"}).plan.running == {"a"}


def test_a_store_that_is_not_mounted_is_warned_of(built):
    assert "holds nothing" in said(built.plan(env={"BK_DYNAMIC_STORE": f"{built.store}-elsewhere"}))


def test_a_failure_by_a_clock_that_is_years_behind_is_not_forgotten_as_old(built):
    with mock.patch("time.time", return_value=86400.0):
        built.build(env=OFF, outcomes={"a": "hard_failed"})
    built.build(env={"MODE": "other"})
    assert built.plan().plan.running == {"a"}
