"""An edit to the CI files runs the steps whose upload it changes, and no others."""

import pytest

from tests.support.repo import step

TESTS = step("tests", ["t/"], command="pytest t")
OTHER = step("other", ["o/"])


@pytest.mark.parametrize(
    ("before", "after", "running"),
    [
        ({}, {"sharding": {"automatic_shard": True}}, {"tests"}),
        ({"sharding": {"automatic_shard": True}}, {"sharding": {"automatic_shard": True, "initial": 3}}, {"tests"}),
        ({"sharding": {"automatic_shard": True}}, {"sharding": {"automatic_shard": True, "timings": "t.json"}}, set()),
        ({"sharding": {"automatic_shard": True}}, {"sharding": {"automatic_shard": True}, "container_paths": {"/w": "."}}, {"tests"}),
        ({}, {"sharding": {"initial": 3}, "container_paths": {"/w": "."}}, set()),
        ({"priority": {"base": 1}}, {"priority": {"base": 1, "rules": [{"match": {"key": "other"}, "add": 2}]}}, {"other"}),
        ({}, {"priority": {"base": 1}}, {"tests", "other"}),
    ],
)  # fmt: skip
def test_an_edit_to_the_config(repo, before, after, running):
    repo.project([TESTS, OTHER], **before).commit()
    repo.branch().project([TESTS, OTHER], **after).commit()
    assert repo.plan("main...change").running == running


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([TESTS, OTHER], [TESTS, "wait", OTHER]),
        ([TESTS, "wait", OTHER], [TESTS, {"wait": None, "continue_on_failure": True}, OTHER]),
        ([TESTS, {"group": "A", "steps": [OTHER]}], [TESTS, {"group": "B", "steps": [OTHER]}]),
        ([TESTS, {"block": "Go?"}, OTHER], [TESTS, {"block": "Go?", "prompt": "Sure?"}, OTHER]),
    ],
)
def test_an_edit_around_a_step(repo, before, after):
    repo.project(before).commit()
    repo.branch().project(after).commit()
    assert repo.plan("main...change").running & {"tests", "other"} == {"other"}


@pytest.mark.parametrize(
    "rules",
    [
        lambda env: [{"if": "true", "env": env}],
        lambda env: [{"if": "build.creator.verified", "env": env}, {"if": "true", "env": {"PYTHON": "3.13"}}],
    ],
    ids=["holds", "cannot be judged"],
)
def test_an_edit_to_the_variables_of_the_lanes_rule(repo, rules):
    repo.project([OTHER], {"when": rules({"PYTHON": "3.12"})}).commit()
    repo.branch().project([OTHER], {"when": rules({"PYTHON": "3.13"})}).commit()
    assert repo.plan("main...change").running == {"other"}


@pytest.mark.parametrize(
    "sharded",
    [
        step("t", ["t/"], command="./test.sh", automatic_shard=True),
        step("t", ["t/"], command="go test ./... -shard {{shard}}/{{shards}}"),
    ],
    ids=["its own setting", "another runner"],
)
def test_an_edit_to_the_sharding_of_a_step_that_shows_no_pytest(repo, sharded):
    repo.project([sharded, OTHER], sharding={"automatic_shard": True, "initial": 2}).commit()
    repo.branch().project([sharded, OTHER], sharding={"automatic_shard": True, "initial": 3}).commit()
    assert repo.plan("main...change").running == {"t"}
