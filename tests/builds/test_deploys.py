"""Doubt offers a deploy. With a store, it follows its own last pass."""

import pytest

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
