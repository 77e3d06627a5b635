"""A deploy runs when it is known to be due, is skipped when it is known not to be, and is otherwise offered."""

import time
from unittest import mock

import pytest

from bk_dynamic.store.store import Store, StoreError
from tests.support.builds import CLOSING
from tests.support.repo import step

SHIP = step("ship", ["api/"], deploys=True)


@pytest.mark.parametrize(
    ("changed", "options", "verdict"),
    [
        (["api/x"], [], "run"),
        (["api/x", "setup.py"], [], "run"),
        (["x"], ["--only=ship"], "run"),
        (["x"], [], "skipped"),
        (["api/README.md"], [], "skipped"),
        (["setup.py"], [], "blocked"),
        (["ci/x"], [], "blocked"),
        ([".buildkite/steps.yml"], [], "blocked"),
        (["api/x"], ["--lane=nightly"], "blocked"),
        (["x"], ["--only=release"], "blocked"),
    ],
)
def test_only_its_own_paths_or_key_start_it(repo, changed, options, verdict):
    group = {"group": "Release", "key": "release", "deploys": True, "steps": [step("ship", ["api/"]), step("any")]}
    lanes = dict.fromkeys(("ready", "nightly"), ".buildkite/steps.yml")
    repo.project([group], lanes=lanes, run_all=["setup.py"], fallback=["ci/"], skip_if_only=["**/*.md"])
    assert repo.plan(changed, *options).step("ship")["verdict"] == verdict


def test_nothing_pulls_it_in_and_what_it_waits_for_still_holds(repo):
    steps = [step("test"), SHIP | {"depends_on": "test"}, step("tell", depends_on="ship"), step("bare", deploys=True)]
    repo.project(steps)
    assert (repo.plan(["x"]).running, repo.plan(["x"]).edges("tell")) == ({"test", "tell", "bare"}, {"test": False})
    assert repo.plan(["api/x"]).edges("tell") == {"ship": False}


@pytest.fixture(params=["steps", "off"])
def deployed(pipeline, request):
    pipeline.repo.write({"api/x": "1"})
    first = pipeline.project([SHIP], reuse=request.param, skip_if_only=["**/*.md"]).plan()
    assert first.plan.offered == {"ship"}
    pipeline.finish(first, ship="passed")
    return pipeline


def verdict(build):
    return build.plan.step("ship")["verdict"]


def test_a_change_and_its_revert_are_deployed_and_nothing_else_is(deployed):
    edits = ({"notes": "1"}, {"api/README.md": "1"}, {"api/x": "2"}, {"api/x": "1"}, {"notes": "2"})
    assert [verdict(deployed.build(files)) for files in edits] == ["skipped", "skipped", "run", "run", "skipped"]


def test_a_cancelled_deploy_is_made_up_for(deployed):
    deployed.build({"api/x": "2"}, close=False, outcomes={"ship": None})
    assert [verdict(deployed.build({"notes": text}, close=False)) for text in "12"] == ["run", "skipped"]


def test_a_slow_deploy_counts_though_another_step_has_passed_since(pipeline):
    pipeline.project([SHIP, step("unit", ["src/"])]).build({"api/x": "1"}, outcomes={"ship": "passed"})
    slow = pipeline.plan({"api/x": "2"})
    pipeline.build({"src/x": "1"}, outcomes={"ship": None})
    pipeline.finish(slow, close=False)
    assert verdict(pipeline.plan()) == "skipped"


@pytest.mark.parametrize("newest", ["passed", None])
def test_rebuilding_an_old_commit_rolls_nothing_back(deployed, newest):
    old = deployed.repo.commit({"api/x": "2"})
    deployed.build({"api/x": "3"}, outcomes={"ship": newest})
    deployed.repo.git("checkout", "-q", old)
    assert verdict(deployed.plan()) == "blocked"


def test_a_revert_of_a_failed_deploy_runs_and_an_edited_definition_is_offered(deployed):
    deployed.build({"api/x": "2"}, outcomes={"ship": "hard_failed"})
    assert verdict(deployed.build({"api/x": "1"}, outcomes={"ship": "passed"})) == "run"
    assert verdict(deployed.plan({".buildkite/steps.yml": [SHIP | {"command": "ship --fast"}]})) == "blocked"


def test_it_is_never_reused_in_a_pull_request(deployed):
    assert [verdict(deployed.build(files, "topic")) for files in ({"api/x": "2"}, {"notes": "1"})] == ["run", "run"]


def doubts(build):
    return [warning["message"] for warning in build.plan.warnings if warning["rule"] == "deploy-doubt"]


@pytest.fixture
def by_parent(pipeline):
    """Starts a pipeline that has deployed once, and whose builds compare with their parent commits."""

    def start(steps=(SHIP,), token=False, **config):
        pipeline.repo.write({"api/x": "0", "src/x": "0", "deploy.sh": "true"})
        pipeline.project(list(steps), **{"reuse": "off", "default_branch_base": "parent"} | config)
        assert verdict(pipeline.build({"api/x": "1", "src/x": "1"}, token=token)) == "run"
        return pipeline

    return start


def test_a_revert_of_what_the_store_never_heard_of_is_due(by_parent):
    pipeline = by_parent()
    assert verdict(pipeline.build({"api/x": "bad"}, env={"BK_DYNAMIC_STORE": "/dev/null/gone"})) == "run"
    pipeline.repo.commit({"api/x": "1"})
    assert verdict(pipeline.build({"notes": "1"})) == "run"


def test_a_doubt_is_warned_of_in_every_build_until_the_deploy_has_run(by_parent):
    pipeline = by_parent([SHIP | {"command": "sh deploy.sh"}])
    builds = [pipeline.build(files) for files in ({"deploy.sh": "echo"}, {"notes": "1"})]
    assert all("deploy.sh" in doubts(build)[0] for build in builds)
    builds[1].outcomes["ship"] = "passed"
    assert doubts(pipeline.build({"notes": "2"})) == []


@pytest.mark.parametrize(
    ("fields", "then"), [({}, "blocked"), ({"concurrency": 1, "concurrency_group": "g"}, "skipped")]
)
def test_of_two_overlapping_deploys_only_a_concurrency_group_tells_the_last(by_parent, fields, then):
    pipeline = by_parent([SHIP | fields])
    slow = pipeline.plan({"api/x": "2"})
    pipeline.build({"api/x": "3"})
    pipeline.finish(slow)
    assert verdict(pipeline.plan({"notes": "1"})) == then


def test_a_pass_with_other_variables_says_nothing(by_parent):
    pipeline = by_parent()
    assert "TARGET" in doubts(pipeline.plan({"notes": "1"}, env={"TARGET": "production"}))[0]


def test_ignored_variables_are_ignored_with_reuse_off(by_parent):
    pipeline = by_parent(reuse={"by": "off", "ignore_variables": ["TAG"]})
    assert verdict(pipeline.plan({"notes": "1"}, env={"TAG": "abc"})) == "skipped"


def test_each_branch_has_its_own_last_pass(by_parent):
    pipeline = by_parent()
    first = pipeline.build({"notes": "1"}, "production", PULL_REQUEST="false", outcomes={"ship": "passed"})
    assert "no pass of it on production" in doubts(first)[0]
    assert verdict(pipeline.build({"notes": "2"}, PULL_REQUEST="false")) == "skipped"


def test_a_deploy_that_has_never_run_is_due_for_a_commit_that_no_build_saw(pipeline):
    pipeline.repo.write({"api/x": "0"})
    pipeline.project([SHIP], default_branch_base="parent")
    assert verdict(pipeline.build({"notes": "1"})) == "skipped"
    pipeline.repo.commit({"api/x": "1"})
    assert verdict(pipeline.build({"notes": "2"})) == "run"


def test_a_rule_that_starts_nothing_starts_no_deploy_and_leaves_it_due(by_parent):
    when = [{"if": 'build.env("FREEZE") == "1"', "run": "none"}, {"if": "true"}]
    lanes = {"merge": {"files": ".buildkite/steps.yml", "when": when}}
    pipeline = by_parent(lanes=lanes)
    assert pipeline.build({"api/x": "2"}, env={"FREEZE": "1"}).plan.running == set()
    assert verdict(pipeline.build({"notes": "1"})) == "run"


@pytest.mark.parametrize("step_paths", [["api/"], None])
@pytest.mark.parametrize("store", ["/dev/null/gone", ""])
def test_an_old_commit_is_not_deployed_whatever_the_store_says(by_parent, step_paths, store):
    pipeline = by_parent([step("ship", step_paths, deploys=True)])
    old = pipeline.repo.commit({"api/x": "2"})
    pipeline.repo.commit({"api/x": "3"})
    pipeline.repo.git("checkout", "-q", old)
    assert "a later commit" in doubts(pipeline.plan(env={"BK_DYNAMIC_STORE": store}))[0]


def test_a_force_push_offers_it(by_parent):
    pipeline = by_parent()
    pipeline.repo.git("reset", "-q", "--hard", "HEAD^")
    assert "does not descend" in doubts(pipeline.plan({"api/x": "other"}))[0]


def test_its_last_pass_never_expires(by_parent):
    pipeline = by_parent()
    with mock.patch("time.time", return_value=time.time() + 400 * 86400):
        builds = [pipeline.build({"notes": text}) for text in "123"]
    assert "its last pass, in build 1" in builds[-1].plan.step("ship")["reason"]["text"]


def test_without_a_store_builds_tell_one_another_through_their_meta_data(by_parent):
    pipeline = by_parent(token=True, store=None)
    offered = pipeline.build({"api/x": "2"}, token=True, outcomes={"ship": "errored"})
    assert CLOSING not in offered.steps
    assert [verdict(pipeline.build({"notes": text}, token=True)) for text in "12"] == ["run", "skipped"]


@pytest.mark.parametrize("outcome", ["hard_failed", "errored", None])
@pytest.mark.parametrize(
    "steps",
    [
        [step("unit", ["src/"]), "wait", SHIP],
        [step("unit", ["src/"]), step("idle", ["none/"], after="unit"), SHIP | {"after": "idle"}],
    ],
)
def test_it_brings_a_step_ahead_that_has_not_passed_on_these_inputs(by_parent, steps, outcome):
    pipeline = by_parent(steps)
    pipeline.build({"src/x": "2"}, outcomes={"unit": outcome})
    brought = pipeline.build({"api/x": "2"}).plan
    assert brought.why("unit") == "before-deploy"
    assert brought.edges("ship") == {"unit": False}
    assert pipeline.build({"api/x": "3"}).plan.running == {"ship"}


def test_it_brings_a_step_of_another_lane(by_parent):
    lanes = {"tests": {"steps": [step("unit", ["src/"])], "when": "true"}, "merge": ".buildkite/steps.yml"}
    pipeline = by_parent([SHIP | {"after": "tests"}], lanes=lanes)
    pipeline.build({"src/x": "2"}, outcomes={"unit": "hard_failed"})
    assert pipeline.plan({"api/x": "2"}).plan.running == {"unit", "ship"}


def test_an_offered_deploy_brings_back_only_what_last_ran_on_other_inputs(pipeline):
    pipeline.project([step("image", ["api/"]), "wait", SHIP])
    builds = [pipeline.build(files) for files in ({"api/x": "1"}, {"notes": "1"}, {"api/x": "2"}, {"api/x": "1"})]
    assert [build.plan.running for build in builds] == [{"image"}, set(), {"image"}, {"image"}]


UNIT = step("unit", ["src/"])


@pytest.mark.parametrize("outcome", ["hard_failed", "errored"])
def test_without_a_store_it_still_brings_a_step_that_did_not_pass(by_parent, outcome):
    pipeline = by_parent([UNIT, "wait", SHIP], token=True, store=None)
    pipeline.build({"src/x": "2"}, token=True, outcomes={"unit": outcome})
    assert pipeline.build({"api/x": "2"}, token=True).plan.running == {"unit", "ship"}
    assert pipeline.build({"api/x": "3"}, token=True).plan.running == {"ship"}


def test_meta_data_keeps_the_deploys_when_the_steps_ahead_do_not_fit(by_parent):
    with mock.patch("bk_dynamic.model.meta_data.MOST_BYTES", 2000):
        units = [step(f"unit-{number}", ["src/"]) for number in range(30)]
        pipeline = by_parent([*units, "wait", SHIP], token=True, store=None)
        pipeline.build({"src/x": "2"}, token=True, outcomes={"unit-7": "hard_failed"})
        due = pipeline.plan({"api/x": "2"}, token=True).plan
    assert due.why("ship") == "undeployed"
    assert "unit-7" in due.running


@pytest.mark.parametrize(("unbuilt", "running"), [("src/x", {"unit", "ship"}), ("notes", {"ship"})])
def test_it_brings_a_step_that_has_never_run_if_its_files_have_changed(pipeline, unbuilt, running):
    pipeline.project([UNIT, "wait", SHIP], default_branch_base="parent").build({"api/x": "1"})
    pipeline.repo.commit({unbuilt: "2"})
    assert pipeline.plan({"api/x": "2"}).plan.running == running


def test_it_brings_a_step_whose_uploaded_steps_may_have_failed(by_parent):
    pipeline = by_parent([UNIT | {"command": "buildkite-agent pipeline upload src/ci.yml"}, "wait", SHIP])
    pipeline.build({"src/x": "2"})
    assert pipeline.build({"api/x": "2"}).plan.running == {"unit", "ship"}
    assert pipeline.build({"api/x": "3"}).plan.running == {"ship"}


def test_on_another_branch_it_brings_a_step_that_failed_on_the_default_branch(by_parent):
    pipeline = by_parent([UNIT, "wait", SHIP])
    pipeline.build({"src/x": "2"}, outcomes={"unit": "hard_failed"})
    assert pipeline.plan({"api/x": "2"}, "production", PULL_REQUEST="false").plan.running == {"unit", "ship"}


def test_while_the_store_cannot_be_written_it_brings_every_step_ahead(by_parent):
    pipeline = by_parent([UNIT, "wait", SHIP])
    with mock.patch.object(Store, "write", side_effect=StoreError("read-only")):
        pipeline.build(env={"BK_DYNAMIC_ONLY": "unit"}, outcomes={"unit": "hard_failed"})
        assert pipeline.plan({"api/x": "2"}).plan.running == {"unit", "ship"}


def test_a_revert_that_no_build_saw_brings_back_what_makes_the_image(by_parent):
    pipeline = by_parent([step("image", ["api/"]), "wait", SHIP])
    pipeline.build({"api/x": "bad"})
    pipeline.repo.commit({"api/x": "1"})
    assert pipeline.plan({"notes": "1"}).plan.running == {"image", "ship"}


@pytest.mark.parametrize(("edit", "then"), [("notes", "skipped"), ("api/x", "run")])
def test_a_force_push_that_keeps_its_last_pass_raises_no_doubt(by_parent, edit, then):
    pipeline = by_parent()
    pipeline.build({"notes": "1"})
    pipeline.repo.git("reset", "-q", "--hard", "HEAD^")
    assert verdict(pipeline.plan({edit: "2"})) == then


def test_a_first_deploy_is_not_lost_when_a_later_commit_is_planned_before_it(pipeline):
    pipeline.project([SHIP], default_branch_base="parent")
    due = pipeline.repo.commit({"api/x": "1"})
    pipeline.build({"notes": "1"})
    pipeline.repo.git("checkout", "-q", due)
    assert verdict(pipeline.plan()) == "run"
    pipeline.checkout("main")
    assert verdict(pipeline.plan({"notes": "2"})) == "run"


def test_a_first_deploy_that_failed_is_not_lost_to_a_variable_that_differs_in_each_build(pipeline):
    pipeline.project([SHIP], default_branch_base="parent")
    pipeline.build({"api/x": "1"}, env={"TAG": "1"}, outcomes={"ship": "hard_failed"})
    assert "TAG" in doubts(pipeline.plan({"notes": "1"}, env={"TAG": "2"}))[0]


def test_a_longer_list_of_paths_does_not_start_it(by_parent):
    pipeline = by_parent()
    assert verdict(pipeline.plan({".buildkite/steps.yml": [step("ship", ["api/", "src/"], deploys=True)]})) == "blocked"


def test_each_target_that_a_lanes_rule_sets_has_its_own_last_pass(by_parent):
    when = [{"if": 'build.source == "ui"', "env": {"TARGET": "production"}}, {"if": "true"}]
    lanes = {"merge": {"files": ".buildkite/steps.yml", "when": when}}
    pipeline = by_parent(lanes=lanes, env={"TARGET": "staging"})
    assert verdict(pipeline.build(SOURCE="ui")) == "run"
    assert verdict(pipeline.build({"notes": "1"})) == "skipped"
    pipeline.build({"api/x": "2"})
    assert verdict(pipeline.build({"notes": "2"}, SOURCE="ui")) == "run"


def test_a_store_that_is_not_mounted_leaves_it_in_doubt(by_parent):
    pipeline = by_parent()
    elsewhere = {"BK_DYNAMIC_STORE": f"{pipeline.store}-elsewhere"}
    assert [verdict(pipeline.build({"notes": text}, env=elsewhere)) for text in "12"] == ["blocked", "blocked"]


def test_an_offer_whose_build_was_cancelled_does_not_make_it_due(pipeline):
    pipeline.project([SHIP]).build({"api/x": "1"}, close=False, outcomes={"ship": "errored"})
    assert verdict(pipeline.plan({"notes": "1"})) == "blocked"
