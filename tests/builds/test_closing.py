"""Whole builds: the planning job, the shards under real pytest, and the closing job."""

import json
import re

import pytest

from tests.support.jobs import PLUGIN, ShardedBuild
from tests.support.repo import step
from tests.support.traces import received

FILES = {
    "conftest.py": "import os\ndef pytest_runtest_call(item): print(item.name, file=open(os.environ['RAN'], 'a'))",
    "tests/test_a.py": "def test_a(): pass\ndef test_b(): pass",
    "tests/test_c.py": "import os\ndef test_c(): assert 'BAD_LUCK' not in os.environ\ndef test_d(): pass",
}
UNEVEN = "import os\nfor n in 'abcdefgh':\n  if os.environ['BUILDKITE_PARALLEL_JOB'] == '0':\n    globals()[f'test_{n}'] = lambda: None"


@pytest.fixture
def planned(repo, server, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def plan(files=None, commands=("pytest tests",), env=None, branch="main", **settings):
        steps = [step("t", commands=list(commands), automatic_shard={"initial": 2, **settings})]
        return ShardedBuild(repo.write(FILES | (files or {})).project(steps), server, env, branch=branch)

    return plan


def test_the_second_build_is_sharded_from_the_first_ones_artifact(repo, either_agent, planned):
    first = planned().run()
    assert "split by hash" in first.build.annotations["bk-dynamic"]["body"]
    assert "t: 4 tests ran, each in exactly one of 2 shards\n" in first.close().out
    assert list(first.build.annotations) == ["bk-dynamic"]
    published = next(each for each in first.build.artifacts if each["path"] == "bk-dynamic-timings.json")
    slow = {"steps": {"t": {"tests": {name: [1000] for name in first.timings}}}}
    published["data"] = json.dumps(json.loads(published["data"]) | slow).encode()
    published.pop("sha256sum")
    second = planned().run()
    assert second.step["parallelism"] == 4
    assert second.close().status == 0
    assert "timings from build 1" in second.build.annotations["bk-dynamic"]["body"]
    assert {(len(samples), samples[0]) for samples in second.timings.values()} == {(2, 1000)}
    assert "4 tests" in repo.spawn("timings", "pull", "--pipeline=acme/ci", env=second.job("pull")).out


def test_a_lost_test_fails_the_closing_step_though_a_shard_failed(buildkite, planned):
    """Otherwise a retry of that shard would turn the build green."""
    build = planned({"tests/test_uneven.py": UNEVEN}, branch="change").run(BAD_LUCK="1")
    closed = build.close()
    assert closed.status == 1
    assert "ran in no shard: tests/test_uneven.py" in closed.err
    assert build.annotation("shards")["style"] == "error"
    assert "bk-dynamic:timings" not in build.build.meta_data
    build.build.outcomes["t"] = "soft_failed"
    assert build.close().status == 0
    assert build.annotation("shards")["style"] == "warning"


def test_a_doubled_test_fails_the_closing_step(buildkite, planned):
    """Only one shard sees the mark that ties all tests together, so it takes the other's too."""
    tie = "import pytest\ndef pytest_itemcollected(item):\n  if 'TIE' in os.environ: item.add_marker(pytest.mark.xdist_group('g'))"
    build = planned({"conftest.py": f"{FILES['conftest.py']}\n{tie}"})
    owner = next(index for index in range(2) if "test_a" in build.shard(index))
    build.shard(owner, 1, TIE="1")
    build.shard(1 - owner, 1)
    assert "ran in several shards" in build.close().err


def test_a_failed_test_is_named_and_after_a_retry_is_flaky(buildkite, planned):
    build = planned(env={"BUILDKITE_BUILD_URL": "https://ci.invalid/7"}).run(BAD_LUCK="1")
    (index,) = [index for index, status in build.statuses.items() if status]
    closed = build.close()
    assert closed.status == 0
    assert "1 failed; the step did not pass" in closed.out
    said = build.annotation("tests")
    job = re.search(r'<a href="https://ci.invalid/7#([\w-]+)">t</a>', said["body"])
    assert said["style"] == "error"
    assert job[1] in buildkite.jobs
    assert re.search("1 test failed.*test_c.py::test_c", said["body"], re.DOTALL)
    assert sorted(name[-1] for name in build.timings) == ["a", "b", "d"]

    again = build.build.steps["bk-dynamic-close-again"]
    assert again["depends_on"] == ["t"]
    assert again["command"] == "bk-dynamic close"
    assert build.close(BUILDKITE_RETRY_COUNT="1").status == 0  # It is not added twice.
    build.shard(index, 1)
    assert "1 flaky" in build.close(again["key"]).out
    said = build.annotation("tests")
    assert said["style"] == "warning"
    assert "passed on a retry" in said["body"]
    assert job[0] in said["body"]


def test_a_shard_that_died_early_is_checked_after_its_retry(buildkite, planned):
    build = planned({"tests/test_uneven.py": UNEVEN}, ['test -z "$$NO_GPU"', "pytest tests"])
    build.shard(0)
    build.shard(1, NO_GPU="1")
    buildkite.fail("/pipelines", 422, skip=1)  # The first such path is the REST API's.
    assert "retry it, and then this step" in build.close().err
    assert build.close().status == 0
    assert "cannot be checked yet" in build.annotation("shards")["body"]
    buildkite.fail("/export", 403)
    assert "left no full record" in build.close("bk-dynamic-close-again").err
    build.shard(1, 1)
    assert "ran in no shard" in build.close("bk-dynamic-close-again").err


def test_records_that_cannot_be_downloaded_fail_the_step_until_it_is_retried(buildkite, planned):
    build = planned()
    assert "no record reached the artifacts" in build.close().out
    build.run()
    buildkite.fail("/artifacts/search", 403, skip=1)
    closed = build.close()
    assert closed.status == 1
    assert "could not be downloaded" in closed.err
    assert "retry this step" in closed.err
    assert build.close(BUILDKITE_RETRY_COUNT="1").status == 0
    assert build.annotation("shards")["style"] == "success"


def test_a_skip_that_sharding_caused_is_named(buildkite, planned):
    source = """
        import os, pytest
        def test_train(): open("model", "w")
        def test_accuracy(): os.path.exists("model") or pytest.skip("test_train made no model")
    """
    closed = planned({"tests/test_e2e.py": source}, ["pytest tests/test_e2e.py"]).run().close()
    assert closed.status == 1
    assert "1 skipped" in closed.out
    assert "test_accuracy was skipped for want of tests/test_e2e.py::test_train" in closed.err


def test_a_killed_shard_keeps_its_times_and_names_its_last_test(buildkite, planned):
    build = planned({"tests/test_b.py": "import os\ndef test_hangs(): os.kill(os.getpid(), 9)"}, initial=1).run()
    assert build.close().status == 0
    assert sorted(name[-1] for name in build.timings) == ["a", "b"]
    assert re.search("test_hangs.*The job ended during this test", build.annotation("tests")["body"], re.DOTALL)


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execvp('true', ['true'])", "pytest.exit('enough', 0)"])
def test_a_shard_that_ends_half_way_with_status_0_fails_the_closing_step(buildkite, planned, ending):
    build = planned({"tests/test_b.py": f"import os, pytest\ndef test_ends(): {ending}"}, initial=1).run()
    assert build.statuses == {0: 0}
    assert "3 tests ran in no shard: tests/test_b.py::test_ends, tests/test_c.py::test_c" in build.close().err


@pytest.mark.parametrize("fields", [{}, {"plugins": [{"docker#v5": {"image": "a"}}]}], ids=["job", "hook"])
def test_a_refused_upload_fails_no_job_and_the_closing_step_says_what_is_unchecked(repo, buildkite, fields):
    """In a container, the job's own commands lack the agent's token."""
    commands = ["unset BUILDKITE_AGENT_ACCESS_TOKEN", "pytest tests"] if fields else ["pytest tests"]
    repo.write(FILES).project([step("t", commands=commands, automatic_shard={"initial": 2}, **fields)])
    build = ShardedBuild(repo, buildkite, PLUGIN)
    build.shard(0)
    buildkite.fail("/artifacts", 403)
    unsent = build.shard(1)
    assert build.statuses == {0: 0, 1: 0}
    assert build.close().status == 0
    assert re.search(f"cannot be checked: .*{unsent[0]}", build.annotation("shards")["body"])


def test_a_frozen_clock_spoils_no_time(buildkite, planned):
    source = "import freezegun\nfreezegun.freeze_time('2090-01-01').start()\ndef test_late(): pass"
    build = planned({"tests/test_b.py": source}, initial=1).run()
    assert "absurd" not in build.close().out
    assert [samples[0] < 60 for samples in build.timings.values()] == [True] * 5


def test_ids_that_differ_in_every_process_are_no_fault(buildkite, planned):
    source = "import os, pytest\n@pytest.mark.parametrize('x', [os.getpid()])\ndef test_x(x): pass"
    assert planned({"tests/test_ids.py": source}).run().close().status == 0


class TestRetryingWhatFailed:
    @pytest.fixture
    def build(self, planned):
        commands = ["pytest -x tests", "MODE=other pytest tests/test_a.py"]
        build = planned(commands=commands, env=PLUGIN, initial=1, retry="failed")
        assert build.shard(BAD_LUCK="1") == ["test_a", "test_b", "test_c"]
        return build

    def test_only_what_did_not_pass_under_each_command_runs(self, either_agent, build):
        assert build.shard(0, 1, BAD_LUCK="1") == ["test_c"]
        assert build.shard(0, 2) == ["test_a", "test_b", "test_c", "test_d"]  # The first two under the second command.
        closed = build.close()
        assert closed.status == 0
        assert "4 tests ran, each in exactly one of 1 shard; 1 flaky" in closed.out
        assert len(build.timings) == 4

    def test_without_the_records_everything_runs(self, buildkite, build):
        buildkite.fail("/artifacts/search", 403)
        assert len(build.shard(0, 1)) == 6
        assert build.statuses == {0: 0}

    def test_the_command_cannot_and_says_so(self, buildkite, planned):
        build = planned(retry="failed")
        assert "plugins" not in build.step
        assert "needs bk-dynamic to run as a plugin" in str(build.build.annotations)


class TestTimingsAndTheToken:
    def test_a_dead_api_stops_neither_step_and_hides_no_earlier_timings(self, buildkite, planned):
        buildkite.fail("/v2/", 401, times=99)
        build = planned(initial=1).run()
        assert build.close().status == 0
        assert "bk-dynamic:timings" not in build.build.meta_data

    def test_a_closing_step_without_the_planners_token_hides_no_earlier_timings(self, buildkite, planned):
        build = planned(initial=1).run()
        assert build.close(BUILDKITE_API_TOKEN="").status == 0
        assert "bk-dynamic:timings" not in build.build.meta_data
        assert "environment hook" in build.annotation("shards")["body"]

    def test_timings_are_published_where_no_step_has_a_token(self, buildkite, planned):
        build = planned(env={"BUILDKITE_API_TOKEN": ""}, initial=1).run()
        assert build.close().status == 0
        assert len(build.timings) == 4


def test_one_trace_from_the_build_to_its_tests(buildkite, planned):
    build = planned(env={"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url, "BUILDKITE_API_TOKEN": ""}).run()
    build.shard(1, 1)
    assert build.close().status == 0
    spans = received(buildkite.traces)
    assert {span.trace for span in spans} == {build.build.id.replace("-", "")}

    def path(span):
        return [*(path(span.parent) if span.parent else ()), span.name]

    assert [span.name for span in spans if not span.parent] == ["build 1"]
    paths = list(map(path, spans))
    assert ["build 1", "plan", "run", "bk-dynamic plan", "select"] in paths
    assert ["build 1", "close", "run", "bk-dynamic close"] in paths
    assert [each[-1] for each in paths if each[:-1] == ["build 1", "t 1/2"]] == ["queue", "run"]
    shard = ["build 1", "t 1/2", "run", "t shard 1/2"]
    assert [each[-1] for each in paths if each[:-1] == shard] == ["set-up", "collection", "tests"]
    tests = [span for span in spans if "test.case.name" in span.attributes]
    assert {(span.parent.name, span.attributes["test.case.result.status"]) for span in tests} == {("tests", "pass")}
    assert len({span.name for span in tests}) == 4
    within = [span for span in spans if span.parent and "bk-dynamic plan" not in path(span)]
    assert all(span.parent.start - 0.02 <= span.start <= span.end <= span.parent.end + 0.02 for span in within)
    jobs = [span for span in spans if len(path(span)) == 2]
    critical = [span.name for span in jobs if span.attributes["bk_dynamic.critical_path"]]
    assert critical == ["plan", "t 2/2", "t 2/2, retry 1", "close"]
    planning = next(span for span in spans if span.name == "bk-dynamic plan")
    assert build.step["env"]["TRACEPARENT"].split("-")[2] == planning.id


def test_where_the_time_went_needs_no_collector_and_uses_the_api_if_it_can(buildkite, planned):
    build = planned(env={"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url}, initial=1).run()
    times = {
        f"{what}_at": f"2020-01-01T00:{n:02}:00Z" for what, n in (("runnable", 0), ("started", 7), ("finished", 9))
    }
    build.build.extra = {"jobs": [{"type": "script", "id": "i", "name": "image", "state": "passed", **times}]}
    closed = build.close(OTEL_EXPORTER_OTLP_ENDPOINT="")
    assert re.search(r"job +waited +ran +set-up +collection +tests\n +\* +image +7.0 min +2.0 min\n", closed.out)
    assert re.search(r"\* +t 1/1( +[\d.]+ s){5}\n", closed.out)
    assert "spans of shards and tests are not exported" in closed.err
