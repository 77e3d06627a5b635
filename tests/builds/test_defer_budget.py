"""A pull request runs its likeliest failures up to a budget, and the default branch runs the rest."""

import os
from unittest import mock

import pytest

from bk_dynamic.shards.journal import RECORDS
from bk_dynamic.store.store import StoreError
from tests.support.builds import said
from tests.support.jobs import run_job
from tests.support.repo import STEPS, step
from tests.support.traces import received

NAMES = ("attention", "sampler", "tokenizer")
FILES = {f"pkg/{name}.py": "N = 1\n" for name in NAMES}
FILES |= {f"tests/test_{name}.py": "def test_it(): pass\n" for name in NAMES}
SAMPLER = {"pkg/sampler.py": "N = 2\n"}


def steps(**fields):
    return [
        step(name, ["pkg/"], command=f"pytest tests/test_{name}.py", timeout_in_minutes=10) | fields.get(name, {})
        for name in NAMES
    ]


@pytest.fixture
def budgeted(pipeline):
    def start(steps=steps(), defer=None, **config):  # noqa: B008
        pipeline.repo.write(FILES)
        return pipeline.project(steps, defer=defer or {"budget": 10}, **config)

    return start


def test_a_deferred_step_is_offered_and_main_runs_it_after_the_merge(budgeted):
    pipeline = budgeted(default_branch_base="parent")
    pipeline.build()
    request = pipeline.build(SAMPLER, "topic")
    assert request.plan.running == {"sampler"}
    assert request.plan.why("attention") == "deferred"
    assert "bk-dynamic-offer-attention" in request.steps
    assert "main runs it after the merge" in request.annotations["bk-dynamic"]["body"]
    pipeline.checkout("main")
    pipeline.repo.commit(SAMPLER)  # Its own build is skipped.
    later = pipeline.build({"notes.txt": "1"})
    assert later.plan.running == set(NAMES)
    assert later.plan.why("attention") == "owed"


def test_a_later_push_does_not_spend_the_budget_again(budgeted):
    pipeline = budgeted()
    pipeline.build(SAMPLER, "topic")
    later = pipeline.build({"notes.txt": "1"})
    assert [later.plan.why(name) for name in NAMES] == ["deferred", "reused", "deferred"]


def test_a_deferred_step_whose_button_was_pressed_is_reused(budgeted):
    pipeline = budgeted()
    pipeline.build(SAMPLER, "topic", outcomes={"attention": "passed"})
    assert pipeline.build({"notes.txt": "1"}).plan.why("attention") == "reused"


@pytest.mark.parametrize("close", [True, False], ids=["noted", "never closed"])
def test_a_step_that_failed_runs_until_it_passes(budgeted, close):
    pipeline = budgeted()
    pipeline.build(SAMPLER, "topic", close=close, outcomes={"tokenizer": "hard_failed"}, PULL_REQUEST_LABELS="no-defer")
    again = pipeline.build({"pkg/sampler.py": "N = 3\n"})
    assert again.plan.running == {"tokenizer"}
    assert "failed in build 1 and has not passed since" in again.plan.step("tokenizer")["reason"]["text"]
    assert pipeline.build({"pkg/sampler.py": "N = 4\n"}).plan.running == {"sampler"}


def test_a_failure_behind_a_button_counts_too(budgeted):
    pipeline = budgeted()
    pipeline.build(SAMPLER, "topic", outcomes={"tokenizer": "hard_failed"})
    assert pipeline.build({"pkg/sampler.py": "N = 3\n"}).plan.running == {"tokenizer"}


def test_a_step_that_may_have_timed_out_runs_again_and_takes_no_others_place(budgeted):
    pipeline = budgeted()
    pipeline.build({"pkg/tokenizer.py": "N = 2\n"}, "topic", outcomes={"tokenizer": "errored"})
    assert pipeline.build(SAMPLER | {"pkg/tokenizer.py": "N = 1\n"}).plan.running == {"sampler", "tokenizer"}


def test_a_step_of_which_buildkite_says_nothing_is_not_deferred(budgeted):
    pipeline = budgeted()
    pipeline.build({"pkg/tokenizer.py": "N = 2\n"}, "topic", close=False)
    pipeline.refuses_other_builds = True
    assert "tokenizer" in pipeline.build(SAMPLER | {"pkg/tokenizer.py": "N = 1\n"}).plan.running


def test_a_step_that_fails_on_main_ranks_higher(budgeted):
    pipeline = budgeted()
    for number in range(3):
        pipeline.build({"pkg/other.py": f"N = {number}"}, outcomes={"tokenizer": "hard_failed"})
    plan = pipeline.plan({"pkg/other.py": "N = 9"}, "topic").plan
    assert plan.running == {"tokenizer"}
    assert "it failed in 3 of its last 3 runs on the default branch" in plan.step("tokenizer")["reason"]["text"]


def test_a_step_whose_record_has_the_changed_code_ranks_first(budgeted, job_python):
    pipeline = budgeted(reuse="tests")
    uses_the_sampler = "from pkg.sampler import draw\ndef test_it(): assert draw()\n"
    files = {"pkg/sampler.py": "def draw(): return 1\n", "tests/test_tokenizer.py": uses_the_sampler}
    main = pipeline.plan(files | {"pkg/__init__.py": "", "pytest.ini": "[pytest]\npythonpath = .\n"})
    for name in NAMES:
        done = run_job(main.steps[name], pipeline.repo.path, 0, {"PATH": f"{job_python.parent}:{os.defpath}"})
        assert done.returncode == 0, done.stdout
        logs = (pipeline.repo.path / RECORDS).iterdir()
        main.artifacts += [{"path": f"{RECORDS}/{log.name}", "data": log.read_bytes()} for log in logs]
        pipeline.repo.git("clean", "-qffxd")
    pipeline.finish(main)
    plan = pipeline.plan({"pkg/sampler.py": "def draw(): return 2\n"}, "topic").plan
    assert plan.running == {"tokenizer"}
    assert "its tests use pkg/sampler.py, going by their record" in plan.step("tokenizer")["reason"]["text"]


def test_an_edited_definition_runs_even_where_run_all_hides_it(budgeted):
    pipeline = budgeted(run_all=["pkg/sampler.py"])
    edited = {STEPS: {"steps": steps(tokenizer={"env": {"FAST": "1"}})}}
    assert pipeline.build(SAMPLER | edited, "topic").plan.running == {"tokenizer"}


@pytest.mark.parametrize("store", ["/dev/null/gone", ""], ids=["broken", "none"])
def test_nothing_is_deferred_without_a_store(budgeted, store):
    build = budgeted(store=store or None).plan(SAMPLER, "topic")
    assert build.plan.running == set(NAMES)
    assert store or "`defer` needs a store" in said(build)


def test_the_variable_counts_as_a_store(budgeted, tmp_path):
    build = budgeted(store=None).plan(SAMPLER, "topic", env={"BK_DYNAMIC_STORE": str(tmp_path / "other")})
    assert build.plan.running == {"sampler"}
    assert "needs a store" not in said(build)


def test_a_step_that_only_this_builds_variable_starts_is_not_deferred(budgeted):
    pipeline = budgeted(steps(tokenizer={"if": 'build.env("SLOW") == "1"'}))
    assert pipeline.plan(SAMPLER, "topic", env={"SLOW": "1"}).plan.running == {"tokenizer"}


def test_a_shadow_runs_everything_and_names_the_failures_that_would_be_late(budgeted):
    pipeline = budgeted(defer={"budget": 10, "shadow": True})
    build = pipeline.build(SAMPLER, "topic", outcomes={"tokenizer": "hard_failed", "sampler": "hard_failed"})
    assert build.plan.running == set(NAMES)
    report = build.annotations["bk-dynamic-defer-shadow"]
    assert report["style"] == "warning"
    assert "2 steps would have been deferred" in report["body"]
    assert "about 20 minutes" in report["body"]
    assert "device" not in report["body"]
    assert "tokenizer failed" in report["body"]
    assert "sampler" not in report["body"]


def test_nothing_is_deferred_when_the_store_cannot_be_written(budgeted):
    pipeline = budgeted()
    with mock.patch("bk_dynamic.jobs.build_notes.save_ledger", side_effect=StoreError("access denied")):
        assert pipeline.plan(SAMPLER, "topic").plan.running == set(NAMES)


def test_the_spans_say_what_was_deferred(budgeted, server):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
    budgeted().plan(SAMPLER, "topic", env=env)
    spans = {span.name: span.attributes for span in received(server.traces)}
    assert spans["bk-dynamic plan"]["bk_dynamic.defer.device_minutes"] == 20
    assert spans["step attention"]["bk_dynamic.step.deferred.by"] == "budget"
    assert "after the merge" in spans["step attention"]["bk_dynamic.step.deferred.text"]
