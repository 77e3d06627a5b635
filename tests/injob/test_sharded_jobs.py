"""Every shard's rendered commands, run with real pytest and compared with an unsharded run.

BK_DYNAMIC_TEST_PYTHONS lists further interpreters, each with its own version of pytest and with pytest-xdist.
"""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.buildkite import TOKEN
from tests.support.jobs import run_job, script_of
from tests.support.repo import leaves, step

PYTHONS = [sys.executable, *filter(None, os.environ.get("BK_DYNAMIC_TEST_PYTHONS", "").split(os.pathsep))]
CONFTEST = """
import os, random, pytest

def pytest_collection_modifyitems(items):
    items.sort(key=str)
    random.Random(os.environ.get("PYTEST_XDIST_TESTRUNUID")).shuffle(items)

@pytest.fixture(autouse=True)
def note(request):
    with open(os.environ["RAN"], "a") as file:
        file.write(f"{request.node.path.name}::{request.node.name}\\n")
"""
SUITE = {
    "pytest.ini": "[pytest]\nmarkers = slow\nfilterwarnings = error\n",
    "tests/conftest.py": CONFTEST,
    "tests/test_big.py": """
        import pytest
        @pytest.mark.parametrize("name", {"a", "b $X", "c'd", "e::f"})
        def test_cases(name): pass
        class TestClass:
            def test_method(self): pass
    """,
    "tests/test_small.py": "import pytest\ndef test_one(): pass\n@pytest.mark.slow\ndef test_slow(): pass",
    "tests/sub/test_new.py": "def test_untimed(): pass",
}
TIMES = {
    **{f"tests/test_big.py::test_cases[{name}]": 300 for name in ("a", "b $X", "c'd", "deleted")},
    "tests/test_small.py::test_one": 100,
    "tests/test_gone.py::test_gone": 900,
}


def sharded(repo, commands, times=TIMES, config=None, **fields):
    repo.write({"t.json": json.dumps(times)})
    settings = {"timings": "t.json", "target_minutes": 11, "max_shards": 3, "initial": 3}
    return repo.project(
        [step("t", commands=commands, automatic_shard=True, **fields)], sharding=settings, **config or {}
    ).plan(["x"])


def run_shards(repo, job, env=None, **options):
    log = repo.path.parent / "ran"
    log.write_text("")
    env = {"RAN": str(log), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "" if "-n2" in str(job) else "1", **(env or {})}
    for index in range(job.get("parallelism", 1)):
        done = run_job(job, repo.path, index, env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
    return Counter(log.read_text().splitlines())


def assert_same_as_unsharded(repo, commands, env=None, times=TIMES, config=None, shell="bash", **fields):
    job = sharded(repo, commands, times, config, **fields).uploaded["t"]
    assert job["parallelism"] > 1
    whole = run_shards(repo, {"commands": commands}, env)
    assert whole
    assert run_shards(repo, job, env, shell=shell) == whole
    return job


@pytest.mark.parametrize(
    "commands",
    [
        ["pytest tests -m 'not slow'", "pytest tests/test_small.py tests/sub"],
        ["cd tests", "python -m pytest . --ignore sub"],
        ["PYTHONPATH=lib PYTEST_ADDOPTS=-q pytest tests"],
        ["export PYTHONPATH=lib PYTEST_PLUGINS=", "timeout 60 bash -c \"python3 -m pytest tests -k 'not slow'\""],
        ["for f in tests/test_*.py; do pytest $$f; done"],
        [
            "which python",
            "export PATH=$$PATH:/opt",
            "for f in $$NONE; do pytest $$f; done",
            "PYTHONPATH=a python -m pytest",
        ],
        ["set -u", "pytest --rootdir tests tests | tee /dev/null"],
    ],
    ids=["several", "cd", "own PYTHONPATH", "bash -c", "loop", "probes", "rootdir"],
)
def test_forms_of_command(repo, commands):
    job = assert_same_as_unsharded(repo.write(SUITE), commands)
    assert job["commands"][1:-1] == commands


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: Path(path).parents[1].name)
@pytest.mark.parametrize("options", ["", "-n2 --dist loadgroup"])
def test_versions_with_xdist_an_empty_shard_and_a_nested_pytest(repo, python, options):
    nested = """
        import os, subprocess, sys
        def test_nested():
            env = dict(os.environ, PYTHONPATH="elsewhere")
            done = subprocess.run([sys.executable, "-m", "pytest", "tests/test_big.py"], env=env, capture_output=True)
            assert b"5 passed" in done.stdout
    """
    env = {"PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"}
    times = {name: seconds * 2 for name, seconds in TIMES.items()}
    commands = [f"pytest {options} tests/test_big.py tests/test_nested.py", f"pytest {options} tests/sub"]
    assert_same_as_unsharded(repo.write(SUITE | {"tests/test_nested.py": nested}), commands, env, times, shell="sh")


def test_nothing_is_written_to_site_packages(repo):
    site = Path(pytest.__file__).parents[1]
    before = site.stat().st_mtime_ns
    assert_same_as_unsharded(repo.write(SUITE), ["pytest tests"], times={})
    assert site.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    "wrapper",
    [
        {"commands": 'env -i PATH="$$PATH" RAN="$$RAN" sh -c "$$INNER"', "env": {"INNER": "{{commands}}"}},
        {"commands": 'env -i PATH="$$PATH" RAN="$$RAN" sh -c \'{{commands}}\''},
    ],
)
def test_inside_a_wrapper_that_drops_every_variable(repo, wrapper):
    assert_same_as_unsharded(
        repo.write(SUITE), ["pytest tests"], config={"hardware": {"presets": {"w": wrapper}}}, device="w"
    )


@pytest.mark.parametrize(
    ("plugin", "options"),
    [("docker#v5", {"image": "x", "environment": ["RAN"]}), ("docker-compose#v5", {"run": "x", "env": ["RAN"]})],
)
def test_with_only_the_variables_that_a_container_plugin_forwards(repo, plugin, options):
    job = sharded(repo.write(SUITE), ["pytest tests"], plugins=[{plugin: options}, {"kubernetes": {"a": 1}}]).uploaded[
        "t"
    ]
    given = job["plugins"][0][plugin]
    passed = " ".join(f'{name}="${{{name}-}}"' for name in given.get("environment") or given["env"])
    container = job | {"commands": [f'env -i PATH="$PATH" {passed} /bin/sh -e -c "$COMMAND"']}
    ran = run_shards(repo, container, {"COMMAND": script_of(job)}, interpolated=True)
    assert ran == run_shards(repo, {"commands": ["pytest tests"]})
    assert (job["plugins"][1], "volumes" in given) == ({"kubernetes": {"a": 1}}, "compose" in plugin)


@pytest.mark.parametrize("seed", range(4))
def test_stale_timings_never_lose_or_double_a_test(repo, seed):
    choose = random.Random(seed)

    def suite():
        return {
            (f"tests/test_{f}.py", f"test_{t}"): choose.sample(range(8), choose.randint(1, 5))
            for f in choose.sample("abcde", 3)
            for t in choose.sample("pqrst", 3)
        }

    times = {
        f"{file}::{name}[{case}]": choose.paretovariate(1) * 40
        for (file, name), cases in suite().items()
        for case in cases
    }
    files = {"tests/conftest.py": CONFTEST}
    for (file, name), cases in suite().items():
        files[file] = (
            files.get(file, "import pytest\n") + f"@pytest.mark.parametrize('x', {cases})\ndef {name}(x): pass\n"
        )
    assert_same_as_unsharded(repo.write(files), ["pytest tests"], times=times, parallelism=3)


def test_failures_are_loud(repo):
    env = {"RAN": os.devnull}
    repo.write(SUITE | {"../hide.sh": "unset PYTEST_PLUGINS PYTEST_ADDOPTS; PATH=${PATH#*:}"})
    empty = sharded(repo, ["pytest tests -m nothing"]).uploaded["t"]
    assert [run_job(empty, repo.path, index, env).returncode for index in range(3)] == [5] * 3
    assert "do not say which" in run_job(empty, repo.path, None, env).stderr
    unloaded = run_job(sharded(repo, [". ../hide.sh", "pytest tests"]).uploaded["t"], repo.path, 0, env)
    assert (unloaded.returncode, "without the sharding plugin" in unloaded.stderr) == (1, True)
    repo.write({"tests/test_small.py": "def test_one(): assert False"})
    last = sharded(repo, ["pytest tests/test_small.py && echo passed"]).uploaded["t"]
    assert run_job(last, repo.path, 0, env).returncode == 1


class TestTheLoop:
    @pytest.fixture
    def run_build(self, repo, server):
        repo.write(SUITE).project([step("t", commands=["pytest tests"], automatic_shard=True)], sharding={"initial": 2})
        commit = repo.commit()

        def run(env=None, attempts=(0,), **fields):
            build = server.new_build(commit, **fields)
            planned = repo.spawn("upload", env=server.job(build, API_TOKEN=TOKEN) | (env or {}))
            assert planned.status == 0, planned.err
            job = build.steps["t"]
            for index in range(job.get("parallelism", 1)):
                for attempt in attempts:
                    repo.git("clean", "-qffxd")
                    variables = server.job(build, "t", RETRY_COUNT=attempt) | {"RAN": os.devnull}
                    run_job(job, repo.path, index, variables, interpolated=True)
                    repo.spawn("artifact", "upload", *job["artifact_paths"], command=["buildkite-agent"], env=variables)
            return build

        return run

    def close(self, repo, server, build, **env):
        return repo.spawn("close", env=server.job(build, "close", API_TOKEN=TOKEN) | env)

    def test_the_second_build_is_sharded_from_the_first_ones_artifact(self, repo, either_agent, run_build):
        first = run_build(attempts=(0, 1))
        assert "split by hash" in first.annotations["bk-dynamic"]["body"]
        assert self.close(repo, either_agent, first).out == "t: 8 tests ran, each in exactly one of 2 shards\n"
        published = next(each for each in first.artifacts if each["path"] == "bk-dynamic-timings.json")
        timings = json.loads(published["data"])
        assert len(timings["steps"]["t"]["tests"]) == 8
        timings["steps"]["t"]["tests"] = {
            name: [400] for name in timings["steps"]["t"]["tests"]
        }  # As on slow hardware.
        published["data"] = json.dumps(timings).encode()
        either_agent.requests.clear()
        second = run_build()
        assert second.steps["t"]["parallelism"] == 4
        assert "timings from build 1" in second.annotations["bk-dynamic"]["body"]
        assert sum("/v2/" in request for request in either_agent.requests) == 4
        assert self.close(repo, either_agent, second).status == 0
        merged = json.loads(second.artifact("bk-dynamic-timings.json"))["steps"]["t"]["tests"]
        assert {(len(samples), samples[0]) for samples in merged.values()} == {(2, 400)}
        pulled = repo.spawn("timings", "pull", "--pipeline=acme/ci", env=either_agent.job(second, API_TOKEN=TOKEN))
        assert "8 tests" in pulled.out

    def test_a_lost_test_fails_the_closing_step_only_if_the_step_passed(self, repo, buildkite, run_build):
        repo.commit(
            {
                "tests/test_uneven.py": "import os\nfor n in range(9):\n  if os.environ['BUILDKITE_PARALLEL_JOB'] == '0':\n    globals()[f'test_{n}'] = lambda: None"
            }
        )
        build = run_build(branch="change")
        result = self.close(repo, buildkite, build)
        assert (result.status, "ran in no shard: tests/test_uneven.py" in result.err) == (1, True)
        assert build.annotations["bk-dynamic-shards"]["style"] == "error"
        build.outcomes["t"] = "hard_failed"
        assert self.close(repo, buildkite, build).status == 0
        assert "bk-dynamic:timings" not in build.meta_data

    def test_ids_that_differ_in_every_process_are_no_fault(self, repo, buildkite, run_build):
        repo.commit(
            {
                "tests/test_ids.py": "import os, pytest\n@pytest.mark.parametrize('x', [os.getpid()])\ndef test_x(x): pass"
            }
        )
        assert self.close(repo, buildkite, run_build()).status == 0

    def test_a_dead_api_stops_neither_step_and_hides_no_earlier_timings(self, repo, buildkite, run_build):
        buildkite.fail("/v2/", 401, times=99)
        build = run_build()
        assert (self.close(repo, buildkite, build).status, "bk-dynamic:timings" in build.meta_data) == (0, False)

    def test_a_closing_step_without_the_planners_token_hides_no_earlier_timings(self, repo, buildkite, run_build):
        build = run_build()
        closed = self.close(repo, buildkite, build, BUILDKITE_API_TOKEN="")
        assert (closed.status, "bk-dynamic:timings" in build.meta_data) == (0, False)
        assert "environment hook" in build.annotations["bk-dynamic-shards"]["body"]

    def test_timings_are_published_where_no_step_has_a_token(self, repo, buildkite, run_build):
        build = run_build({"BUILDKITE_API_TOKEN": ""})
        assert self.close(repo, buildkite, build, BUILDKITE_API_TOKEN="").status == 0
        assert len(json.loads(build.artifact("bk-dynamic-timings.json"))["steps"]["t"]["tests"]) == 8

    def test_a_closing_step_without_the_planners_exporter_says_so(self, repo, buildkite, run_build):
        build = run_build({"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url})
        assert "spans of shards and tests are not exported" in self.close(repo, buildkite, build).err

    def test_one_trace_from_planning_to_tests(self, repo, buildkite, run_build):
        from tests.support.traces import received

        collector = {"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url}
        build = run_build(collector)
        assert self.close(repo, buildkite, build, **collector).status == 0
        spans = received(buildkite.traces)
        assert {span.trace for span in spans} == {build.id.replace("-", "")}
        tests = [span for span in spans if "test.case.name" in span.attributes]
        assert len(tests) == 8
        assert {
            (span.parent.name[:8], span.parent.parent.name, span.attributes["test.case.result.status"])
            for span in tests
        } == {("t shard ", "bk-dynamic plan", "pass")}
        assert all(span.parent.start <= span.start <= span.end <= span.parent.end for span in tests)
        assert leaves(build.uploads[0])[0]["env"]["TRACEPARENT"].split("-")[2] == tests[0].parent.parent.id
