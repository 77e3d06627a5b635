"""The shell that goes before and after a sharded job's commands, with no pytest in between."""

import os

import pytest

from bk_dynamic.shards.pytest import prelude
from tests.support.recording import run_shell

SECOND_OF_TWO = {"BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "2"}
SHOW = 'echo "$PYTHONPATH|$PYTEST_PLUGINS|$PYTEST_ADDOPTS"'


@pytest.fixture
def job(tmp_path):
    def run(script, env=SECOND_OF_TWO, count=2, sessions=0):
        plan = prelude.packed({"count": count}, ["sh", "absent:"], sessions)
        text = "\n".join([prelude.FROM_VARIABLE.replace("$$", "$"), script, prelude.FINISH])
        return run_shell(
            tmp_path, text, {"PATH": os.defpath, "TMPDIR": str(tmp_path), prelude.VARIABLE: plan} | env, 10
        )

    return run


def test_a_job_knows_its_shard_and_its_attempt(job, tmp_path):
    status, output = job('cat "$bk_dynamic_home/job"', SECOND_OF_TWO | {"BUILDKITE_RETRY_COUNT": "3"})
    assert status == 0
    assert {"index=1", "attempt=3", f"records={tmp_path}/.bk-dynamic-shards"} <= set(output.splitlines())


def test_the_only_shard_is_the_first_whatever_the_agent_says(job):
    assert "index=0" in job('cat "$bk_dynamic_home/job"', count=1)[1].splitlines()


@pytest.mark.parametrize("env", [{}, SECOND_OF_TWO | {"BUILDKITE_PARALLEL_JOB_COUNT": "3"}])
def test_a_job_that_cannot_tell_its_shard_runs_nothing(job, env):
    status, output = job("echo RAN", env)
    assert status == 1
    assert "do not say which" in output and "RAN" not in output


@pytest.mark.parametrize(
    "script", [f"/bin/sh -c '{SHOW}'", f"env -u PYTHONPATH -u PYTEST_PLUGINS -u PYTEST_ADDOPTS sh -c '{SHOW}'"]
)
def test_pytest_finds_the_plugin_also_if_a_command_drops_the_variables(job, script):
    path, plugins, options = job(script + '; test -f "$bk_dynamic_home/plan.json"')[1].strip().split("|")
    assert plugins == "bk_dynamic_job.shard"
    assert options == "-pbk_dynamic_job.shard"
    assert os.path.isabs(path)


def test_sets_have_the_same_order_in_every_shard(job):
    assert job("printenv PYTHONHASHSEED") == (0, "0\n")


def test_the_status_of_the_last_command_is_kept(job):
    assert job("(exit 7) && true")[0] == 7


def test_a_job_fails_if_one_of_its_pytests_never_ran(job):
    assert job('mkdir "$bk_dynamic_home/session-2"', sessions=2)[0] == 0
    status, output = job('mkdir "$bk_dynamic_home/session-1"', sessions=2)
    assert status == 1
    assert "a pytest command did not run" in output


def test_a_command_finds_only_the_programs_and_folders_that_it_had(job):
    script = "! command -v absent || echo FOUND; printenv BK_DYNAMIC_SHARD || sh -c 'echo $PATH'"
    assert job(script) == (0, f"{os.defpath}\n")


def test_the_plugin_is_found_from_any_folder_and_is_removed_at_the_end(job, tmp_path):
    assert job('cd /; test -f "$PYTHONPATH/plan.json"', SECOND_OF_TWO | {"TMPDIR": "."}) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == [".bk-dynamic-shards"]
