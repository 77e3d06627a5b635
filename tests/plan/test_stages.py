import pytest
import yaml

from bk_dynamic.model.stages import STAGE_NAMES


@pytest.fixture
def stage(demo):
    return lambda name: demo.json("simulate", "--diff", "glowworm/kernels/blur.py", "--stage", name)


def test_each_stage_shows_its_part_of_the_decision(demo, stage):
    plan = demo.plan(["glowworm/kernels/blur.py"])
    needed = next(key for key in plan.running if plan.why(key) == "needed")
    assert [name for name, lane in stage("trigger")["lanes"].items() if lane["rule"]] == plan.lanes
    assert {step["key"] for step in stage("resolve")["lanes"]["ready"]} >= plan.running
    assert needed not in stage("select")["lanes"]["ready"]
    assert stage("link")["steps"][needed]["code"] == "needed"
    assert {key: step["jobs"] for key, step in stage("shard")["steps"].items() if key in plan.running} == {
        key: plan.step(key)["shards"] for key in plan.running
    }


@pytest.mark.parametrize("name", STAGE_NAMES)
def test_the_text_says_what_the_json_says(demo, stage, name):
    assert yaml.safe_load(demo.run("simulate", "--diff", "glowworm/kernels/blur.py", "--stage", name).out) == stage(
        name
    )
