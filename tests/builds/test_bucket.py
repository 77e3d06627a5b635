"""The store in a bucket of a real S3 server."""

import json
import re
import shutil
import socket
import uuid

import pytest

from bk_dynamic.store.store import Store, StoreError
from tests.hooks.test_hook import copy_of_plugin
from tests.support import s3
from tests.support.builds import said
from tests.support.repo import Plan, Repo, step

STEPS = [step("blur", ["blur/"], command="echo testing blur"), step("glow", ["glow/"], command="echo testing glow")]


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    weed = shutil.which("weed") or pytest.skip("SeaweedFS's weed is not on PATH")
    with s3.running(weed, tmp_path_factory.mktemp("s3")) as address:
        yield address


@pytest.fixture
def sign_in(endpoint, monkeypatch):
    def as_(key, at=endpoint):
        for name, value in s3.variables(at, key).items():
            monkeypatch.setenv(name, value)

    as_("writer")
    return as_


@pytest.fixture
def url(sign_in):
    return f"s3://{s3.BUCKET}/bk-dynamic/{uuid.uuid4()}"


def test_a_bucket_lists_its_first_names_and_bounds_what_it_reads(url, tmp_path):
    store = Store(url, tmp_path, {})
    for path in ("part/c", "part/a", "part/b", "part-two/0", "feature%2Fx/d"):
        store.write(path, path.encode())
    assert [store.first_names(folder, 2) for folder in ("part", "feature%2Fx", "none")] == [["a", "b"], ["d"], []]
    assert store.read_each(["feature%2Fx/d", "part/a"], 100) == [b"feature%2Fx/d", b"part/a"]
    assert "larger than" in str(store.read_each(["part/a"], 5)[0])


def test_of_two_builds_that_create_one_object_only_the_first_succeeds(url, tmp_path):
    store = Store(url, tmp_path, {})
    assert [store.create("next", data) for data in (b"first", b"second")] == [True, False]
    assert store.read_each(["next"], 100) == [b"first"]


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_second_push_runs_only_what_it_touched(pipeline, url, branch):
    pipeline.project(STEPS, store=url).build({"blur/x": "1", "glow/x": "1"}, branch)
    second = pipeline.plan({"glow/x": "2"})
    assert (second.plan.running, second.plan.why("blur"), said(second)) == ({"glow"}, "reused", "")


@pytest.mark.parametrize(("key", "cause"), [("reader", "cannot be written"), ("stranger", "cannot be listed")])
def test_without_the_right_to_write_nothing_is_reused(pipeline, url, sign_in, key, cause):
    pipeline.project(STEPS, store=url).build({"blur/x": "1"}, "topic")
    sign_in(key)
    second = pipeline.build()
    assert (second.plan.running, cause in said(second)) == ({"blur"}, True)
    assert s3.SECRET not in json.dumps(second.plan) + second.log.err


@pytest.mark.parametrize(("listens", "cause"), [(False, "cannot be listed"), (True, "no answer in 1 s")])
def test_a_server_that_is_down_or_silent_makes_all_run(pipeline, url, sign_in, listens, cause):
    pipeline.project(STEPS, store=url).build({"blur/x": "1"}, "topic")
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        sign_in("writer", at=f"http://127.0.0.1:{port.getsockname()[1]}")
        second = pipeline.plan(env={"BK_DYNAMIC_STORE_TIMEOUT": "1" if listens else "60"})
    assert (second.plan.running, cause in said(second)) == ({"blur"}, True)


def test_a_pull_request_needs_no_right_to_write_in_mains_part(pipeline, url, sign_in, endpoint):
    pipeline.project(STEPS, store=url).build({"blur/x": "1"})
    mains = [item["path"] for item in s3.client(endpoint).list(url.split("/", 3)[3]).collect()]
    sign_in("pull-requests")
    pipeline.build({"glow/x": "1"}, "topic")
    second = pipeline.plan({"blur/x": "2"})
    assert (second.plan.running, second.plan.why("glow"), said(second)) == ({"blur"}, "reused", "")
    with pytest.raises(StoreError, match="cannot be written"):
        Store(f"s3://{s3.BUCKET}", pipeline.repo.path, {}).write(mains[0], b"forged")


def test_two_pushes_of_a_pull_request_under_the_real_agent(real_agent, repo, server, url, tmp_path):
    plugin = Repo(copy_of_plugin(tmp_path / "bk-dynamic-buildkite-plugin"))
    planner = {"key": "plan", "command": "true", "plugins": [{f"file://{plugin.path}#{plugin.commit()}": {}}]}
    repo.project(STEPS, store=url, reuse="steps").commit()
    repo.branch("topic")
    started_with = tmp_path / "env.json"
    started_with.write_text("{}")

    def bootstrap(build, job):
        variables = {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        variables |= {"REPO": repo.path, "AGENT_NAME": "test", "PIPELINE_PROVIDER": "custom", "STEP_KEY": job["key"]}
        variables |= {"PULL_REQUEST": 7, "PULL_REQUEST_BASE_BRANCH": "main", "ENV_JSON_FILE": started_with}
        variables |= {"COMMAND": job["command"], "PLUGINS": json.dumps(job.get("plugins", []))}
        env = server.job(build, job["key"], **variables) | job.get("env", {})
        done = repo.spawn("-c", '"$0" bootstrap --no-job-api 2>&1', real_agent, command=["sh"], env=env)
        log = re.sub(r"\x1b\[[\d;]*m", "", done.out)
        (tmp_path / f"{build.number}-{job['key']}.log").write_text(log)
        assert done.status == 0, log
        build.outcomes[job["key"]] = "passed"
        return log

    def push(files):
        build = server.new_build(repo.commit(files), branch="topic")
        bootstrap(build, planner)
        logs = {key: bootstrap(build, job) for key, job in build.steps.items()}
        return Plan(json.loads(build.artifact("bk-dynamic-plan.json"))), logs

    first, logs = push({"blur/x": "1", "glow/x": "1"})
    assert (first.running, "noted in the store" in logs["bk-dynamic-close"]) == ({"blur", "glow"}, True)
    second, logs = push({"glow/x": "2"})
    assert (list(logs), second.why("blur"), second.warnings) == (["glow", "bk-dynamic-close"], "reused", [])
    assert "testing glow" in logs["glow"]
