import json
from pathlib import Path

import pytest

from bk_dynamic.gather.plugin_options import planning_job
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.plan.planner import plan
from bk_dynamic.stages.placement import own_step
from tests.support.repo import step

OURS = "github.com/acme/bk-dynamic-buildkite-plugin#v1"
POD = {"podSpec": {"serviceAccountName": "ci", "containers": [{"image": "python", "command": ["bk-dynamic upload"]}]}}
PLANNER = {
    "command": "true",
    "image": "python:3.12",
    "agents": ["os=linux"],
    "env": {"OTEL_SERVICE_NAME": "$SERVICE"},
    "secrets": ["BUILDKITE_API_TOKEN"],
    "timeout_in_minutes": 1,
    "plugins": [{"kubernetes": POD}, "acme/vault#v2", {"acme/bk-dynamic#v1": {"checks": "gate"}}],
}
KUBERNETES = {"kubernetes": {"podSpec": {"serviceAccountName": "ci", "containers": [{"image": "python"}]}}}


@pytest.fixture
def inputs(repo):
    def make(
        planner=PLANNER, plugins=({"vault#v2": {"path": "a$b"}}, {OURS: {"checks": "gate"}}), fields=None, **config
    ):
        steps = [{"command": "lint", "image": "other"}, {"group": "Plan", "steps": [planner]}]
        repo.write({".buildkite/pipeline.yml": {"agents": {"arch": "arm"}, "steps": steps}})
        repo.project([step("t", command="pytest", automatic_shard=True, **fields or {})], **config)
        env = {"BUILDKITE_PLUGINS": json.dumps(plugins), "BUILDKITE_AGENT_META_DATA_QUEUE": "small"}
        workspace = find_workspace(Path(repo.path), None)
        build = Build(env | {"BUILDKITE_BRANCH": "main"})
        return Inputs(load_project(workspace.tree, workspace.config), build, {}, planner=planning_job(env))

    return make


def closing(inputs):
    return {name: value for name, value in plan(inputs).closing.body.items() if name not in ("label", "retry")}


def test_it_runs_where_the_planning_step_does(inputs):
    assert closing(inputs()) == {
        "command": "true",
        "image": "python:3.12",
        "agents": {"queue": "small", "arch": "arm", "os": "linux"},
        "env": {"OTEL_SERVICE_NAME": "$SERVICE"},
        "secrets": ["BUILDKITE_API_TOKEN"],
        "plugins": [KUBERNETES, {"vault#v2": {"path": "a$$b"}}, {OURS: {"closing": True}}],
    }


def test_a_pipeline_file_without_the_planning_step_says_nothing_of_it(inputs):
    made = closing(inputs({"command": "make"}))
    assert (sorted(made), made["agents"]) == (["agents", "command", "plugins"], {"queue": "small"})


def test_the_config_has_the_last_word(inputs):
    given = {"agents": {"queue": "tiny"}, "image": None, "secrets": None, "env": {"A": "1"}, "plugins": ["login#v1"]}
    assert closing(inputs(closing=given)) == {
        "command": "true",
        "agents": {"queue": "tiny"},
        "env": {"OTEL_SERVICE_NAME": "$SERVICE", "A": "1"},
        "plugins": ["login#v1", {OURS: {"closing": True}}],
    }


def test_after_a_planning_command_it_is_a_command_with_the_same_plugins(inputs):
    planner = {"command": "bk-dynamic upload", "plugins": {"docker#v5": {"image": "ci"}}}
    made = closing(inputs(planner, ()))
    assert (made["command"], made["plugins"]) == ("bk-dynamic close", [{"docker#v5": {"image": "ci"}}])
    assert closing(inputs(planner, (), closing={"command": "uvx bk-dynamic close"}))["command"] == [
        "uvx bk-dynamic close"
    ]


def test_a_step_that_runs_nothing_gets_no_secret(inputs):
    made = own_step(inputs())
    assert (sorted(made), made["plugins"]) == (["agents", "command", "image", "plugins"], [KUBERNETES])


def test_a_field_that_would_break_it_is_refused(repo):
    assert "dynamic.yml:" in repo.project([step("a")], closing={"depends_on": "a"}).refusal()


@pytest.mark.parametrize("options", [{"image": "x"}, {"image": "x", "mount-checkout": False}])
def test_the_agent_makes_the_records_folder_for_a_container_since_its_user_may_be_anyone(repo, inputs, options):
    (made,) = plan(inputs(fields={"plugins": [{"docker#v5": options}]})).steps
    assert made.body["plugins"][1:] == [{OURS: {"shard": "folder"}}]
