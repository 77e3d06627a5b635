"""A step that we split has passed only if each of its tests ran. The store also keeps its timings."""

import json

import pytest

from tests.builds.test_closing import FILES, UNEVEN
from tests.support.jobs import ShardedBuild
from tests.support.repo import Plan, step
from tests.support.traces import received


@pytest.fixture
def first(repo, buildkite, tmp_path, monkeypatch):
    """Runs the shards of a first build. No build has an API token."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "env.json").write_text("{}")

    def run(files=None, **fields):
        steps = [step("t", ["tests/"], command="pytest tests", automatic_shard={"initial": 2})]
        repo.project(steps, store=str(tmp_path / "store"), reuse="steps").write(FILES | (files or {})).commit()
        repo.git("remote", "add", "origin", repo.path)
        env = {"BUILDKITE_ENV_JSON_FILE": str(tmp_path / "env.json"), "BUILDKITE_API_TOKEN": ""}
        return ShardedBuild(repo, buildkite, env, **fields).run()

    return run


def next_plan(earlier, **env):
    build = earlier.server.new_build(earlier.repo.git("rev-parse", "HEAD"))
    planned = earlier.repo.spawn("upload", env=earlier.server.job(build) | earlier.env | env)
    assert planned.status == 0, planned.err
    return Plan(json.loads(build.artifact("bk-dynamic-plan.json")))


@pytest.mark.parametrize("closed", [True, False], ids=["closed", "cancelled"])
@pytest.mark.parametrize("loses_tests", [True, False])
def test_green_shards_are_a_pass_unless_they_lost_tests(first, closed, loses_tests):
    build = first({"tests/test_uneven.py": UNEVEN} if loses_tests else None)
    assert build.build.outcomes["t"] == "passed"
    if closed:
        assert build.close().status == loses_tests
    assert next_plan(build).running == ({"t"} if loses_tests else set())


def test_green_shards_whose_records_are_gone_are_no_pass(first):
    build = first()
    build.build.artifacts[:] = [each for each in build.build.artifacts if "shards" not in each["path"]]
    assert next_plan(build).running == {"t"}


def test_timings_reach_the_next_build_through_the_store(first, tmp_path):
    build = first()
    build.close()
    (stored,) = (tmp_path / "store").glob("*/*/default-branch/timings/*.json")
    slow = {"steps": {"t": {"tests": {name: [1000] for name in build.timings}}}}
    stored.write_text(json.dumps(json.loads(stored.read_text()) | slow))
    stored.with_name("0000000000001-newer.json").write_text('{"format": "bk-dyn')
    plan = next_plan(build, BK_DYNAMIC_REUSE="off")
    assert plan.uploaded["t"]["parallelism"] == 4
    assert ["some timings are passed over" in warning["message"] for warning in plan.warnings] == [True]


def test_a_branch_that_calls_itself_main_stores_no_timings(repo, first, tmp_path):
    repo.commit()
    repo.branch()
    assert first().close().status == 0
    folders = [path.parent.name for path in (tmp_path / "store").rglob("*.json")]
    assert [name for name in folders if not name.startswith("_")] == ["ledgers", "ledgers"]


def test_the_spans_say_what_was_reused(first, buildkite):
    build = first()
    build.close()
    next_plan(build, OTEL_EXPORTER_OTLP_ENDPOINT=buildkite.url)
    said = {name: value for span in received(buildkite.traces) for name, value in span.attributes.items()}
    assert (said["bk_dynamic.reuse.steps"], said["bk_dynamic.step.reused.build"]) == (1, 1)
    assert 0 < said["bk_dynamic.store.calls"] < 10
