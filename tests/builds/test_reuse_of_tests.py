"""Whole builds under `reuse: tests`: the real planning and closing jobs, and real pytest in between."""

import gzip
import io
import json
import os
import time
import zipfile

import pytest

from bk_dynamic.model.documents import as_list
from bk_dynamic.shards.journal import RECORDS
from tests.hooks.test_hook import copy_of_plugin
from tests.support.jobs import plan_of, run_job
from tests.support.repo import Repo, step

FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\nfilterwarnings = error\n",
    "conftest.py": "import os\ndef pytest_runtest_call(item):\n    with open(os.environ['RAN'], 'a') as ran: print(item.name, file=ran)\n",
    "pkg/__init__.py": "",
    "pkg/area.py": "def area(): return 4\ndef unused(): return 0\n",
    "pkg/other.py": "def other(): return 1\n",
    "tests/test_area.py": "import os\nfrom pkg.area import area\ndef test_area(): assert area() == 4 and 'FLAKE' not in os.environ\n",
    "tests/test_other.py": "from pkg.other import other\ndef test_other(): assert other()\n",
}
BOTH = ["test_area", "test_other"]
OTHER = {"pkg/other.py": "def other(): return 2\n"}


class Builds:
    def __init__(self, pipeline, python):
        self.pipeline, self.repo, self._python = pipeline, pipeline.repo, python

    def start(self, files=(), reuse="tests", config=(), **fields):
        only = {"key": "t", "command": "pytest -q tests", "source_file_dependencies": ["pkg/", "tests/"], **fields}
        self.repo.write(FILES | dict(files))
        self.pipeline.project([only], reuse=reuse, **dict(config))
        return self.build()

    def build(self, files=None, branch=None, close=True, **job_env):
        build, ran = self.pipeline.plan(files, branch), self.repo.path.parent / "ran"
        ran.write_text("")
        build.step, statuses = build.plan["steps"][0], []
        env = {"PATH": f"{self._python.parent}:{os.defpath}", "RAN": str(ran), **job_env}
        for index in range(build.steps["t"].get("parallelism", 1) if "t" in build.plan.running else 0):
            statuses.append(run_job(build.steps["t"], self.repo.path, index, env).returncode)
            logs = (self.repo.path / RECORDS).iterdir()
            build.artifacts += [{"path": f"{RECORDS}/{log.name}", "data": log.read_bytes()} for log in logs]
            self.repo.git("clean", "-qffxd")
        build.ran, build.green = sorted(ran.read_text().split()), not any(statuses)
        return self.pipeline.finish(build, close, **{} if build.green else {"t": "hard_failed"})

    def run(self, *words):
        result = self.repo.run(*words, "--store", str(self.pipeline.store), "--pipeline", self.slugs)
        assert result.status == 0, result.err
        return result.out

    @property
    def slugs(self):
        return "/".join(next(self.pipeline.store.glob("*/*")).parts[-2:])

    @property
    def bundles(self):
        return sorted(self.pipeline.store.glob("*/*/default-branch/records/*"))


@pytest.fixture
def builds(pipeline, job_python):
    return Builds(pipeline, job_python)


def test_the_default_branch_runs_all_and_a_pull_request_what_it_reaches(builds):
    assert builds.start(command="PYTHONPATH=. pytest -q tests").ran == BOTH
    assert builds.build(OTHER).ran == BOTH
    idle = builds.build({"pkg/area.py": "# A comment.\ndef area(): return 4\ndef unused(): return 1\n"}, "topic")
    assert (idle.step["verdict"], idle.step["reason"]["code"], idle.uploads) == ("skipped", "reused", [])
    broken = builds.build({"pkg/area.py": "def area(): return 5\ndef unused(): return 1\n"})
    assert (broken.ran, broken.green) == (["test_area"], False)
    assert len(builds.bundles) == 2  # A pull request records nothing.
    assert "1 of 2 tests" in builds.run("simulate")
    assert builds.run("simulate", "--explain", "test_").splitlines() == [
        "t: tests/test_area.py::test_area runs: area in pkg/area.py changed",
        "t: tests/test_other.py::test_other is left out: it passed, and nothing that it touched has changed since build 2",
    ]


def test_the_default_branch_names_a_failed_test_that_a_pull_request_would_have_left_out(builds):
    builds.start()
    said = builds.build(OTHER, FLAKE="1").annotations["bk-dynamic-shards"]["body"]
    assert "a pull request would have left out tests/test_area.py::test_area, which failed" in said


def test_the_closing_step_warns_of_a_job_that_ran_many_more_tests_than_planned(builds):
    many = "import os, pytest\n@pytest.mark.parametrize('n', range(int(os.getenv('N', 8))))\ndef test_n(n): pass\n"
    builds.start({"tests/test_many.py": many})
    assert (
        "ran 10 tests, and 1 were planned"
        in builds.build(OTHER, "topic", N="9").annotations["bk-dynamic-shards"]["body"]
    )


def test_a_pull_requests_pass_does_not_prolong_those_of_the_tests_that_it_left_out(builds, monkeypatch):
    began = time.time()
    builds.start()
    monkeypatch.setattr(time, "time", lambda: began + 6 * 86400)
    assert builds.build(OTHER, "topic").ran == ["test_other"]
    monkeypatch.setattr(time, "time", lambda: began + 8 * 86400)
    assert builds.build({"notes.txt": ""}).ran == BOTH


def test_a_test_that_failed_in_a_cancelled_build_runs_whatever_changes_next(builds):
    builds.start()
    flaky = builds.build(
        {"pkg/area.py": "def area(): return 2 + 2\ndef unused(): return 0\n"}, "topic", False, FLAKE="1"
    )
    assert not flaky.green
    again = builds.build({"pkg/area.py": FILES["pkg/area.py"], **OTHER})
    assert (again.ran, again.step["tests"]["run"]) == (BOTH, 2)


def test_a_record_selects_its_step_and_joins_its_fingerprint(builds):
    builds.start(source_file_dependencies=["tests/"])
    assert "pkg/area.py, pkg/other.py" in builds.run("lint")
    first = builds.build(OTHER, "topic")
    assert (first.ran, first.step["reason"]["code"]) == (["test_other"], "recorded")
    assert not builds.build({"pkg/other.py": "def other(): return 0\n"}).green


def test_shards_are_packed_from_what_remains_also_under_xdist(builds):
    slow = {"tests/test_area.py::test_area": 50, "tests/test_other.py::test_other": 50}
    config = {"sharding": {"target_minutes": 1, "timings": "times.json"}}
    first = builds.start(
        {"times.json": json.dumps(slow)}, config=config, automatic_shard=True, command="pytest -n1 tests"
    )
    assert (first.step["shards"], first.ran) == (2, BOTH)
    second = builds.build(OTHER, "topic")
    assert (second.step["shards"], second.ran) == (1, ["test_other"])
    assert len(first.steps["t"]["env"]["BK_DYNAMIC_SHARD"]) < 50_000


def test_shadow_runs_everything_and_reports_what_would_have_been_missed(builds):
    builds.start(reuse={"by": "tests", "shadow": True})
    build = builds.build(OTHER, "topic", FLAKE="1")
    assert build.ran == BOTH
    assert "test_area" in build.annotations["bk-dynamic-shadow"]["body"]
    report = json.loads(builds.run("reuse", "report", "--format", "json"))
    assert report["builds"] == 2
    assert [(each["tests"], each["green"]) for each in report["missed"]] == [(["tests/test_area.py::test_area"], True)]


def test_python_that_the_steps_commands_run_counts_for_every_test_and_needs_a_job(builds):
    builds.start(
        {"pkg/prepare.py": "def prepare(): pass\nprepare()\n"}, command="python -m pkg.prepare\npytest -q tests"
    )
    idle = builds.build({"pkg/area.py": "def area(): return 4\ndef unused(): return 1\n"}, "topic")
    assert (idle.step["verdict"], idle.ran, idle.green) == ("run", [], True)
    plan = builds.pipeline.plan({"pkg/prepare.py": "def prepare(): return 1\nprepare()\n"}).plan
    assert "prepare in pkg/prepare.py changed" in plan["steps"][0]["tests"]["all"]


def test_commands_that_differ_only_by_a_computed_variable_keep_their_own_rows(builds):
    gated = "import os\nfrom pkg.other import other\ndef test_other(): assert os.environ['RUN'][0] == 'a' or other()\n"
    builds.start({"tests/test_other.py": gated}, command="RUN=a$BUILDKITE_COMMIT pytest\nRUN=b$BUILDKITE_COMMIT pytest")
    assert builds.build(OTHER, "topic").ran == ["test_other"]


def test_doubt_runs_the_whole_step(builds):
    builds.start()
    [bundle] = builds.bundles
    sound = bundle.read_bytes()

    def why(files=OTHER, **options):
        builds.pipeline.checkout("main")
        build = builds.pipeline.plan(files, f"topic-{len(builds.pipeline.server.builds)}", **options)
        assert not plan_of(build.steps["t"])["reuse"]["leave"]
        return build.plan["steps"][0]["tests"]["all"]

    def with_record(change):
        with zipfile.ZipFile(io.BytesIO(sound)) as old, zipfile.ZipFile(bundle, "w") as new:
            new.writestr("index.json", old.read("index.json"))
            new.writestr("0", gzip.compress(change(gzip.decompress(old.read("0")))))

    assert "variables changed" in why(env={"GPU": "1"})
    assert "is not Python" in why({"pkg/notes.txt": ""})
    assert "'break' outside loop" in why({"pkg/area.py": "def area(): return 4\ndef unused(): break\n"})
    assert "how pytest collects" in why({"tests/conftest.py": ""})
    with_record(lambda text: text.replace(b'"version":2', b'"version":1'))
    assert "earlier bk-dynamic" in why()
    with_record(lambda text: text.replace(b'"version":2', b'"version":3'))
    assert "newer bk-dynamic" in why()
    with_record(lambda text: text + b" " * 2**26)
    assert "too large" in why()
    bundle.write_bytes(sound[:-30])
    assert "damaged" in why()
    builds.pipeline.checkout("main")
    with_record(lambda text: text.replace(b'"python":"3.', b'"python":"4.'))
    assert builds.build(OTHER, "other-python").ran == BOTH


def test_a_recording_build_and_a_pull_request_under_the_real_agent(repo, server, real_agent, job_python, tmp_path):
    plugin = Repo(copy_of_plugin(tmp_path / "bk-dynamic-buildkite-plugin"))
    planner = {"key": "plan", "command": "true", "plugins": [{f"file://{plugin.path}#{plugin.commit()}": {}}]}
    steps = [step("t", ["pkg/", "tests/"], command=f"{job_python} -m pytest -q tests")]
    repo.write(FILES).project(steps, store=str(tmp_path / "store"), reuse="tests")
    (no_variables := tmp_path / "env.json").write_text("{}")

    def tests_run_by(build, **variables):
        variables |= {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        variables |= {"REPO": repo.path, "AGENT_NAME": "test", "PIPELINE_PROVIDER": "custom"}
        (ran := tmp_path / "ran").write_text("")
        for key in ("plan", "t", "bk-dynamic-close"):
            job = planner if key == "plan" else build.steps[key]
            own = {"STEP_KEY": key, "COMMAND": "\n".join(as_list(job["command"])), "ENV_JSON_FILE": no_variables}
            own |= {
                "PLUGINS": json.dumps(job.get("plugins", [])),
                "ARTIFACT_PATHS": ";".join(job.get("artifact_paths", ())),
            }
            env = server.job(build, key, **variables, **own) | job.get("env", {}) | {"RAN": str(ran)}
            done = repo.spawn("-c", '"$0" bootstrap --no-job-api 2>&1', real_agent, command=["sh"], env=env)
            assert done.status == 0, done.out
            build.outcomes[key] = "passed"
        return sorted(ran.read_text().split())

    assert tests_run_by(server.new_build(repo.commit())) == BOTH
    repo.git("checkout", "-qb", "topic")
    request = server.new_build(repo.commit(OTHER), branch="topic")
    assert tests_run_by(request, PULL_REQUEST=1, PULL_REQUEST_BASE_BRANCH="main") == ["test_other"]
