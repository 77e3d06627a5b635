"""A step that passed on the same inputs does not run again, and no other is left out."""

import time
from unittest import mock

import pytest

from tests.support.builds import CLOSING
from tests.support.repo import step

STEPS = [step("a", ["a/"], timeout_in_minutes=30), step("b", ["b/"])]


@pytest.fixture
def built(pipeline):
    def start(steps=STEPS, **config):
        pipeline.repo.write({"a/x": "1", "b/x": "1", "setup.py": "1"})
        pipeline.project(steps, **config).build()
        return pipeline

    return start


def test_a_second_push_runs_only_what_it_changes_and_says_so(built):
    pipeline = built()
    first = pipeline.build({"a/x": "2", "b/x": "2"}, "topic")
    second = pipeline.build({"b/x": "3"})
    assert (first.plan.running, second.plan.running, set(second.steps)) == ({"a", "b"}, {"b"}, {"b", CLOSING})
    assert second.plan.step("a")["reason"] == {"code": "reused", "text": "it passed on the same inputs in build 2"}
    assert second.plan.step("b")["not_reused"] == "its files differ from its last pass, in build 2"
    for shown in (
        second.log.out,
        second.annotations["bk-dynamic"]["body"],
        second.artifact("bk-dynamic-plan.html").decode(),
    ):
        assert ("https://ci.example/2" in shown, "up to 30 min" in shown) == (True, True)
    assert (pipeline.asked, pipeline.build({"notes": "1"}).steps) == ([], {})


def test_main_without_a_token_has_a_last_green_for_each_step(built):
    pipeline = built()
    pipeline.build({"a/x": "2", "b/x": "2"}, outcomes={"b": "hard_failed"})
    again = pipeline.build({"notes": "1"})
    assert (again.plan.running, again.plan.step("b")["not_reused"]) == (
        {"b"},
        "it failed on the same inputs in build 2",
    )
    assert pipeline.build({"notes": "2"}).plan.running == set()


@pytest.mark.parametrize(
    "other",
    [
        {"branch": "another"},
        {"branch": "main"},
        {"branch": "another", "BRANCH": "main"},
        {"BRANCH": "topic", "PULL_REQUEST": 9},
    ],
)
def test_a_pull_request_proves_nothing_for_others(built, other):
    pipeline = built()
    pipeline.build({"a/x": "2"}, "topic")
    assert pipeline.build({"a/x": "2"}, **other).plan.running == {"a"}


@pytest.mark.parametrize("claim", [{"BRANCH": "main"}, {"BRANCH": "main", "PULL_REQUEST": "false"}, {"BRANCH": "main", "PULL_REQUEST": "false", "TAG": "main"}])  # fmt: skip
def test_a_build_that_is_only_called_main_writes_nothing_for_it(built, claim):
    pipeline = built()
    pipeline.build({"a/x": "2"}, "topic", **claim)
    assert pipeline.build({"a/x": "2"}, "main").plan.running == {"a"}


def test_another_pipeline_shares_nothing(built):
    assert built().build({"notes": "1"}, PIPELINE_SLUG="other").plan.running == {"a", "b"}


def test_mains_pass_serves_a_pull_request_unless_that_has_failed_itself(built):
    pipeline = built()
    pipeline.build({"a/x": "2"}, "failing", outcomes={"a": "hard_failed"})
    pipeline.checkout("main")
    pipeline.checkout("fresh")
    pipeline.repo.commit({"a/x": "2", "notes": "1"})
    pipeline.build({"a/x": "2"}, "main")
    assert (pipeline.plan(branch="fresh").plan.why("a"), pipeline.plan(branch="failing").plan.running) == (
        "reused",
        {"a"},
    )


@pytest.mark.parametrize("outcome", ["hard_failed", "soft_failed", "errored"])
@pytest.mark.parametrize("close", [True, False])
def test_a_later_failure_voids_the_pass_until_a_retry_passes(built, outcome, close):
    pipeline = built()
    forced = pipeline.build({"notes": "1"}, env={"BK_DYNAMIC_REUSE": "off"}, outcomes={"a": outcome}, close=close)
    assert (forced.plan.running, pipeline.plan().plan.running) == ({"a", "b"}, {"a"})
    forced.outcomes["a"] = "passed"
    assert pipeline.plan().plan.running == set()


def test_a_failure_in_a_build_that_ran_at_the_same_time_voids_the_pass(built):
    pipeline = built()
    slow = pipeline.plan({"a/x": "2"})
    pipeline.build({"notes": "1"})
    pipeline.finish(slow, a="hard_failed")
    assert [pipeline.build().plan.running for _ in range(2)] == [{"a"}, set()]


@pytest.mark.parametrize("outcome", [None, "neutral", "errored"])
def test_what_finished_in_a_cancelled_build_counts_and_nothing_else(built, outcome):
    pipeline = built()
    first = pipeline.build({"a/x": "2", "b/x": "2"}, "topic", close=False, outcomes={"b": None})
    second = pipeline.plan({"notes": "1"})
    first.outcomes["b"] = outcome
    assert (second.plan.running, sorted(pipeline.asked)) == ({"b"}, [(2, "a"), (2, "b")])
    pipeline.finish(second)
    assert pipeline.plan({"notes": "2"}).plan.running == set()


def test_a_refusal_is_no_pass_and_may_hide_a_failure(built):
    pipeline = built()
    pipeline.build({"a/x": "2"}, env={"BK_DYNAMIC_REUSE": "off"}, close=False)
    pipeline.refuses_other_builds = True
    plan = pipeline.build().plan
    assert (plan.running, "403 Forbidden" in plan.warnings[0]["message"]) == ({"a", "b"}, True)
    assert pipeline.plan().plan.running == set()


def test_with_a_token_one_call_settles_a_build(built, server):
    pipeline = built([*STEPS, step("c", ["b/"]), step("d", ["b/"])])
    first = pipeline.plan({"a/x": "2", "b/x": "2"}, "topic")
    times = {"started_at": "2026-01-01T10:00:00Z", "finished_at": "2026-01-01T10:12:00Z"}
    first.extra["jobs"] = [
        {"step_key": "a", "state": "failed", "retried": True},
        {"step_key": "a", "state": "passed", **times},
        {"step_key": "b", "state": "passed"},
        {"step_key": "b", "state": "canceled"},
        {"step_key": "c", "state": "passed", "soft_failed": True},
        {"step_key": "d", "state": "skipped"},
    ]
    plan = pipeline.plan({"notes": "1"}, token=True).plan
    assert (plan.running, plan.minutes_saved, len(server.requests), pipeline.asked) == ({"b", "c", "d"}, 12, 1, [])


def test_a_step_that_buildkite_may_have_skipped_has_not_passed_on_the_agents_word(built):
    assert built([step("a", ["a/"], **{"if": "build.creator.verified"})]).plan().plan.running == {"a"}


def test_a_pressed_button_counts(built):
    lanes = {
        "ready": {
            "files": ".buildkite/steps.yml",
            "when": [{"if": "build.pull_request.labels includes 'all'", "optional": True}, "true"],
        }
    }
    pipeline = built([step("a", ["a/"], optional=True)], lanes=lanes)
    pipeline.build({"a/x": "2"}, "topic", outcomes={"a": "passed"})
    assert pipeline.plan(PULL_REQUEST_LABELS="all").plan.why("a") == "reused"


def test_a_pass_serves_from_when_the_step_really_ran(built):
    pipeline, now = built(reuse={"max_age_days": 2}), time.time()
    for days, running in ((-1, {"a", "b"}), (1.5, set()), (2.5, {"a", "b"})):
        with mock.patch("time.time", return_value=now + days * 86400):
            assert pipeline.plan().plan.running == running


@pytest.mark.parametrize(
    "options",
    [{"env": {"BK_DYNAMIC_REUSE": "off"}}, {"PULL_REQUEST_LABELS": "x,no-reuse"}, {"env": {"BK_DYNAMIC_ONLY": "a"}}],
)
def test_switches(built, options):
    pipeline = built()
    pipeline.build({"a/x": "2"}, "topic")
    assert pipeline.plan(**options).plan.running == {"a"}


def test_a_rule_that_runs_all_never_reuses_and_its_results_count(built):
    lanes = {"merge": {"files": ".buildkite/steps.yml", "when": [{"if": "build.source == 'ui'", "run": "all"}, "true"]}}
    pipeline = built(lanes=lanes)
    assert pipeline.build(SOURCE="ui", outcomes={"a": "hard_failed"}).plan.running == {"a", "b"}
    assert pipeline.plan().plan.running == {"a"}


def test_what_is_never_reused(built):
    form = {"block": "Which?", "key": "form", "fields": [{"key": "v", "text": "Version"}]}
    steps = [step("bare"), step("always", ["a/"]), step("live", ["a/"], reuse=False), step("image", ["setup.py"])]
    steps += [
        step("user", ["b/"], depends_on="image"),
        {"group": "G", "reuse": False, "steps": [step("inner", ["a/"])]},
    ]
    steps += [
        {"trigger": "other", "key": "async", "async": True, "source_file_dependencies": ["a/"]},
        step("usual", ["a/"]),
    ]
    pipeline = built([*steps, form | {"depends_on": []}, step("answered", ["a/"], depends_on="form")], always="always")
    never = {"bare", "always", "live", "inner", "async", "form", "answered"}
    assert pipeline.build({"notes": "1"}).plan.running == never
    assert pipeline.build({"b/x": "2"}).plan.running == never | {"user", "image"}


def test_without_the_agents_list_of_variables_nothing_is_reused(built):
    plan = built().plan(env={"BUILDKITE_ENV_JSON_FILE": "/nonexistent"}).plan
    assert (plan.running, "BUILDKITE_ENV_JSON_FILE" in plan.warnings[0]["message"]) == ({"a", "b"}, True)


def test_reuse_without_a_store_says_so(pipeline):
    build = pipeline.project(STEPS, store=None).plan()
    assert ("no store" in build.plan.warnings[0]["message"], CLOSING in build.steps) == (True, False)


def test_simulate_reads_a_store_only_when_given_one(built):
    pipeline = built()
    pipeline.build({"a/x": "2"})
    pipeline.repo.git("checkout", "-q", "HEAD^")
    stored = ("--branch=main", f"--store={pipeline.store}")
    assert pipeline.repo.plan(["a/x"], "--branch=main").running == {"a"}
    assert "--pipeline" in pipeline.repo.refusal(*stored)
    assert pipeline.repo.plan("main^..main", *stored, "--pipeline=acme/ci").why("a") == "reused"
    assert pipeline.repo.plan(["a/x"], *stored, "--pipeline=acme/ci").running == {"a"}


def test_a_sweep_finds_the_last_build_that_planned_it_in_the_store(pipeline):
    sweep = {"catalog": "catalog.yml", "changelog": {"file": "log.yml", "keys": "keys"}, "step": {"command": "x"}}
    pipeline.repo.write({"catalog.yml": {"a": {}}, "log.yml": "- keys: [a]\n"})
    pipeline.project([], lanes={"sweep": {"when": "true", "sweep": sweep}}, reuse="off").plan({"notes": "1"})
    pipeline.repo.commit({"log.yml": "- keys: [a]\n" * 2})
    assert [len(pipeline.plan({"notes": text}).plan.running) for text in "23"] == [1, 0]


@pytest.mark.parametrize("command", ["buildkite-agent pipeline upload a/more.yml", "sh more.sh"])
def test_a_step_that_uploads_steps_is_never_reused(built, pipeline, command):
    pipeline.repo.write({"more.sh": "cat a/more.yml | buildkite-agent pipeline upload"})
    assert built([step("a", ["a/"], command=command)]).plan({"notes": "1"}).plan.running == {"a"}


@pytest.mark.parametrize(
    ("later", "running"),
    [
        (["wait", step("b", ["b/"])], {"a", "b"}),
        (["wait", step("idle", ["none/"]), "wait", step("b", ["b/"])], {"a", "idle", "b"}),
        ([step("b", ["b/"], after="a")], {"b"}),
    ],
)
def test_a_running_step_brings_back_what_it_follows_through_a_wait(built, later, running):
    pipeline = built([step("a", ["a/"]), *later])
    assert pipeline.build({"notes": "1"}).plan.running == set()
    assert pipeline.build({"b/x": "2"}).plan.running == running


@pytest.mark.parametrize(("ignored", "running"), [([], {"base", "image", "a"}), (["base"], {"base"})])
def test_the_files_of_a_prerequisite_at_any_depth_are_inputs(built, ignored, running):
    steps = [
        step("base", ["setup.py"]),
        step("image", ["b/"], depends_on="base"),
        step("a", ["a/"], depends_on="image"),
    ]
    pipeline = built(steps, reuse={"ignore_steps": ignored})
    assert pipeline.plan({"setup.py": "2"}).plan.running == running


def test_its_script_and_the_target_of_a_link_are_inputs(built, pipeline):
    pipeline.repo.write({"a/x": "1", "limits": "1", "run.sh": "true"})
    (pipeline.repo.path / "a/link").symlink_to("../limits")
    built([step("a", ["a/"], command="sh run.sh")])
    edits = ({"notes": "1"}, {"limits": "2"}, {"run.sh": "echo"})
    assert [pipeline.build(files).plan.running for files in edits] == [set(), {"a"}, {"a"}]


@pytest.mark.parametrize("source", ["schedule", "trigger_job"])
def test_schedules_and_triggered_builds_reuse_nothing_and_their_results_count(built, source):
    pipeline = built()
    assert pipeline.build(SOURCE=source, outcomes={"a": "hard_failed"}).plan.running == {"a", "b"}
    assert pipeline.plan({"notes": "1"}).plan.running == {"a"}


def test_a_passed_job_that_is_retried_and_fails_is_no_pass(built):
    pipeline = built([step("a", ["a/"], retry={"manual": {"permit_on_passed": True}})])
    pipeline.server.builds[0].outcomes["a"] = "hard_failed"
    assert pipeline.plan({"notes": "1"}).plan.running == {"a"}


def test_a_job_that_a_matrix_skips_does_not_spoil_its_pass(pipeline):
    first = pipeline.project([step("a", ["a/"])]).plan({"a/x": "1"})
    first.extra["jobs"] = [{"type": "script", "step_key": "a", "state": state} for state in ("passed", "broken")]
    assert pipeline.plan({"notes": "1"}, token=True).plan.running == set()


def test_the_plan_names_a_variable_that_differs(built):
    why = built().plan(env={"IMAGE_TAG": "abc"}).plan.step("a")["not_reused"]
    assert "IMAGE_TAG" in why
    assert "ignore_variables" in why


def test_a_step_whose_last_run_on_main_failed_runs_after_a_revert(built):
    pipeline = built()
    pipeline.build({"a/x": "broken"}, outcomes={"a": "hard_failed"})
    assert pipeline.plan({"a/x": "1"}).plan.running == {"a"}


def test_a_step_before_a_wait_comes_back_for_one_that_depends_on_a_later_block(pipeline):
    later = [{"block": "Go", "key": "go"}, step("b", ["b/"], depends_on="go")]
    pipeline.project([step("image", ["a/"]), "wait", *later]).build({"a/x": "1"})
    assert "image" in pipeline.plan({"b/x": "2"}).plan.running


def test_the_files_of_a_prerequisite_beyond_a_block_are_inputs(pipeline):
    gate = {"block": "Go", "key": "go", "depends_on": "image"}
    pipeline.project([step("image", ["./Dockerfile"]), gate, step("a", ["a/"], depends_on="go")]).build({"a/x": "1"})
    assert "a" not in pipeline.build({"notes": "1"}).plan.running
    assert "a" in pipeline.plan({"Dockerfile": "2"}).plan.running


def test_a_step_whose_prerequisite_stands_behind_a_form_is_never_reused(pipeline):
    form = {"input": "Version", "key": "form", "fields": [{"text": "Version", "key": "version"}]}
    steps = [form, step("image", ["a/"], depends_on="form"), step("a", ["a/"], depends_on="image")]
    pipeline.project(steps).build({"a/x": "1"})
    assert "a" in pipeline.plan({"notes": "1"}).plan.running


def test_a_step_before_a_wait_comes_back_for_one_that_another_lane_needs(pipeline):
    images = {"steps": [step("base", ["a/"]), "wait", step("image", ["a/"])], "when": "true"}
    pipeline.project([step("b", ["b/"], depends_on="image")], lanes={"images": images, "merge": ".buildkite/steps.yml"})
    pipeline.build({"a/x": "1"})
    assert pipeline.plan({"b/x": "2"}).plan.running == {"base", "image", "b"}
