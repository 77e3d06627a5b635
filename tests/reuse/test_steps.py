"""Whole steps and deploys, after earlier builds of the default branch."""

import pytest

from bk_dynamic.model.history import FAILED, OPEN
from tests.reuse.past import Past
from tests.support.repo import step

SHIP = step("ship", ["api/"], deploys=True)
OLD, NEW = {"api/x": "1"}, {"api/x": "2"}


@pytest.fixture
def start(repo):
    def project(*steps, **config):
        repo.project(list(steps), **{"reuse": "steps"} | config).commit(OLD)
        return Past(repo)

    return project


def test_in_shadow_a_step_that_has_passed_runs_and_a_missed_deploy_is_still_made_up_for(start):
    past = start(step("a", ["a/"]), SHIP, reuse={"shadow": True}).ran("ship")
    past.repo.commit(NEW | {"a/x": "1"})
    past.ran("a").repo.commit({"a/x": "2"})
    assert past.plan({"a/x": "1"}, "--event=push").running == {"a", "ship"}


def test_a_deploy_that_is_asked_for_runs_again(start):
    assert start(SHIP).ran("ship").plan({}, "--event=push", "--only=ship").running == {"ship"}


def test_a_change_and_its_revert_that_no_build_saw_are_due(start):
    past = start(SHIP).ran("ship")
    past.repo.commit(NEW)
    assert past.plan(OLD, "--event=push").why("ship") == "undeployed"


def test_another_steps_pass_does_not_count_for_a_deploy(start):
    past = start(SHIP, SHIP | {"key": "twin"}).ran("ship")
    past.repo.commit(NEW)
    assert past.ran("ship", FAILED).ran("twin").plan({}, "--event=push").running == {"ship"}


def test_a_loss_in_the_store_offers_a_deploy(start):
    assert start(SHIP).ran("ship").lost_something().plan({}, "--event=push").offered == {"ship"}


def test_an_open_run_without_flags_as_version_1_noted_an_offer_does_not_start_a_deploy(start):
    assert start(SHIP).ran("ship", OPEN).plan({}, "--event=push").offered == {"ship"}
