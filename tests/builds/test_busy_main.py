"""Seeded histories with many builds in flight, against a plain model that forgets nothing."""

import os

import pytest

from tests.builds.busy_main import BusyMain

SEEDS = range(int(os.environ.get("BK_DYNAMIC_TEST_SEEDS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_step_is_wrongly_left_out_and_no_deploy_is_lost(tmp_path, server, seed):
    base = ["last_green", "parent"][seed % 2]
    main = BusyMain(tmp_path, server, seed, faults=True, default_branch_base=base)
    main.play_races()
    main.play(15)
    assert main.counts["left out"] > 0
    assert main.counts["ship run"] > 0


def test_without_faults_no_more_runs_than_the_model_needs(tmp_path, server):
    main = BusyMain(tmp_path, server, 0, faults=False)
    main.play(50)
    assert main.counts["needless"] == 0
    assert main.counts["ship skipped"] > 0
