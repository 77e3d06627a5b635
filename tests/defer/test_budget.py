"""The budget's rules, as `simulate` applies them without a store."""

import pytest

from tests.support.repo import CONFIG, STEPS, step

NAMES = ("attention", "sampler", "tokenizer")
SAMPLER = ["pkg/sampler.py"]


def steps(**fields):
    return [
        step(name, ["pkg/"], command=f"pytest tests/test_{name}.py", timeout_in_minutes=10) | fields.get(name, {})
        for name in NAMES
    ]


def budgeted(repo, written=None, budget=10, **config):
    repo.write({f"pkg/{name}.py": "" for name in NAMES})
    repo.write({f"tests/test_{name}.py": "def test_it(): pass\n" for name in NAMES})
    repo.project(written or steps(), store="/ci", defer={"budget": budget}, **config).commit()
    return repo


def test_the_likeliest_step_runs_and_each_reason_says_why(repo):
    plan = budgeted(repo).plan(SAMPLER)
    assert plan.running == {"sampler"}
    assert plan.step("sampler")["reason"]["text"].endswith(
        'rank 1 of 3: it shares the name "sampler" with pkg/sampler.py)'
    )
    assert plan.step("attention")["reason"]["text"].startswith(
        "it is over the budget of 10 minutes, so main runs it after the merge (rank 2 of 3"
    )


def test_a_change_within_the_budget_is_not_ranked(repo):
    plan = budgeted(repo, budget=30).plan(SAMPLER)
    assert plan.running == set(NAMES)
    assert plan.step("sampler")["reason"]["text"] == "pkg/sampler.py matches pkg/"


@pytest.mark.parametrize(
    "options",
    [
        ("--label", "no-defer"),
        ("--label", "no-reuse"),
        ("--env", "BK_DYNAMIC_DEFER=OFF"),
        ("--env", "BK_DYNAMIC_DEFER=catch-up"),
        ("--branch", "release"),
        ("--branch", "main"),
        ("--target", "release"),
        ("--event", "queue"),
        ("--event", "tag"),
        ("--only", ",".join(NAMES)),
    ],
    ids=" ".join,
)
def test_other_builds_have_no_budget(repo, options):
    assert budgeted(repo).plan(SAMPLER, *options).running == set(NAMES)


def test_a_switch_that_means_nothing_warns_and_defers_nothing(repo):
    plan = budgeted(repo).plan(SAMPLER, "--env", "BK_DYNAMIC_DEFER=catchup")
    assert plan.running == set(NAMES)
    assert "use off or catch-up" in plan.warnings[0]["message"]


def test_run_all_has_no_budget(repo):
    assert budgeted(repo, lane={"when": {"run": "all"}}).plan(SAMPLER).running == set(NAMES)


@pytest.mark.parametrize(
    "fields",
    [
        {"defer": False},
        {"reuse": False},
        {"source_file_dependencies": None},
        {"if": "build.pull_request.id != null"},
        {"if": 'build.creator.name != "A"'},
        {"branches": "!main"},
        {"command": '[ "$$BUILDKITE_PULL_REQUEST" = false ] || pytest tests/test_tokenizer.py'},
    ],
    ids=str,
)
def test_a_step_that_cannot_be_deferred_takes_its_share_of_the_budget(repo, fields):
    assert budgeted(repo, steps(tokenizer=fields)).plan(SAMPLER).running == {"tokenizer"}


def test_a_group_can_say_defer_false(repo):
    assert budgeted(repo, [{"group": "All", "defer": False, "steps": steps()}]).plan(SAMPLER).running == set(NAMES)


def test_a_step_without_devices_is_free(repo):
    presets = {"cpu": {"agents": {"queue": "cpu"}, "num_devices": 0}}
    written = steps(tokenizer={"device": "cpu"})
    assert budgeted(repo, written, hardware={"presets": presets}).plan(SAMPLER).running == {"sampler", "tokenizer"}


@pytest.mark.parametrize("fields", [{}, {"source_file_dependencies": None, "if_changed": "pkg/**"}], ids=str)
def test_steps_whose_own_files_changed_may_exceed_the_budget(repo, fields):
    changed = [*SAMPLER, "tests/test_attention.py", "tests/test_tokenizer.py"]
    assert budgeted(repo, steps(attention=fields)).plan(changed).running == {"attention", "tokenizer"}


@pytest.mark.parametrize(
    "on_main",
    [
        {"key": "other"},
        {"command": "pytest tests/test_tokenizer.py -m slow"},
        {"env": {"LEVEL": "2"}},
        {"source_file_dependencies": ["tests/"]},
        {"plugins": [{"docker#v5.0.0": {"image": "other"}}]},
        {"optional": True},
        {"soft_fail": True},
        {"skip": True},
    ],
    ids=str,
)
def test_only_what_a_push_would_run_is_deferred(repo, on_main):
    budgeted(repo, lanes={"ready": STEPS, "merge": {"steps": steps(tokenizer=on_main)}})
    assert repo.plan(SAMPLER).running == {"tokenizer"}


@pytest.mark.parametrize(
    "when", [{"run": "none"}, {"groups": ["Other"]}, 'build.creator.name == "A"', 'build.env("NIGHT") == "1"'], ids=str
)
def test_nothing_is_left_to_a_lane_that_a_push_may_not_run(repo, when):
    budgeted(repo, lanes={"ready": STEPS, "merge": {"files": STEPS, "when": when}})
    assert repo.plan(SAMPLER, "--lane", "ready").running == set(NAMES)


def test_a_step_ahead_of_a_deploy_is_not_deferred(repo):
    written = [*steps(), step("preview", ["pkg/"], deploys=True, after="tokenizer")]
    assert budgeted(repo, written).plan(SAMPLER).running == {"tokenizer", "preview"}


@pytest.mark.parametrize(("budget", "running"), [(10, {"attention"}), (15, {"image", "sampler"})])
def test_a_step_pays_for_its_prerequisites(repo, budget, running):
    written = [step("image", ["image/"], timeout_in_minutes=5), *steps(sampler={"depends_on": "image"})]
    assert budgeted(repo, written, budget).plan(SAMPLER).running == running


@pytest.mark.parametrize(("budget", "running"), [(10, {"attention"}), (20, {"attention", "sampler"})])
def test_a_step_pays_for_what_it_waits_for(repo, budget, running):
    first, *rest = steps()
    assert budgeted(repo, [first, "wait", *rest], budget).plan(SAMPLER).running == running


@pytest.mark.parametrize("fields", [{"parallelism": 2}, {"matrix": ["x", "y"]}, {"num_devices": 2}], ids=str)
def test_every_job_and_device_counts(repo, fields):
    assert budgeted(repo, steps(sampler=fields)).plan(SAMPLER).running == {"attention"}


def test_timings_count_before_timeouts(repo):
    repo.write({".test_durations": '{"tests/test_sampler.py::test_it": 60, "tests/test_tokenizer.py::test_it": 60}'})
    budgeted(repo, budget=2, sharding={"timings": ".test_durations"})
    assert repo.plan(SAMPLER).running == {"sampler", "tokenizer"}


def test_a_step_without_minutes_runs_with_a_warning(repo):
    plan = budgeted(repo, steps(tokenizer={"timeout_in_minutes": None})).plan(SAMPLER)
    assert plan.running == {"sampler", "tokenizer"}
    assert "neither counts nor defers tokenizer" in plan.warnings[0]["message"]


def test_a_second_push_spends_nothing_more(repo):
    assert budgeted(repo).plan(SAMPLER, "--then", "notes.txt").running == set()


def test_without_a_store_simulate_warns_and_lint_refuses(repo, monkeypatch):
    budgeted(repo).project(steps(), defer={"budget": 10})
    plan = repo.plan(SAMPLER)
    assert plan.running == {"sampler"}
    assert "`defer` needs a store" in plan.warnings[0]["message"]
    [error] = [finding for finding in repo.lint() if finding["severity"] == "error"]
    assert (repo.path / CONFIG).read_text().splitlines()[error["line"] - 1] == "defer:"
    monkeypatch.setenv("BK_DYNAMIC_STORE", "/ci")
    assert "store" not in [finding["rule"] for finding in repo.lint()]


def test_the_demo_shows_a_budget_with_one_command(demo):
    plan = demo.plan(["glowworm/tensor.py"], "--budget", "60")
    assert "over the budget of 60 device-minutes" in plan.step("kernels")["reason"]["text"]
    assert plan.warnings == []
