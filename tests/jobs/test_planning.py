"""What the planning job knows beyond `simulate`: the server's variables, the token, and earlier builds."""

import json

import pytest

from tests.support.buildkite import TOKEN
from tests.support.repo import step


@pytest.fixture
def push(repo, buildkite):
    """Commits to main and plans that, in a build that then passes."""

    def run(files, state="passed", status=0, **env):
        build = buildkite.new_build(repo.commit(files))
        build.result = repo.spawn("upload", env=buildkite.job(build) | {"BUILDKITE_API_TOKEN": TOKEN} | env)
        assert build.result.status == status, build.result.err
        build.state = state
        return build

    return run


def test_a_steps_condition_reads_the_servers_variables(repo, push, tmp_path):
    names = ("OF_AGENT", "OF_BUILD", "OF_STEP")
    repo.project([step(name, **{"if": f'build.env("{name}") == null'}) for name in names])
    (tmp_path / "env.json").write_text(json.dumps({"OF_BUILD": "1", "OF_STEP": "1"}))
    pipeline = {".buildkite/pipeline.yml": {"steps": [step("plan", env={"OF_STEP": "1"})]}}
    build = push(pipeline, BUILDKITE_ENV_JSON_FILE=str(tmp_path / "env.json"), **dict.fromkeys(names, "1"))
    assert list(build.steps) == ["OF_AGENT", "OF_STEP"]


def test_a_green_build_proves_nothing_for_a_step_that_a_variable_skipped(repo, push):
    repo.project([step("gpu", ["gpu/"], skip="$SKIP_GPU"), step("cpu", ["cpu/"])])
    push({})
    push({"gpu/x": "2"}, SKIP_GPU="true")
    assert list(push({"cpu/x": "2"}).steps) == ["gpu", "cpu"]
    assert list(push({"cpu/x": "3"}).steps) == ["cpu"]


def test_nor_for_one_whose_condition_is_left_to_the_server(repo, push):
    guarded = {"group": "G", "if": "build.creator.verified", "steps": [step("gpu", ["gpu/"])]}
    repo.project([guarded, step("cpu", ["cpu/"])])
    push({})
    assert list(push({"README.md": "2"}).steps) == ["gpu"]


def test_a_sweep_starts_from_the_last_build_that_planned_it(repo, push):
    sweep = {"catalog": "catalog.yml", "changelog": {"file": "log.yml", "keys": "keys"}, "step": {"command": "x"}}
    repo.project([], lanes={"sweep": {"when": "true", "sweep": sweep}})
    repo.commit({"catalog.yml": {"a": {}}, "log.yml": "- keys: [a]\n"})
    first = push({"README.md": "1"}, state="failed")
    assert "entries in earlier commits of the same push are missed" in first.result.out
    repo.commit({"log.yml": "- keys: [a]\n" * 2})
    assert len(push({"README.md": "2"}, state="failed").steps) == 1
    assert push({"README.md": "3"}).steps == {}


def test_the_token_reaches_nothing_that_is_planned(repo, push):
    steps = [step("a", command="echo ${T:0:99} ${T:-none} $T $COPY ${U:0:99}")]
    repo.project(steps, env={"T": "$BUILDKITE_API_TOKEN", "U": "$COPY"})
    build = push({}, COPY=TOKEN)
    assert build.steps["a"]["command"].split() == ["echo", "none"]
    assert TOKEN not in str([build.artifacts, build.annotations, build.result])


def test_no_upload_is_sent_if_the_agent_would_refuse_a_later_one(repo, server, real_agent):
    steps = [step("a"), step("b"), step("c", env={"DB_PASSWORD": "postgres"})]
    build = server.new_build(repo.project(steps, limits={"jobs_per_upload": 2}).commit())
    result = repo.spawn("upload", env=server.job(build))
    assert (result.status, build.uploads, build.artifacts) == (1, [], [])
    assert "DB_PASSWORD" in build.annotations["bk-dynamic"]["body"]
