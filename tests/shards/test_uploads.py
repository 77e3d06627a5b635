"""Records and reports leave a job under the real agent, and for any user of a container."""

import json
import os
import shutil

import pytest

from tests.support.jobs import PLUGIN, ShardedBuild, run_job, script_of
from tests.support.repo import ROOT, Repo, step

REPORT = "echo \"<testsuite><testcase name='$$HUB_TOKEN'/></testsuite>\" >r.xml"
MASKED = b"<testsuite><testcase name='{redacted:HUB_TOKEN}'/></testsuite>\n"
FILES = {"test_a.py": "def test_a(): pass", "report.sh": REPORT.replace("$$", "$")}


@pytest.fixture
def bootstrap(repo, server, real_agent, tmp_path):
    plugin = Repo(tmp_path / "bk-dynamic")
    shutil.copytree(ROOT / "hooks", plugin.path / "hooks")
    names = ("bk_dynamic/injob/upload.sh", "bk_dynamic/injob/mask-report.awk", "plugin.yml")
    plugin.write({name: (ROOT / name).read_text() for name in names})
    plugins = {"BUILDKITE_PLUGINS": json.dumps([{f"file://{plugin.path}#{plugin.commit()}": None}])}

    def run(refused=False, by_plugin=True, **fields):
        """The job's status, and its build."""
        repo.project([step("t", **fields)]).write(FILES)
        planned = ShardedBuild(repo, server, plugins if by_plugin else {})
        server.fail("/artifacts", 403, times=9 * refused)
        paths = {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        job = server.job(
            planned.build, "t", STEP_KEY="t", REPO=repo.path, AGENT_NAME="test", PIPELINE_PROVIDER="custom", **paths,
            PLUGINS=json.dumps(planned.step.get("plugins", [])), COMMAND=script_of(planned.step, interpolated=True),
            ARTIFACT_PATHS=";".join(planned.step.get("artifact_paths", [])),
        )  # fmt: skip
        env = job | planned.step["env"] | {"HUB_TOKEN": "made-up-value", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return repo.spawn("bootstrap", "--no-job-api", command=[real_agent], env=env).status, planned.build

    return run


def test_a_refused_upload_does_not_fail_a_job_whose_tests_passed(bootstrap):
    status, build = bootstrap(refused=True, commands=[REPORT, "pytest"], automatic_shard=True, junit="r.xml")
    assert status == 0
    assert "bk-dynamic:unsent:t" in build.meta_data


def test_a_failed_command_keeps_its_status_and_its_report_arrives_masked(bootstrap):
    status, build = bootstrap(commands=[REPORT, "exit 7"], junit="*.xml")
    assert status == 7
    assert build.artifact("r.xml") == MASKED


def test_without_the_plugin_a_lone_script_still_runs_and_its_report_arrives_masked(bootstrap):
    status, build = bootstrap(by_plugin=False, command="report.sh", junit="r.xml")
    assert status == 0
    assert build.artifact("r.xml") == MASKED


@pytest.mark.parametrize(
    ("env", "fields"),
    [({}, {"junit": "**/r.xml"}), (PLUGIN, {"image": "a", "automatic_shard": {"junit": "{r,s}.xml"}})],
    ids=["planned by the command", "in a pod"],
)
def test_a_job_without_the_hook_masks_its_report_however_it_ends(repo, buildkite, env, fields):
    last = "exec sh -c 'exit 7' {{shard}}/{{shards}}" if env else "sh -c 'exit 7'"
    repo.project([step("t", commands=["trap true EXIT", REPORT, "cd /", last, "true"], **fields)])
    planned = ShardedBuild(repo, buildkite, env).step
    assert run_job(planned, repo.path, 0, {"HUB_TOKEN": "made-up-value"}, "sh", interpolated=True).returncode == 7
    assert (repo.path / "r.xml").read_bytes() == MASKED


def test_a_script_stays_alone_for_an_agent_that_evaluates_no_commands(repo, buildkite):
    repo.project([step("t", command="report.sh", junit="r.xml")])
    assert ShardedBuild(repo, buildkite, {"BUILDKITE_COMMAND_EVAL": "false"}).step["command"] == "report.sh"


@pytest.mark.parametrize(
    ("fields", "task"),
    [
        ({"plugins": [{"docker#v5": {"image": "a"}}]}, "folder"),
        ({"plugins": [{"podman#v1": {"image": "a"}}]}, "folder"),
        ({"device": "box"}, "folder"),
        ({"junit": "r.xml"}, "reports"),
        ({"plugins": [{"kubernetes": {"podSpec": {}}}]}, None),
        ({}, None),
    ],
)
def test_a_step_gets_the_plugin_only_where_the_host_has_work(repo, buildkite, fields, task):
    presets = {"box": {"commands": ["run-in-box {{commands}}"]}}
    repo.project([step("t", command="pytest", automatic_shard=True, **fields)], hardware={"presets": presets})
    plugins = ShardedBuild(repo, buildkite, PLUGIN).step.get("plugins", [])
    assert [each["acme/bk-dynamic#v1"]["shard"] for each in plugins if "acme/bk-dynamic#v1" in each] == [task] * bool(
        task
    )


def test_the_records_folder_is_open_to_a_containers_user(repo):
    repo.spawn("-c", f"umask 077; sh {ROOT}/hooks/prepare-shard folder", command=["sh"])
    assert os.stat(repo.path / ".bk-dynamic-shards").st_mode & 0o777 == 0o777


@pytest.mark.parametrize(
    "shell", ["", 'shopt() { [[ $2 != globstar ]] && builtin shopt "$@"; };'], ids=["new", "macOS"]
)
def test_two_stars_find_reports_at_any_depth_in_any_bash(repo, program, shell):
    program("buildkite-agent", "find . -type f")
    reports = ["out/a b/c/r.xml", "out/r.xml"]
    repo.write(dict.fromkeys([*reports, "r.xml"], "<testsuite/>"))
    env = {"BUILDKITE_PLUGIN_CONFIGURATION": '{"shard": "reports"}', "BK_DYNAMIC_JUNIT": "out/**/*.xml;absent.xml"}
    sent = repo.spawn("-c", f"{shell} . {ROOT}/hooks/post-command", command=["bash"], env=env).out
    assert sorted(sent.splitlines()) == [f"./{report}" for report in reports]
