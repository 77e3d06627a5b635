"""A sharded build with a failure and a retry, every job of it under the real agent."""

import json
import re

from tests.hooks.test_hook import copy_of_plugin
from tests.support.repo import Repo, step

FILES = {
    "tests/test_blur.py": "def test_flat(): pass\ndef test_edge(): pass",
    "tests/test_glow.py": """
        import os
        def test_dim(): pass
        def test_bright(): assert os.environ["BUILDKITE_RETRY_COUNT"] != "0", "the lamp is cold"
    """,
    "t.json": json.dumps({f"tests/test_{name}": 200 for name in ("blur.py::test_flat", "blur.py::test_edge", "glow.py::test_dim", "glow.py::test_bright")}),
}  # fmt: skip


def test_a_failure_and_a_retry_under_the_real_agent(repo, server, real_agent, tmp_path):
    plugin = Repo(copy_of_plugin(tmp_path / "bk-dynamic-buildkite-plugin"))
    planner = {"key": "plan", "command": "true", "plugins": [{f"file://{plugin.path}#{plugin.commit()}": {}}]}
    steps = [step("unit", command="pytest -q tests", automatic_shard={"retry": "failed"})]
    build = server.new_build(
        repo.write(FILES).project(steps, sharding={"timings": "t.json", "target_minutes": 7}).commit()
    )

    def bootstrap(job, index=0, attempt=0):
        """The job's status and its log, which is also kept in the test's folder for a person to read."""
        commands = job["command"] if isinstance(job["command"], list) else [job["command"]]
        variables = {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        variables |= {"REPO": repo.path, "AGENT_NAME": "test", "PIPELINE_PROVIDER": "custom", "RETRY_COUNT": attempt}
        variables |= {"STEP_KEY": job["key"], "COMMAND": "\n".join(commands), "PLUGINS": json.dumps(job["plugins"])}
        variables |= {"ARTIFACT_PATHS": ";".join(job.get("artifact_paths", ()))}
        variables |= {"PARALLEL_JOB": index, "PARALLEL_JOB_COUNT": 2} if "parallelism" in job else {}
        env = server.job(build, job["key"], **variables) | job.get("env", {})
        done = repo.spawn("-c", '"$0" bootstrap --no-job-api 2>&1', real_agent, command=["sh"], env=env)
        log = re.sub(r"\x1b\[[\d;]*m", "", done.out)
        (tmp_path / f"{job['key']}-{index}-{attempt}.log").write_text(log)
        return done.status, log

    assert bootstrap(planner)[0] == 0
    unit = build.steps["unit"]
    (passed, _), (failed, log) = bootstrap(unit, 0), bootstrap(unit, 1)
    assert (unit["parallelism"], passed, failed) == (2, 0, 1)
    assert (
        "bk-dynamic: shard 2 of 2 runs 2 of 4 tests; other shards run 2. On a laptop: pytest tests/test_glow.py -q\n"
        in log
    )
    assert not re.search(r"[\w+/]{200}", log)

    build.outcomes["unit"] = "hard_failed"
    status, log = bootstrap(build.steps["bk-dynamic-close"])
    assert (status, "failed: tests/test_glow.py::test_bright" in log, "Where the time went" in log) == (0, True, True)
    assert build.annotations["bk-dynamic-tests"]["style"] == "error"

    status, log = bootstrap(unit, 1, attempt=1)
    assert (status, "runs 1 of 4 tests; 1 passed in an earlier attempt" in log) == (0, True)
    build.outcomes["unit"] = "passed"
    status, log = bootstrap(build.steps["bk-dynamic-close-again"])
    assert (status, "unit: 4 tests ran, each in exactly one of 2 shards; 1 flaky" in log) == (0, True)
    assert re.search("test_bright.*passed on a retry", build.annotations["bk-dynamic-tests"]["body"], re.DOTALL)
    assert len(json.loads(build.artifact("bk-dynamic-timings.json"))["steps"]["unit"]["tests"]) == 4


def test_a_batch_that_fails_and_its_probes_under_the_real_agent(repo, server, real_agent, tmp_path):
    plugin = Repo(copy_of_plugin(tmp_path / "bk-dynamic-buildkite-plugin"))
    planner = {"key": "plan", "command": "true", "plugins": [{f"file://{plugin.path}#{plugin.commit()}": {}}]}
    steps = [step("unit", ["./a"], command="grep -qv broken a")]
    repo.write({"a": "sound"}).project(steps, store=str(tmp_path / "store"), defer={"batch": {"commits": 2}})

    def bootstrap(build, job, env, **variables):
        (listing := tmp_path / f"{build.id}.json").write_text(json.dumps(env))
        variables |= {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        variables |= {"REPO": repo.path, "AGENT_NAME": "test", "PIPELINE_PROVIDER": "custom", "ENV_JSON_FILE": listing}
        variables |= {"STEP_KEY": job["key"], "COMMAND": job["command"], "PLUGINS": json.dumps(job.get("plugins", []))}
        env = server.job(build, job["key"], **variables) | env | job.get("env", {})
        done = repo.spawn("-c", '"$0" bootstrap --no-job-api 2>&1', real_agent, command=["sh"], env=env)
        (tmp_path / f"{build.number}-{job['key']}.log").write_text(done.out)
        build.outcomes[job["key"]] = "hard_failed" if done.status else "passed"

    def run_build(commit, env, **variables):
        build = server.new_build(commit)
        bootstrap(build, planner, env, **variables)
        build.outcomes |= dict.fromkeys(build.steps, "")  # None has ended yet.
        for job in [each for each in build.steps.values() if "command" in each and "bk-dynamic-offer" not in str(each)]:
            bootstrap(build, job, env, **variables)
        if trigger := build.steps.get("bk-dynamic-probe"):
            about = trigger["build"]
            run_build(about["commit"], about["env"], SOURCE="trigger_job", TRIGGERED_FROM_BUILD_ID=build.id)

    run_build(repo.commit(), {})
    run_build(culprit := repo.commit({"a": "broken"}), {})
    run_build(repo.commit({"notes": "1"}), {})
    outcomes = [build.outcomes.get("unit") for build in server.builds]
    assert outcomes == ["passed", "", "hard_failed", "hard_failed", "hard_failed", "passed"]
    assert f"git revert {culprit}" in server.builds[-1].annotations["bk-dynamic-bisection"]["body"]
