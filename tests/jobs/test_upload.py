import json
import os
import re
import subprocess
import time

import pytest

from tests.support.buildkite import TOKEN
from tests.support.repo import COMMAND, STEPS, step

MANY = [step(f"s{n}", parallelism=4) for n in range(260)]


@pytest.fixture
def pull_request(repo, server):
    def start(steps, changed="src/a.py", **config):
        repo.project(steps, **config).commit()
        build = server.new_build(repo.branch().commit({changed: ""}), branch="change")

        def job(**variables):
            return server.job(build, **{"PULL_REQUEST": "1", "PULL_REQUEST_BASE_BRANCH": "main"} | variables)

        return build, job

    return start


def test_the_upload_is_what_simulate_shows(repo, either_agent, pull_request):
    build, job = pull_request([step("a", ["src/"], command="echo $$X $BUILDKITE_BRANCH 🔥"), step("b", ["b/"])])
    result = repo.spawn("upload", env=job())
    assert result.status == 0, result.err
    assert build.steps == {"a": {"key": "a", "command": "echo $X change 🔥"}}
    assert json.loads(build.artifact("bk-dynamic-plan.json"))["uploads"] == repo.plan("main...change").uploads
    link = ' <a href="artifact://bk-dynamic-plan.html">Open the plan\'s page</a>.'
    markdown = repo.run("simulate", "--diff=main...change", "--format=markdown").out
    assert build.annotations["bk-dynamic"]["body"] == markdown.replace("</p>", f"{link}</p>", 1)
    assert b"src/a.py matches src/" in build.artifact("bk-dynamic-plan.html")
    assert build.meta_data["bk-dynamic:lane:ready"] == "complete"


def test_nothing_selected_uploads_nothing_and_says_why(repo, buildkite, pull_request):
    build, job = pull_request([step("b", ["b/"])])
    result = repo.spawn("upload", env=job())
    assert (result.status, build.uploads) == (0, [])
    assert result.out.startswith("+++ bk-dynamic: Nothing runs: no step is selected")


def test_the_log_opens_on_the_summary_and_users_text_opens_no_group(repo, buildkite, pull_request):
    _, job = pull_request([step("a", ["--- x"], label="+++ a\n~~~ b"), step("b", ["b/"])], changed="--- x")
    log = repo.spawn("upload", env=job()).out
    assert re.findall(r"(?m)^(?:---|\+\+\+|~~~).*", log) == [
        "+++ bk-dynamic: 1 step to run as 1 job; 1 skipped",
        "--- Runs (1)",
        "--- Skipped (1)",
        "--- Changed files (1)",
        "--- Lanes that are not triggered",
        "--- Upload",
    ]
    repo.project([step("a", depends_on="gone\n--- x")])
    assert "\n --- x" in repo.spawn("upload", "--dry-run", env=job()).err


def test_a_mistake_uploads_nothing_and_is_annotated_until_a_retry_passes(repo, buildkite, pull_request):
    build, job = pull_request([step("a", optinal="<b>")])
    result = repo.spawn("upload", env=job())
    assert (result.status, build.uploads, "Traceback" in result.err) == (1, [], False)
    assert (build.annotations["bk-dynamic"]["style"], f"{STEPS}:4" in build.annotations["bk-dynamic"]["body"]) == (
        "error",
        True,
    )
    repo.project([step("a")])
    assert repo.spawn("upload", env=job(RETRY_COUNT=1)).status == 0
    assert [each["style"] for each in build.annotations.values()] == ["info"]


@pytest.mark.parametrize(
    "fault",
    [None, ("/pipelines", 400, 1, 1), ("/pipelines", 400, 1, 1, True), ("/store", 400, 99), ("data/set", 401, 1, 3)],
    ids=["a plain retry", "refused half way", "the answer is lost", "no artifact", "not marked"],
)
def test_a_retry_sends_each_step_once(repo, buildkite, pull_request, fault):
    build, job = pull_request(MANY)
    if fault:
        buildkite.fail(*fault)
    assert repo.spawn("upload", env=job()).status == bool(fault)
    assert ("bk-dynamic:lane:ready" in build.meta_data) == (not fault)
    if build.uploads:
        repo.project([step("planned-again")])
    buildkite.faults.clear()
    assert repo.spawn("upload", env=job(RETRY_COUNT=1)).status == 0
    assert (list(build.steps), len(build.uploads)) == ([each["key"] for each in MANY], 3)


@pytest.mark.parametrize("step_get_works", [True, False])
def test_a_job_killed_between_two_uploads(repo, either_agent, pull_request, step_get_works):
    build, job = pull_request(MANY)
    either_agent.fail("/pipelines", "hang", skip=1, applied=True)
    with subprocess.Popen(
        [*COMMAND, "upload"], cwd=repo.path, env=os.environ | job(), stdout=subprocess.DEVNULL
    ) as process:
        while len(build.uploads) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    either_agent.fail("/export", 404, times=0 if step_get_works else 9)
    result = repo.spawn("upload", env=job(RETRY_COUNT=1))
    assert (result.status, len(build.steps), len(build.uploads)) == (0, 260, 3), result.err


def test_a_key_that_someone_else_holds_fails_every_attempt(repo, either_agent, pull_request):
    build, job = pull_request([step("a"), step("b")])
    build.other_keys.add("a")
    for attempt in range(2):
        result = repo.spawn("upload", env=job(RETRY_COUNT=attempt))
        assert (result.status, "already been used" in result.err) == (1, True)


def test_a_second_planning_step_is_refused(repo, buildkite, pull_request):
    build, job = pull_request([step("a")])
    assert repo.spawn("upload", env=job()).status == 0
    result = repo.spawn("upload", env=job(step="another"))
    assert (result.status, "already plans this build" in result.err) == (1, True)
    assert (len(build.uploads), build.annotations["bk-dynamic"]["style"]) == (1, "info")


@pytest.mark.parametrize(
    ("script", "said"), [("exit 3", "status 3"), ("sleep 60", "no answer"), ("kill -9 $$", "killed")]
)
def test_a_faulty_agent_fails_the_job(repo, program, pull_request, script, said):
    _, job = pull_request([step("a")])
    program("buildkite-agent", f'case "$2" in exists) exit 100;; upload) {script};; esac')
    result = repo.spawn("upload", env=job() | {"BK_DYNAMIC_AGENT_TIMEOUT": "1"})
    assert (result.status, said in result.err, "Traceback" in result.err) == (1, True, False)


def test_a_failed_annotation_does_not(repo, buildkite, pull_request):
    _, job = pull_request([step("a")])
    buildkite.fail("/annotations", 400)
    result = repo.spawn("upload", "--log-format=json", env=job())
    assert (result.status, json.loads(result.err.splitlines()[-1])["level"]) == (0, "warning")


@pytest.mark.parametrize(
    "variables",
    [
        {"PLUGIN_CONFIGURATION": '{"dry_run": true, "lanes": ["merge"]}'},
        {"PLUGIN_BK_DYNAMIC_DRY_RUN": "true", "PLUGIN_BK_DYNAMIC_LANES_0": "merge"},
        {"PLUGINS": '[{"x/bk-dynamic-buildkite-plugin#v1": {"dry_run": true, "lanes": "merge", "config": null}}]'},
    ],
)
def test_a_dry_run_leaves_no_mark(repo, buildkite, pull_request, variables):
    build, job = pull_request([step("a")])
    result = repo.spawn("upload", env=job(**variables))
    assert (result.status, build.uploads, build.meta_data) == (0, [], {})
    assert "merge  triggered" in result.out
    assert "command: run a" in result.out


def test_a_misspelt_option(repo, buildkite, pull_request):
    build, job = pull_request([step("a")])
    result = repo.spawn("upload", env=job(PLUGIN_CONFIGURATION='{"dryrun": true}'))
    assert (result.status, build.uploads, 'did you mean "dry_run"' in result.err) == (1, [], True)


def test_only_some_steps_do_not_mark_the_lane(repo, buildkite, pull_request):
    build, job = pull_request([step("a"), step("b")])
    assert repo.spawn("upload", env=job() | {"BK_DYNAMIC_ONLY": "b"}).status == 0
    assert (list(build.steps), "bk-dynamic:lane:ready" in build.meta_data) == (["b"], False)


def test_names_stay_text_and_the_token_goes_nowhere(repo, either_agent, pull_request):
    name = "src/$TOKEN `id` <img src=x>\n\n# y.py"
    build, job = pull_request([step("a", ["src/"], command="echo $BUILDKITE_API_TOKEN.")], changed=name)
    result = repo.spawn("upload", env=job(API_TOKEN=TOKEN, MESSAGE=name) | {"TOKEN": "not-to-be-seen"})
    body = build.annotations["bk-dynamic"]["body"]
    assert r"src/$TOKEN &#96;id&#96; &lt;img src=x&gt;\n\n# y.py" in body
    everything = repr((result, build.uploads, body, build.meta_data, build.artifacts))
    assert (TOKEN in everything, "not-to-be-seen" in everything, list(build.steps)) == (False, False, ["a"])


@pytest.mark.parametrize(("checks", "status"), [("annotate", 0), ("gate", 1)])
def test_checks_in_the_planning_step(repo, buildkite, pull_request, checks, status):
    repo.write({"tests/test_old.py": "def test_old(): pass", "tests/a/test_a.py": "def test_a(): pass"})
    build, job = pull_request([step("a", command="pytest tests/a")])
    repo.commit({"tests/test_new.py": "def test_new(): pass"})
    result = repo.spawn("upload", env=job(PLUGIN_CONFIGURATION=json.dumps({"checks": checks})))
    body = build.annotations["bk-dynamic-checks"]["body"]
    assert (result.status, len(build.uploads), "test_new" in body, "test_old" in body) == (
        status,
        1 - status,
        True,
        False,
    )


def test_two_builds_of_main_compare_with_the_last_green(repo, buildkite):
    first = buildkite.new_build(repo.project([step("a", ["a/"]), step("b", ["b/"])]).commit())
    assert repo.spawn("upload", env=buildkite.job(first, API_TOKEN=TOKEN)).status == 0
    first.state, second = "passed", buildkite.new_build(repo.commit({"b/x": ""}))
    assert repo.spawn("upload", env=buildkite.job(second, API_TOKEN=TOKEN)).status == 0
    assert (list(first.steps), list(second.steps)) == (["a", "b"], ["b"])


@pytest.mark.parametrize(
    "fields",
    [{"if": 'build.env("CHIP") == null'}, {"device": "l4_1"}, {"command": "pytest -m 'L4 and B200 and cards_1'"}],
)
def test_a_build_that_could_not_run_a_step_is_no_base_for_one_that_can(repo, buildkite, fields):
    infer = {"chips": {"L4": "l4"}, "variable": "CHIP", "other_chips": {"B200": "b200"}}
    repo.project(
        [step("a", ["a/"], **fields), step("b", ["b/"])], hardware={"presets": {"{l4,b200}_1": {}}, "infer": infer}
    )
    for changed, env in (("x", {}), ("a/x", {"CHIP": "b200"}), ("y", {})):
        build = buildkite.new_build(repo.commit({changed: ""}))
        assert repo.spawn("upload", env=buildkite.job(build, API_TOKEN=TOKEN) | env).status == 0
        build.state = "passed"
    assert list(build.steps) == ["a"]
