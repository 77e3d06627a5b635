"""A failure on the default branch is traced to its commit by builds of older ones."""

import json
import tempfile
import time
from unittest import mock

import pytest

from tests.builds.test_reuse_of_tests import BOTH, OTHER, Builds
from tests.support.probes import TRIGGER, by_content, follow, report, run_steps, start_probe
from tests.support.repo import CONFIG, STEPS, Repo, step

A, B = step("a", ["./a"], timeout_in_minutes=5), step("b", ["./b"], timeout_in_minutes=50)
NIGHTLY = {"NIGHTLY": "1"}


@pytest.fixture
def passed(pipeline):
    def start(steps=(A,), **config):
        pipeline.repo.write(dict.fromkeys(("a", "b", "image", "shared"), "sound"))
        run_steps(pipeline, pipeline.project(list(steps), **{"bisect": True} | config).plan())
        return pipeline

    return start


def commits(pipeline, *edits):
    return [pipeline.repo.commit(files) for files in edits]


def built(pipeline, *args, **options):
    return run_steps(pipeline, pipeline.plan(*args, **options))


def culprits(pipeline):
    return [(each["step"], each["cause"], each["commit"], each["missed"]) for each in report(pipeline)["culprits"]]


def said(build):
    return build.annotations["bk-dynamic-bisection"]["body"]


def test_a_search_names_its_culprit_until_the_step_passes(passed):
    pipeline = passed([A | {"notify": [{"slack": "#ci"}]}, B, step("ship", ["./b"], deploys=True)])
    culprit = commits(pipeline, {"a": "1"}, {"a": "broken"}, {"notes": "1"})[1]
    failed = built(pipeline, env={"MODE": "costs $5"})
    probes = follow(pipeline, failed)
    assert {key: failed.steps[TRIGGER][key] for key in ("async", "soft_fail")} == {"async": True, "soft_fail": True}
    assert all(probe.plan.running == {"a"} and "#ci" not in json.dumps(probe.uploads) for probe in probes)
    assert {probe.env["MODE"] for probe in probes} == {"costs $5"}
    assert culprits(pipeline) == [("a", "commit", culprit, None)]
    later = built(pipeline, {"notes": "2"}, env={"MODE": "costs $5"})
    assert TRIGGER not in later.steps
    assert f"git revert {culprit}" in said(later)
    assert f"git revert {culprit}" in said(built(pipeline, {"a": "broken too"}, "topic"))
    mending = built(pipeline, {"a": "mended"}, "main", env={"MODE": "costs $5"})
    assert culprit[:10] in said(mending)
    assert "git revert" not in said(mending)
    assert "bk-dynamic-bisection" not in built(pipeline, {"notes": "3"}).annotations


def test_a_probe_leaves_no_pass_for_other_builds(passed):
    pipeline = passed()
    commits(pipeline, {"a": "1"}, {"a": "broken"})
    assert follow(pipeline, built(pipeline))[0].outcomes["a"] == "passed"
    assert pipeline.plan({"a": "1"}, "topic").plan.running == {"a"}


def test_one_search_at_a_time_and_the_cheapest_first(passed):
    pipeline = passed([B, A], run_all=["./shared"])
    culprit = commits(pipeline, {"shared": "broken"}, {"b": "1"})[0]
    first, second = pipeline.plan(), pipeline.plan({"notes": "1"})
    assert [TRIGGER in run_steps(pipeline, build).steps for build in (second, first)] == [True, False]
    assert {key for probe in follow(pipeline, second) for key in probe.plan.running} == {"a"}
    assert next(each["suspects"][0] for each in report(pipeline)["broken"] if each["step"] == "b") == culprit
    follow(pipeline, built(pipeline, {"notes": "2"}))
    assert [each[:3] for each in culprits(pipeline)] == [("b", "commit", culprit), ("a", "commit", culprit)]


def test_a_later_build_goes_on_after_a_probe_that_was_cancelled(passed):
    pipeline = passed()
    culprit = commits(pipeline, {"a": "broken"}, {"notes": "1"})[0]
    start_probe(pipeline, built(pipeline))
    pipeline.checkout("main")
    assert TRIGGER not in built(pipeline).steps
    with mock.patch("time.time", return_value=time.time() + 7 * 3600):
        follow(pipeline, built(pipeline))
        assert culprits(pipeline) == [("a", "commit", culprit, None)]


def test_a_commit_whose_probes_never_report_is_passed_over(passed):
    pipeline = passed()
    made = commits(pipeline, {"notes": "1"}, {"notes": "2"}, {"notes": "3"}, {"a": "broken"})
    asked = []
    for hours in (0, 7, 14):
        with mock.patch("time.time", return_value=time.time() + hours * 3600):
            asked.append(built(pipeline).steps[TRIGGER]["build"]["commit"])
    assert asked == [made[1], made[1], made[0]]


def test_a_closing_job_that_died_before_its_upload_starts_the_probe_when_retried(passed):
    pipeline = passed()
    failed = built(pipeline, {"a": "broken"})
    lost = failed.uploads.pop()
    pipeline.close(failed)
    assert lost["steps"] == [failed.steps[TRIGGER]]


def test_a_failure_that_a_nightly_has_traced_is_not_searched_again_by_a_push(passed):
    pipeline = passed(lanes=dict.fromkeys(("merge", "nightly"), STEPS))
    culprit = commits(pipeline, {"a": "broken"})[0]
    follow(pipeline, built(pipeline, env=NIGHTLY))
    push = built(pipeline)
    assert push.outcomes["a"] == "hard_failed"
    assert TRIGGER not in push.steps
    assert f"git revert {culprit}" in said(push)


def test_a_culprit_is_no_suspect_of_a_step_that_has_passed_since(passed):
    pipeline = passed([A, B | {"bisect": False}])
    follow(pipeline, built(pipeline, {"a": "broken", "b": "1"}))
    assert "first suspect" not in said(built(pipeline, {"b": "broken"}))


def test_a_rebuild_of_an_older_commit_mends_nothing(passed):
    pipeline = passed()
    follow(pipeline, built(pipeline, {"a": "broken"}))
    pipeline.repo.git("checkout", "-q", "HEAD^")
    assert built(pipeline, env={"BK_DYNAMIC_REUSE": "off"}).outcomes["a"] == "passed"
    assert "git revert" in said(built(pipeline, {"notes": "1"}, "main"))


def test_no_revert_is_proposed_if_the_fix_closed_before_the_failure(passed):
    pipeline = passed()
    slow = pipeline.plan({"a": "broken"})
    built(pipeline, {"a": "mended"})
    last_probe = follow(pipeline, run_steps(pipeline, slow))[-1]
    assert slow.commit[:10] in said(last_probe)
    assert "git revert" not in said(last_probe)


def test_a_merge_is_found_from_shallow_clones(passed, tmp_path):
    pipeline = passed()
    origin = pipeline.repo
    origin.branch("side").commit({"a": "broken"})
    origin.git("checkout", "-q", "main")
    origin.git("merge", "-q", "--no-ff", "-m", "Merge side", "side")
    merge, tip = origin.git("rev-parse", "HEAD"), origin.commit({"a": "broken too"})

    def clone_at(commit):
        pipeline.repo = Repo(tempfile.mkdtemp(dir=tmp_path))
        pipeline.repo.git("remote", "add", "origin", f"file://{origin.path}")
        pipeline.repo.git("fetch", "-q", "--depth=1", "origin", commit)
        pipeline.repo.git("checkout", "-q", commit)

    def in_a_new_clone(build):
        clone_at(build.commit)
        return run_steps(pipeline, build)

    clone_at(tip)
    build = in_a_new_clone(pipeline.plan())
    while TRIGGER in build.steps:
        clone_at(build.steps[TRIGGER]["build"]["commit"])
        build = in_a_new_clone(start_probe(pipeline, build))
    assert f"git revert -m 1 {merge}" in said(build)


@pytest.mark.parametrize(("paths", "running"), [(["./b"], {"a"}), (["./b", "./a"], {"a", "b"})])
def test_a_step_ahead_of_a_wait_is_probed_too_only_if_it_shares_a_file(passed, paths, running):
    pipeline = passed([step("b", paths), "wait", A])
    assert start_probe(pipeline, built(pipeline, {"a": "broken"})).plan.running == running


def test_a_prerequisite_that_may_fail_holds_no_probe_up(passed):
    pipeline = passed([step("image"), A | {"depends_on": [{"step": "image", "allow_failure": True}]}])
    follow(pipeline, built(pipeline, {"image": "broken", "a": "1"}))
    culprit = commits(pipeline, {"a": "broken"})[0]
    follow(pipeline, built(pipeline))
    assert ("a", "commit", culprit, None) in culprits(pipeline)


def test_buildkite_does_not_judge_a_probes_if_again(passed):
    scheduled = 'build.source == "schedule"'
    pipeline = passed([{"group": "Long", "if": scheduled, "steps": [A | {"if": scheduled}]}])
    built(pipeline, SOURCE="schedule")
    probe = start_probe(pipeline, built(pipeline, {"a": "broken"}, SOURCE="schedule"))
    assert probe.plan.running == {"a"}
    assert "build.source" not in json.dumps(probe.uploads)


@pytest.mark.parametrize("steps", [[step("image"), A | {"depends_on": "image"}], [step("image"), "wait", A]])
def test_a_probe_runs_what_its_step_may_use_and_tries_a_neighbour_if_that_fails(passed, steps):
    pipeline = passed(steps)
    made = commits(pipeline, {"notes": "1"}, {"image": "broken"}, {"image": "mended"}, {"a": "broken"})
    probes = follow(pipeline, built(pipeline))
    assert (probes[0].commit, probes[0].outcomes) == (made[1], {"image": "hard_failed"})
    assert culprits(pipeline) == [("a", "commit", made[3], None)]


@pytest.mark.parametrize(
    "steps",
    [
        [A | {"bisect": False}],
        [step("image", bisect=False), A | {"depends_on": "image"}],
        [step("ship", deploys=True), A | {"after": "ship"}],
        [{"trigger": "other", "key": "other"}, "wait", A],
    ],
)
def test_what_is_never_searched(passed, steps):
    failed = built(passed(steps), {"a": "broken"})
    assert failed.outcomes["a"] == "hard_failed"
    assert TRIGGER not in failed.steps


def test_the_checks_cannot_stop_a_probe(passed):
    pipeline, checks = passed([A, step("b", ["./absent"])]), {"BUILDKITE_PLUGIN_BK_DYNAMIC_CHECKS": "annotate"}
    assert "bk-dynamic-checks" in pipeline.plan(env=checks).annotations
    assert "bk-dynamic-checks" not in pipeline.plan(env=checks | {"BK_DYNAMIC_PROBE": "1"}).annotations


def test_a_mirror_is_probed_without_its_step(passed):
    hardware = {"presets": {"mi300": {"agents": {"queue": "mi300"}}}}
    pipeline = passed([A | {"mirror": {"rocm": {"device": "mi300"}}}], mirrors={"rocm": {}}, hardware=hardware)
    probes = follow(pipeline, built(pipeline, {"rocm-a": "broken", "a": "1"}))
    assert [probe.plan.running for probe in probes] == [{"rocm-a"}] * 2


def test_a_known_flake_is_not_searched(passed):
    pipeline = passed()
    run_steps(pipeline, pipeline.plan(env={"BK_DYNAMIC_REUSE": "off"}), lambda *_: "hard_failed")
    built(pipeline)
    assert TRIGGER not in built(pipeline, {"a": "broken"}).steps


def test_commits_without_the_step_or_without_bisection_are_not_probed(passed):
    pipeline = passed([A, B])
    config = (pipeline.repo.path / CONFIG).read_bytes()
    unfit = commits(pipeline, {STEPS: [B]}, {"notes": "1"})
    unfit += commits(pipeline, {STEPS: [A, B], CONFIG: config.replace(b"true", b"false")})
    culprit = commits(pipeline, {CONFIG: config}, {"notes": "2"}, {"a": "broken"})[-1]
    assert not {probe.commit for probe in follow(pipeline, built(pipeline))}.intersection(unfit)
    assert culprits(pipeline) == [("a", "commit", culprit, None)]


def test_a_probe_runs_in_the_lane_and_by_the_rule_of_the_failed_build(passed):
    when = [{"if": 'build.source == "ui"'}, {"if": 'build.source == "schedule"', "run": "all", "env": {"LONG": "1"}}]
    pipeline = passed(
        lanes={"long": {"files": STEPS, "when": when}, "merge": {"files": STEPS, "when": 'build.source != "schedule"'}}
    )
    probes = follow(pipeline, built(pipeline, {"a": "broken"}, SOURCE="schedule"))
    assert [probe.steps["a"]["env"]["LONG"] for probe in probes] == ["1", "1"]
    assert culprits(pipeline)[0][3] is None  # No pull request has the step.


def test_a_miss_by_paths_selects_the_step_and_lint_proposes_the_path(passed):
    pipeline = passed(lanes=dict.fromkeys(("ready", "merge", "nightly"), STEPS))
    culprit = commits(pipeline, {"shared": "broken"}, {"notes": "1"})[0]
    follow(pipeline, built(pipeline, env=NIGHTLY))
    assert culprits(pipeline) == [("a", "commit", culprit, "paths")]
    assert built(pipeline, {"shared": "mended"}).plan.running == {"a"}
    assert built(pipeline, {"shared": "other"}, "topic").plan.why("a") == "missed-before"
    assert built(pipeline, {"notes": "2"}).plan.why("a") == "reused"
    assert built(pipeline, {"shared": "yet another"}).plan.running == {"a"}
    found = pipeline.repo.run("lint", f"--store={pipeline.store}", "--pipeline=acme/ci").out
    assert "by changing shared" in found


def test_files_that_an_earlier_miss_has_taught_are_not_missed_again(passed):
    pipeline = passed(lanes=dict.fromkeys(("ready", "merge", "nightly"), STEPS))
    follow(pipeline, built(pipeline, {"shared": "broken"}, env=NIGHTLY))
    built(pipeline, {"shared": "mended"}, env=NIGHTLY)
    follow(pipeline, built(pipeline, {"shared": "broken again"}, env=NIGHTLY))
    assert [each[3] for each in culprits(pipeline)] == [None, "paths"]


def test_a_miss_by_the_reuse_of_a_step(passed):
    pipeline = passed(lanes=dict.fromkeys(("ready", "merge", "nightly"), STEPS))
    built(pipeline, {"a": "1"})
    follow(pipeline, built(pipeline, {"a": "sound", "shared": "broken"}, env=NIGHTLY))
    assert culprits(pipeline)[0][3] == "reuse"


def test_a_miss_by_the_reuse_of_tests_selects_the_whole_step(pipeline, job_python):
    builds = Builds(pipeline, job_python)
    builds.start(config={"bisect": True})
    failed = builds.build(OTHER, FLAKE="1")  # It fails test_area, which does not touch that file.
    follow(pipeline, failed, lambda repo, key, commit: "hard_failed" if commit == failed.commit else "passed")
    assert culprits(pipeline) == [("t", "commit", failed.commit, "reuse")]
    builds.build({"pkg/other.py": "def other(): return 3\n"})
    assert builds.build({"pkg/other.py": "def other(): return 4\n"}, "topic").ran == BOTH


def test_a_miss_by_the_budget_raises_the_steps_rank(passed):
    steps = [step(key, ["lib/"], timeout_in_minutes=10) for key in ("cache", "other")]
    pipeline = passed(steps, defer={"budget": 10})
    assert pipeline.plan({"lib/cache.py": "0"}, "before").plan.running == {"cache"}
    pipeline.checkout("main")
    culprit = pipeline.repo.commit({"lib/cache.py": "1"})

    def judge(repo, key, commit):
        return "hard_failed" if (key, commit) == ("other", culprit) else by_content(repo, key, commit)

    follow(pipeline, run_steps(pipeline, pipeline.plan(), judge), judge)
    assert culprits(pipeline) == [("other", "commit", culprit, "budget")]
    built(pipeline, {"lib/cache.py": "2"})
    assert pipeline.plan({"lib/cache.py": "3"}, "after").plan.running == {"other"}


def test_lint_warns_of_what_pipeline_yml_would_repeat(repo):
    guarded = {"command": "b", "if": 'build.env("BK_DYNAMIC_PROBE") != "1"'}
    steps = [{"command": "bk-dynamic upload"}, "wait", {"command": "publish"}, guarded]
    repo.project([step("a")], store="/mnt/ci", bisect=True)
    repo.commit({".buildkite/pipeline.yml": {"notify": [{"slack": "#ci"}], "steps": steps}})
    assert [each["rule"] for each in json.loads(repo.run("lint", "--format=json").out)["findings"]] == [
        "runs-in-probes"
    ] * 2
