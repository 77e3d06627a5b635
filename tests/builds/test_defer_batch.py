"""The default branch runs each owed step once for several commits, and loses none."""

import time
from unittest import mock

import pytest

from tests.support.builds import said
from tests.support.repo import step

STEPS = [step("a", ["a/"]), step("b", ["b/"])]
CATCH_UP = {"env": {"BK_DYNAMIC_DEFER": "catch-up"}, "SOURCE": "schedule"}


@pytest.fixture
def batched(pipeline):
    def start(steps=STEPS, commits=3, shadow=False, **config):
        pipeline.repo.write({"a/x": "1", "b/x": "1"})
        defer = {"batch": {"commits": commits}, "shadow": shadow}
        pipeline.project(steps, defer=defer, bisect=False, **{"default_branch_base": "parent"} | config).build()
        return pipeline

    return start


def hours_later(hours):
    return mock.patch("time.time", return_value=time.time() + hours * 3600)


def test_a_step_runs_once_for_several_commits(batched):
    pipeline = batched()
    builds = [pipeline.build(files) for files in ({"a/x": "2"}, {"a/x": "3"}, {"notes": "1"}, {"notes": "2"})]
    assert [build.plan.running for build in builds] == [set(), set(), {"a"}, set()]
    assert "due after 2 more commits or 4 hours" in builds[0].plan.step("a")["reason"]["text"]
    assert builds[2].plan.why("a") == "owed"


def test_a_merge_counts_as_one_commit(batched):
    pipeline = batched()
    pipeline.checkout("topic")
    for text in "2345":
        pipeline.repo.commit({"a/x": text})
    pipeline.checkout("main")
    pipeline.repo.git("merge", "-q", "--no-ff", "topic")
    assert pipeline.build().plan.why("a") == "deferred"


def test_a_step_is_due_when_its_hours_have_passed(batched):
    pipeline = batched()
    with hours_later(3.9):
        assert pipeline.build({"a/x": "2"}).plan.running == set()
    with hours_later(4.1):
        build = pipeline.build({"notes": "1"})
    assert build.plan.running == {"a"}
    assert "overdue" not in said(build)


def test_builds_warn_of_a_step_that_has_waited_too_long(batched):
    pipeline = batched()
    pipeline.build({"a/x": "2"})
    with hours_later(5):
        assert "a is overdue on main" in said(pipeline.build({"b/x": "2"}, "topic"))
        assert "a is overdue on main" in said(pipeline.build({"notes": "1"}, "main"))
        assert "overdue" not in said(pipeline.build({"notes": "2"}))


def test_a_catch_up_is_planned_as_a_push_and_runs_what_is_owed_once(batched):
    lanes = {
        "merge": {"files": ".buildkite/steps.yml", "when": 'build.source != "schedule"'},
        "night": {"steps": [step("slow")], "when": 'build.source == "schedule"'},
    }
    pipeline = batched(lanes=lanes)
    pipeline.build({"a/x": "2"})
    assert [pipeline.build(**CATCH_UP).plan.running for _ in range(2)] == [{"a"}, set()]


@pytest.mark.parametrize("env", [{"BK_DYNAMIC_DEFER": "off"}, {"BK_DYNAMIC_DEFER": "x"}, {"BK_DYNAMIC_REUSE": "off"}])
def test_a_build_that_may_not_defer_runs_what_is_owed(batched, env):
    pipeline = batched()
    pipeline.build({"a/x": "2"})
    assert pipeline.build({"notes": "1"}, env=env).plan.running == {"a"}


def test_with_an_unreadable_store_every_step_is_owed(batched):
    assert batched().plan({"notes": "1"}, env={"BK_DYNAMIC_STORE": "/dev/null/gone"}).plan.running == {"a", "b"}


def test_a_run_that_is_still_going_counts_and_a_cancelled_one_does_not(batched):
    pipeline = batched()
    going = pipeline.plan({"a/x": "2"}, env={"BK_DYNAMIC_DEFER": "off"})
    pipeline.repo.commit({"notes": "1"})
    assert pipeline.build({"a/x": "3"}).plan.running == set()
    going.outcomes["a"] = "errored"
    assert pipeline.build().plan.running == {"a"}


def test_a_run_that_never_started_does_not_count(batched):
    pipeline = batched([step("image", ["image/"]), step("a", ["a/"], depends_on="image")], commits=2)
    pipeline.build({"a/x": "2"})
    assert "a" in pipeline.build({"notes": "1"}, outcomes={"image": "hard_failed", "a": None}).plan.running
    assert "a" in pipeline.build({"notes": "2"}).plan.running


@pytest.mark.parametrize("close", [True, False], ids=["noted", "never closed"])
def test_main_stays_red_until_it_is_mended(batched, close):
    pipeline = batched()
    pipeline.repo.commit({"a/x": "broken"})
    pipeline.build(close=close, outcomes={"a": "hard_failed"}, **CATCH_UP)
    assert pipeline.build({"notes": "1"}, outcomes={"a": "hard_failed"}).plan.running == {"a"}
    assert pipeline.build({"a/x": "mended"}).plan.running == {"a"}
    assert pipeline.build({"a/x": "2"}).plan.running == set()


def test_inputs_that_have_failed_do_not_wait(batched):
    pipeline = batched()
    pipeline.build({"a/x": "broken"}, outcomes={"a": "hard_failed"}, **CATCH_UP)
    pipeline.build({"a/x": "mended"})
    assert pipeline.build({"a/x": "broken"}).plan.running == {"a"}


def test_a_step_is_due_after_a_force_push(batched):
    pipeline = batched()
    pipeline.build({"a/x": "2"}, **CATCH_UP)
    pipeline.repo.git("reset", "-q", "--hard", "HEAD~")
    assert pipeline.build({"a/x": "3"}).plan.running == {"a"}


def test_a_revert_settles_the_debt(batched):
    pipeline = batched()
    pipeline.build({"a/x": "2"})
    assert pipeline.build({"a/x": "1"}).plan.why("a") == "reused"


def test_a_build_that_defers_is_no_last_green(batched):
    pipeline = batched()
    assert "bk-dynamic:lane:merge" not in pipeline.build({"a/x": "2"}).meta_data
    assert "bk-dynamic:lane:merge" in pipeline.build(**CATCH_UP).meta_data


def test_a_deploy_waits_for_what_is_owed(batched):
    pipeline = batched([step("a", ["a/"]), step("ship", ["b/"], deploys=True, after="a")])
    pipeline.build({"b/x": "shipped"})
    assert pipeline.build({"a/x": "2"}).plan.running == set()
    build = pipeline.build({"b/x": "2"})
    assert build.plan.running == {"a", "ship"}
    assert "a" in build.plan.edges("ship")


def test_a_deferred_step_builds_no_image(batched):
    pipeline = batched([step("image", ["image/"]), step("a", ["a/"], depends_on="image")])
    assert pipeline.build({"a/x": "2"}).plan.running == set()


def test_a_change_of_docs_keeps_the_button(batched):
    pipeline = batched(skip_if_only=["**/*.md"])
    pipeline.build({"a/x": "2"})
    assert pipeline.build({"notes.md": "1"}).plan.offered == {"a"}


@pytest.mark.parametrize("fields", [{"defer": False}, {"reuse": False}, {"if": 'build.creator.name == "A"'}])
def test_a_step_that_cannot_wait_runs_with_its_change_and_not_otherwise(batched, fields):
    pipeline = batched([step("a", ["a/"], **fields)])
    assert pipeline.build({"a/x": "2"}).plan.running == {"a"}
    assert pipeline.build({"notes": "1"}).plan.running == set()


def test_an_optional_step_or_one_behind_a_block_is_not_owed(batched):
    pipeline = batched([step("a", ["a/"], optional=True), {"block": "Go?"}, step("b", ["b/"])])
    pipeline.plan({"a/x": "2", "b/x": "2"})
    assert pipeline.build({"notes": "1"}).plan.running == set()


def test_a_shadow_runs_each_commit_and_keeps_the_rhythm_of_the_batch(batched):
    pipeline = batched(shadow=True, commits=12)
    builds = [pipeline.build({"a/x": f"edit {number}"}) for number in range(13)]
    assert all(build.plan.running == {"a"} for build in builds)
    due = [number for number, build in enumerate(builds, 1) if "bk-dynamic-defer-shadow" not in build.annotations]
    assert due == [12]
