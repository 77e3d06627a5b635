"""Whole builds, with the history that they leave: the annotation of failures, and the report."""

import html
import json
import os
import re
import time
from unittest import mock

import pytest

from bk_dynamic.external.agent import Agent
from bk_dynamic.history import closing
from bk_dynamic.history.in_store import read_results
from bk_dynamic.store.store import Store, StoreError
from tests.builds.test_reuse_of_tests import OTHER, Builds
from tests.support.builds import CLOSING
from tests.support.repo import step

STEPS = [step("a", ["a/"], timeout_in_minutes=10), step("b", ["b/"], timeout_in_minutes=30)]
A_FAILS, NIGHTLY = {"a": "hard_failed"}, {"ALL_MODELS": "1"}


@pytest.fixture
def plain(pipeline):
    """A store, and no reuse."""
    return pipeline.project(STEPS, reuse="off")


def report(pipeline, *options):
    return pipeline.repo.json("report", "--pipeline", "acme/ci", *options)


def runs(pipeline):
    return {each["key"]: each["runs"] for each in report(pipeline)["steps"]}


def failures(build):
    """The text of each item in the annotation."""
    items = re.findall(r"<li.*?</li>", build.annotations["bk-dynamic-tests"]["body"], re.DOTALL)
    return [html.unescape(re.sub("<[^>]*>", "", re.sub("<br>|<div>", " | ", item))) for item in items]


def summaries(pipeline):
    """Newest first."""
    return sorted(pipeline.store.rglob("_summaries/*"), key=lambda path: path.name)


def job(key, state, minutes, **fields):
    times = {"runnable_at": "09:58", "started_at": "10:00", "finished_at": f"10:{minutes:02}"}
    times = {name: f"2027-01-04T{clock}:00Z" for name, clock in times.items()}
    return {"id": f"{key}-{state}", "type": "script", "step_key": key, "state": state, **times, **fields}


def test_minutes_are_spent_and_saved(pipeline):
    pipeline.project([*STEPS, step("extra", optional=True, timeout_in_minutes=5)]).build()
    pipeline.build({"a/x": "2"}, "topic")
    assert CLOSING not in pipeline.build({"notes": "2"}).steps
    made = report(pipeline)
    assert made["builds"] == 3
    assert made["minutes"]["spent"] == 50
    assert made["minutes"]["saved"] == {"paths": 60, "reuse": 10, "deferred": 0}
    assert made["minutes"]["basis"]["spent"] == {"timeout": 50}
    assert {lane: each["spent"] for lane, each in made["minutes"]["by_lane"].items()} == {"merge": 40, "ready": 10}


def test_a_presets_devices_and_price_count_for_each_job(pipeline):
    presets = {"big": {"num_devices": 4, "price_per_minute": 0.5}}
    steps = [step("a", mirror_hardwares="big", parallelism=2, timeout_in_minutes=10)]
    pipeline.project(steps, hardware={"presets": presets}).build()
    assert report(pipeline)["minutes"]["by_hardware"]["big"]["spent"] == 80
    assert report(pipeline)["money"]["spent"] == 10


def test_only_a_pull_request_saves_by_leaving_out_single_tests(pipeline, job_python):
    builds = Builds(pipeline, job_python)
    builds.start({"tests/test_slow.py": "import time\ndef test_slow(): time.sleep(0.7)\n"})
    builds.build(OTHER)
    builds.build({"pkg/other.py": "def other(): return 3\n"}, "topic")
    by_lane = report(pipeline)["minutes"]["by_lane"]
    assert by_lane["merge"]["saved"]["reuse"] == 0
    assert by_lane["ready"]["saved"]["reuse"] > 0


def test_deferred_steps_are_counted_with_their_reason(pipeline):
    pipeline.project(STEPS, defer={"batch": {"commits": 5}}).build()
    build = pipeline.build({"a/x": "2"})
    made = report(pipeline)
    assert made["minutes"]["saved"]["deferred"] == 10
    assert [each["reason"] for each in made["deferred"]] == [build.plan.step("a")["reason"]["text"]]


def test_a_failure_that_deferring_would_have_made_late(pipeline):
    pipeline.project(STEPS, defer={"batch": {"commits": 5}, "shadow": True}, bisect=False).build()
    build = pipeline.build({"a/x": "2"}, outcomes=A_FAILS)
    assert "would have been deferred" in failures(build)[0]
    assert [each["step"] for each in report(pipeline)["defer_shadow"]["late_failures"]] == ["a"]


def test_a_token_gives_measured_minutes_retries_and_waits(plain):
    build = plain.plan(token=True)
    build.extra["jobs"] = [job("a", "failed", 2, retried=True), job("a", "passed", 3), job("b", "timed_out", 30)]
    plain.close(build)
    made = report(plain)
    assert made["minutes"]["basis"]["spent"] == {"measured": 35}
    assert [(each["step"], each["retry_minutes"]) for each in made["flaky"]] == [("a", 2)]
    assert [each["queue_minutes"] for each in made["steps"]] == [2, 2]
    assert "timed out" in failures(build)[0]
    assert 'href="https://ci.example/1#b-timed_out"' in build.annotations["bk-dynamic-tests"]["body"]


def test_a_token_shows_a_step_that_was_started_from_its_button(pipeline):
    pipeline.project(STEPS, reuse="off", lane={"unselected": "block"})
    build = pipeline.plan({"a/x": "2"}, "topic", token=True)
    build.extra["jobs"] = [job("a", "passed", 3), job("b", "passed", 7)]
    pipeline.close(build)
    assert report(pipeline)["minutes"]["spent"] == 10
    assert report(pipeline)["minutes"]["saved"]["paths"] == 0


def test_a_build_that_never_closed_is_settled_by_the_next(plain):
    plain.build(close=False, outcomes={"b": "errored"})
    assert report(plain)["unsettled_builds"] == 1
    plain.build({"notes": "2"})
    assert report(plain)["unsettled_builds"] == 0
    assert runs(plain) == {"a": 2, "b": 1}
    plain.asked.clear()
    plain.build({"notes": "3"})
    assert plain.asked == []


def test_a_build_that_still_runs_is_not_asked_about(plain):
    plain.build(close=False)
    with mock.patch.object(Agent, "step_attribute", return_value="waiting_for_dependencies"):
        plain.build({"notes": "2"})
    assert plain.asked == []


def test_a_step_that_was_cancelled_has_not_failed_and_one_that_timed_out_has(plain):
    with mock.patch.object(Agent, "step_attribute", lambda _, key, name: {"a": "canceled", "b": "finished"}.get(key)):
        build = plain.build(outcomes={"a": "errored", "b": "errored"})
    assert [line.partition(" | ")[0] for line in failures(build)] == ["The step b (timed out, or lost its agent)"]
    assert runs(plain) == {"b": 1}


def test_a_build_with_nothing_to_run_settles_the_one_before(pipeline):
    pipeline.project(STEPS).build({"a/x": "2"}, "topic", close=False)
    assert CLOSING not in pipeline.build({"notes": "2"}).steps
    assert runs(pipeline) == {"a": 1}


def test_another_pull_request_settles_a_build_only_after_a_day(plain):
    plain.build({"a/x": "2"}, "topic", close=False)
    plain.checkout("main")
    plain.build({"b/x": "2"}, "other")
    assert runs(plain) == {"b": 1}
    with mock.patch("time.time", return_value=time.time() + 90_000):
        plain.build({"b/x": "3"})
        assert runs(plain) == {"a": 1, "b": 2}


def test_a_late_closing_step_replaces_what_was_asked(plain):
    slow = plain.build(close=False, outcomes={"b": None})
    plain.build({"notes": "2"})
    plain.finish(slow)
    assert report(plain)["builds"] == 2
    assert runs(plain) == {"a": 2, "b": 2}


def test_new_failures_come_before_those_of_main(plain):
    plain.build()
    first = plain.build({"a/x": "2"}, outcomes=A_FAILS)
    plain.build({"a/x": "3"}, outcomes=A_FAILS)
    build = plain.build({"a/x": "4", "b/x": "4"}, "topic", outcomes={"a": "hard_failed", "b": "hard_failed"})
    assert failures(build) == [
        "The step b | new",
        f"The step a | also fails on main since {first.commit[:10]} (build 2)",
    ]


def test_mains_failure_is_known_before_its_build_closes(plain):
    plain.build(close=False, outcomes=A_FAILS | {"b": None})
    assert "also fails on main" in failures(plain.build({"a/x": "2"}, "topic", outcomes=A_FAILS))[0]


def test_a_nightlys_failure_is_not_the_merge_builds(plain):
    plain.build(env=NIGHTLY, outcomes=A_FAILS)
    plain.build({"notes": "2"})
    assert [(each["step"], each["variables"]) for each in report(plain)["broken"]] == [("a", ["ALL_MODELS"])]
    assert failures(plain.build({"a/x": "2"}, "topic", outcomes=A_FAILS)) == ["The step a | new"]


def test_a_pull_request_says_nothing_of_main_and_writes_nothing_there(plain):
    plain.build({"a/x": "2"}, "topic", outcomes=A_FAILS)
    plain.build(outcomes=A_FAILS, BRANCH="main", PULL_REQUEST="false")  # Main does not have this commit.
    assert report(plain)["builds"] == 2
    assert report(plain)["broken"] == []
    assert not (plain.store / "acme/ci/default-branch").exists()


def test_suspects_end_at_the_first_failure_and_those_in_its_paths_come_first(plain):
    last_pass = plain.build()
    commits = [plain.repo.commit({name: "2"}, f"Edit <{name}>") for name in ("b/x", "a/x", "notes")]
    plain.build(outcomes=A_FAILS)
    later = plain.build({"a/x": "3"}, outcomes=A_FAILS)
    (broken,) = report(plain)["broken"]
    assert broken["suspects"] == [commits[1], commits[2], commits[0]]
    assert broken["last_pass"]["commit"] == last_pass.commit
    assert f"3 suspects since: | {commits[1][:10]} Edit <a/x> (touches its paths)" in failures(later)[0]


def test_an_edit_of_a_steps_own_script_is_the_first_suspect(pipeline):
    pipeline.repo.write({"ci/check.sh": "true"})
    pipeline.project([step("a", ["a/"], command="bash ci/check.sh")], reuse="off").build()
    edit = pipeline.repo.commit({"ci/check.sh": "false"})
    pipeline.build({"notes": "2"}, outcomes=A_FAILS)
    assert report(pipeline)["broken"][0]["suspects"][0] == edit


def test_a_last_pass_that_git_has_lost_leaves_no_suspects(plain):
    plain.build({"a/x": "2"})
    plain.repo.git("commit", "--amend", "-qm", "rewritten")
    plain.repo.git("reflog", "expire", "--expire=now", "--all")
    plain.repo.git("update-ref", "-d", "refs/remotes/origin/main")
    plain.repo.git("prune")
    assert "could not be listed" in failures(plain.build(outcomes=A_FAILS))[0]


@pytest.mark.parametrize("close", [True, False])
@pytest.mark.parametrize("token", [True, False])
def test_a_revert_ends_a_failure(pipeline, token, close):
    pipeline.project(STEPS).build({"a/x": "1"}, token=token).state = "passed"
    red = pipeline.build({"a/x": "2"}, token=token, close=close, outcomes=A_FAILS)
    red.state, red.extra["jobs"] = "failed", [job("a", "failed", 2)]
    assert pipeline.build({"a/x": "1"}, token=token).plan.running == {"a"}
    assert report(pipeline)["broken"] == []


def test_removing_a_step_ends_its_failure(plain):
    plain.build(outcomes=A_FAILS)
    plain.project(STEPS[1:], reuse="off").build()
    assert report(plain)["broken"] == []


def test_a_rebuild_of_an_old_commit_in_which_nothing_ran_mends_nothing(pipeline):
    pipeline.project(STEPS).build()
    quiet = pipeline.build({"notes": "2"})
    pipeline.build({"a/x": "2"}, outcomes=A_FAILS)
    pipeline.repo.git("checkout", "-q", quiet.commit)
    assert pipeline.build().plan.running == {"a"}
    assert [each["step"] for each in report(pipeline)["broken"]] == ["a"]


def test_a_rebuild_of_a_build_that_was_skipped_mends_nothing(plain):
    skipped = plain.server.new_build(plain.repo.git("rev-parse", "HEAD"))
    plain.build({"a/x": "2"}, outcomes=A_FAILS)
    plain.repo.git("checkout", "-q", skipped.commit)
    plain.build(REBUILT_FROM_BUILD_NUMBER=skipped.number)
    assert [each["step"] for each in report(plain)["broken"]] == ["a"]


def test_a_rebuild_shows_a_flake_to_other_pull_requests_and_not_to_main(plain):
    plain.build({"a/x": "2"}, "topic", outcomes=A_FAILS)
    plain.build()
    assert failures(plain.build({"a/x": "3"}, "other", outcomes=A_FAILS)) == ["The step a | flaky: failed 2 of 3 runs"]
    assert "flaky" not in failures(plain.build({"a/x": "4"}, "main", outcomes=A_FAILS))[0]


def test_red_pull_requests_see_each_others_flakes_and_renew_the_results_once_eight_behind(plain):
    def renewed():
        return list(plain.store.glob("acme/ci/pull-requests/_results/*"))

    plain.build({"a/x": "2", "b/x": "2"}, "topic", outcomes=A_FAILS)
    plain.build(outcomes={"b": "hard_failed"})
    for number in range(3, 9):
        build = plain.build({"a/x": str(number)}, f"topic-{number}", outcomes=A_FAILS)
    assert failures(build) == ["The step a | flaky: failed 2 of 8 runs"]
    assert renewed() == []
    plain.build({"a/x": "9"}, outcomes=A_FAILS)
    (stored,) = renewed()
    assert len(read_results(stored.read_bytes()).builds) == 9
    assert failures(plain.build({"a/x": "10"}, outcomes=A_FAILS)) == ["The step a | flaky: failed 2 of 10 runs"]
    assert renewed() == [stored]


def test_results_that_a_red_pull_request_renews_keep_the_other_steps(plain):
    plain.build({"b/x": "2"}, "green")
    for number in range(9):
        plain.build({"a/x": str(number)}, f"topic-{number}", outcomes=A_FAILS)
    newest, _ = sorted(plain.store.glob("acme/ci/pull-requests/_results/*"))
    builds = read_results(newest.read_bytes()).builds
    assert len(builds) == 10 and builds[0].passed == ["b"]


def test_one_job_that_may_fail_does_not_excuse_the_rest_of_its_step(plain):
    build = plain.plan(token=True)
    build.extra["jobs"] = [job("a", "failed", 2, soft_failed=True), job("a", "failed", 3), job("b", "passed", 3)]
    plain.close(build)
    assert build.annotations["bk-dynamic-tests"]["style"] == "error"
    assert build.steps[f"{CLOSING}-again"]["depends_on"] == ["a"]


def test_a_retry_by_hand_ends_the_failure_and_shows_a_flake(plain):
    build = plain.build(outcomes=A_FAILS | {"b": "soft_failed"})
    assert build.steps[f"{CLOSING}-again"]["depends_on"] == ["a"]
    plain.finish(build, b="soft_failed")
    made = report(plain)
    assert [each["step"] for each in made["broken"]] == ["b"]
    assert [(each["step"], each["retry_minutes"]) for each in made["flaky"]] == [("a", 10)]
    assert "passed on a retry" in failures(build)[1]
    assert build.annotations["bk-dynamic-tests"]["style"] == "warning"


def test_a_probe_counts_for_minutes_alone(plain):
    plain.build()
    probe = plain.build(env={"BK_DYNAMIC_PROBE": "1"}, outcomes=A_FAILS)
    made = report(plain)
    assert made["minutes"]["spent"] == 80
    assert made["builds"] == 1
    assert made["broken"] + made["flaky"] == []
    assert failures(probe) == ["The step a"]


def test_a_failure_on_main_is_traced_for_bisection(plain):
    traced = []

    def spy(*arguments):
        closed = closing.close_history(*arguments)
        traced.append([(each.is_mended, each.is_known_flake, each.last_pass.number) for each in closed.traced])
        return closed

    with mock.patch("bk_dynamic.jobs.closing.close_history", spy):
        plain.build()
        plain.build({"a/x": "2"}, outcomes=A_FAILS)
        plain.build({"a/x": "3"}, outcomes=A_FAILS)
        plain.build()
        plain.build({"a/x": "4"}, outcomes=A_FAILS)
        late = plain.plan({"a/x": "5"})
        plain.build({"a/x": "6"})
        plain.finish(late, **A_FAILS)
    assert traced == [[], [(False, False, 1)], [(False, False, 1)], [], [(False, True, 4)], [], [(True, True, 4)]]


DAMAGE = {
    "is damaged": lambda path: path.write_bytes(path.read_bytes()[:50]),
    "is from a newer": lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2})),
    "is larger than 4 MiB": lambda path: os.truncate(path, 2**30),
}


@pytest.mark.parametrize("why", DAMAGE)
def test_a_summary_that_cannot_be_read_costs_a_warning(plain, why):
    plain.build()
    for path in summaries(plain):
        DAMAGE[why](path)
    plain.build({"a/x": "2"})
    made = report(plain)
    assert made["builds"] == 1
    assert [why in warning for warning in made["warnings"]] == [True, True]


def test_a_build_whose_last_summary_is_damaged_counts_by_its_first(plain):
    plain.build({"a/x": "2"}, "topic")
    summaries(plain)[0].write_text("")
    assert report(plain)["minutes"]["saved"]["paths"] == 30


def test_damaged_results_are_made_again_from_the_summaries(plain):
    plain.build()
    first = plain.build({"a/x": "2"}, outcomes=A_FAILS)
    for path in plain.store.rglob("_results/*"):
        path.write_text("")
    assert f"since {first.commit[:10]}" in failures(plain.build({"a/x": "3"}, outcomes=A_FAILS))[0]


def test_of_two_closing_steps_that_write_at_once_neither_is_lost(plain):
    plain.build(env=NIGHTLY, outcomes=A_FAILS)
    hidden = {path: path.rename(path.with_name(f".{path.name}")) for path in list(plain.store.rglob("_*/*"))}
    plain.build()  # As if it had read the store before the other wrote.
    for path, away in hidden.items():
        away.rename(path if path.parent.name == "_summaries" else path.with_name(f"9{path.name[1:]}"))
    assert [each["step"] for each in report(plain)["broken"]] == ["a"]


def test_a_store_that_cannot_be_written_still_tells_of_main(plain):
    plain.build(outcomes=A_FAILS)
    with mock.patch.object(Store, "write", side_effect=StoreError("the store cannot be written: read-only")):
        assert "also fails on main" in failures(plain.build({"a/x": "2"}, "topic", outcomes=A_FAILS))[0]


def test_without_the_store_a_failure_is_listed_and_not_called_new(plain):
    plain.store.write_text("")
    assert failures(plain.build(outcomes=A_FAILS)) == ["The step a"]


def test_calls_do_not_grow_with_the_builds_and_no_value_is_stored(plain):
    calls = []
    for number in range(8):
        with mock.patch.object(Store, "_call", autospec=True, side_effect=Store._call) as spy:
            plain.build({"a/x": str(number)}, env={"SECRET": "hunter2"}, outcomes=A_FAILS if number % 2 else {})
        calls.append(sum(call.args[3] if len(call.args) > 3 else 1 for call in spy.call_args_list))
    assert calls[-2:] == calls[2:4]
    assert not any(b"hunter2" in path.read_bytes() for path in summaries(plain))


def test_the_report_takes_only_its_days(plain):
    with mock.patch("time.time", return_value=time.time() - 3 * 86400):
        plain.build()
    plain.build({"a/x": "2"})
    assert [report(plain, "--days", days)["builds"] for days in (2, 4)] == [1, 2]


def test_a_misspelt_pipeline_is_pointed_out(plain):
    plain.build()
    assert "no build of acme/cj" in plain.repo.json("report", "--pipeline", "acme/cj")["warnings"][0]


def test_the_report_needs_a_store_and_a_pipeline(repo):
    assert "name one with --store" in repo.run("report").err
    assert "--pipeline ORG/SLUG" in repo.run("report", "--store", "somewhere").err
