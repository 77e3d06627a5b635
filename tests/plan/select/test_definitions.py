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
