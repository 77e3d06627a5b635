"""Which step a key stands for, and what comes with it."""

import pytest

from tests.support.repo import CONFIG, step
from tests.support.sweeps import commit_change

MIRRORS = {"mirrors": {"arm": {"agents": {"queue": "arm"}}}}
GATE = {"block": "Go?", "key": "gate"}


def lanes(repo, config=None, **files):
    """A lane for each file. Those whose name starts with `idle` are not triggered."""
    listed = {name: {"files": f"{name}.yml", "when": str(not name.startswith("idle")).lower()} for name in files}
    return repo.write(
        {f"{name}.yml": steps for name, steps in files.items()} | {CONFIG: {"lanes": listed, **(config or {})}}
    )


def commands(plan):
    return sorted(each["command"] for each in plan.uploaded.values())


def test_a_support_step_has_a_key_before_an_idle_lane(repo):
    repo.write({"support.yml": [step("build", command="own")]})
    lanes(repo, {"support": "support.yml"}, idle=[step("build", command="other")], one=[step("a", depends_on="build")])
    assert commands(repo.plan(["x"])) == ["own", "run a"]


def test_a_triggered_lane_has_a_key_before_an_idle_one(repo):
    idle, live = [step("build", command="idle")], [step("build", command="live")]
    lanes(repo, idle=idle, one=live, two=[step("a", depends_on="build"), step("b", depends_on="build")])
    assert commands(repo.plan(["x"])) == ["live", "run a", "run b"]
    assert commands(repo.plan(["x"], "--only=build")) == ["live"]


def test_a_borrowed_step_runs_once_for_all_that_need_it(repo):
    idle = [step("image"), step("build", depends_on="image")]
    lanes(repo, idle=idle, one=[step("a", depends_on=["build", "image"]), step("b", depends_on="build")])
    assert [each["key"] for each in repo.plan(["x"]).uploads[0]["steps"]] == ["image", "build", "a", "b"]


@pytest.mark.parametrize(("own", "key"), [({}, "arm-build"), ({"key": "named"}, "named")])
def test_another_lanes_mirror_is_pulled_in(repo, own, key):
    config = MIRRORS | {"outside_keys": "*"}
    lanes(repo, config, idle=[step("build", mirror={"arm": own})], one=[step("a", depends_on=key)])
    assert repo.plan(["x"]).running == {"a", key}


def test_a_mistake_in_a_borrowed_steps_file_stops_the_build(repo):
    lanes(repo, idle=[step("image"), step("build", depends_on="imag")], one=[step("a", depends_on="build")])
    assert 'did you mean "image"' in repo.refusal()


def test_outside_keys_hide_no_support_step_and_no_lane(repo):
    repo.write({"support.yml": [step("image")]})
    steps = [step("a", depends_on="image", after="one")]
    lanes(repo, {"support": "support.yml", "outside_keys": "*"}, one=[step("b")], two=steps)
    plan = repo.plan(["x"])
    assert plan.running == {"a", "b", "image"}
    assert plan.edges("a").keys() == {"b", "image"}


def test_an_outside_key_that_is_named_twice_must_pass(repo):
    steps = [step("a", depends_on=["far", {"step": "far", "allow_failure": True}])]
    assert repo.project(steps, outside_keys="far").plan(["x"]).edges("a") == {"far": False}


@pytest.mark.parametrize(("key", "pulled"), [("checks", "soft"), ("arm-soft", "arm-soft")])
def test_a_step_that_may_fail_is_still_pulled_in(repo, key, pulled):
    group = {"group": "G", "key": "checks", "steps": [step("soft", [], soft_fail=True, mirror={"arm": {}})]}
    assert repo.project([group, step("a", depends_on=key)], **MIRRORS).plan(["x"]).running == {"a", pulled}


LENIENT = {"depends_on": [{"step": "build", "allow_failure": True}]}


@pytest.mark.parametrize(
    "rest", [[{"group": "G", **LENIENT, "steps": [step("a")]}], [{"wait": None, **LENIENT}, step("a")]]
)
def test_a_group_or_a_wait_hands_on_that_a_prerequisite_may_fail(repo, rest):
    assert repo.project([*rest, step("build", depends_on=[])]).plan(["x"]).edges("a") == {"build": True}


def test_to_come_after_a_wait_is_to_come_after_its_steps(repo):
    steps = [step("tests"), {"wait": None, "key": "done"}, step("a", depends_on=[], after="done")]
    assert repo.project(steps).plan(["x"]).edges("a") == {"tests": False}


def test_a_mirror_keeps_its_parents_approval_when_an_earlier_step_needs_it(repo):
    steps = [
        step("a", depends_on="arm-b"),
        GATE | {"depends_on": []},
        step("b", [], depends_on="gate", mirror={"arm": {}}),
    ]
    assert "gate" in repo.project(steps, **MIRRORS).plan(["x"]).edges("arm-b")


def test_an_approval_holds_through_a_mirror_that_does_not_run(repo):
    steps = [GATE, step("b", [], depends_on="gate", mirror={"arm": {}}), step("a", depends_on=[], after="arm-b")]
    assert repo.project(steps, **MIRRORS).plan(["x"]).edges("a") == {"gate": False}


@pytest.mark.parametrize(
    ("group", "gate"), [({"deploys": True}, {}), ({}, {"deploys": True}), ({}, {"if_changed": "other/**"})]
)
def test_an_approval_is_pulled_in_whatever_would_keep_a_step_out(repo, group, gate):
    steps = [
        {"group": "G", **group, "steps": [GATE | {"source_file_dependencies": []} | gate]},
        step("a", depends_on="gate"),
    ]
    plan = repo.project(steps, if_changed_as="buildkite").plan(["x"])
    assert plan.running == {"gate", "a"}
    assert plan.edges("a") == {"gate": False}


def test_a_key_may_be_written_as_identifier(repo):
    assert repo.project([{"identifier": "a", "command": "x"}, step("b")]).plan(["x"], "--only=a").running == {"a"}


def test_a_request_means_a_step_before_it_means_a_catalog_key(repo):
    commit_change(repo, [], lanes={"ready": {"steps": [step("a-1")]}})
    assert commands(repo.plan(["x"], "--only=a-1")) == ["run a-1"]
