"""A step rule changes the steps that it matches, each by its own values, and no others."""

import pytest

from tests.support.repo import step


@pytest.mark.parametrize(
    ("match", "matched"),
    [
        ({"group": "Fast"}, {"a", "arm-a"}),
        ({"env.SUITE": "slow"}, {"b"}),
        ({"depends_on": "image"}, {"a", "b"}),
    ],
)
def test_what_a_rule_can_match(repo, match, matched):
    steps = [{"group": "Fast", "steps": [step("a", mirror={"arm": {}})]}, step("b", env={"SUITE": "slow"})]
    repo.write({"support.yml": [step("image")]}).project(
        {"depends_on": "image", "steps": steps},
        support="support.yml",
        mirrors={"arm": {"agents": {"queue": "arm"}}},
        step_rules=[{"match": match, "set": {"soft_fail": True}}],
    )
    assert {key for key, each in repo.plan(["x"]).uploaded.items() if each.get("soft_fail")} == matched


def test_steps_that_share_a_rule_each_fill_it_with_their_own_values(repo):
    repo.project([step("a"), step("b")], step_rules=[{"set": {"working_dir": "{{key}}"}}, {"max_timeout": 5}])
    assert [each["command"] for each in repo.plan(["x"]).uploaded.values()] == [["cd a", "run a"], ["cd b", "run b"]]


def test_a_rule_that_cannot_be_judged_skips_nothing(repo):
    repo.project([step("a")], step_rules=[{"if": "build.creator.verified", "set": {"skip": True}}])
    assert repo.plan(["x"]).running == {"a"}


def test_an_if_that_a_rule_sets_sees_the_configs_variables(repo):
    repo.project([step("a")], env={"ON": "1"}, step_rules=[{"set": {"if": 'build.env("ON") == "1"'}}])
    assert repo.plan(["x"]).running == {"a"}
