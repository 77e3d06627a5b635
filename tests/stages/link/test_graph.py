import pytest

from tests.support.repo import CONFIG, STEPS, leaves, step

OFFER = "bk-dynamic-offer-"


def test_prerequisites_are_pulled_in_even_optional_ones(repo):
    steps = [
        step("base", ["x/"], optional=True),
        step("build", ["b/"], depends_on="base"),
        step("test", ["t/"], depends_on=["build"]),
    ]
    plan = repo.project(steps).plan(["t/a"])
    assert plan.running == {"base", "build", "test"}
    assert plan.step("build")["reason"] == {"code": "needed", "text": "test needs it"}


def test_a_group_stands_for_its_steps_that_are_not_optional(repo):
    group = {"group": "G", "key": "g", "steps": [step("a", ["a/"]), step("o", optional=True)]}
    plan = repo.project([group, step("z", depends_on=[{"step": "g", "allow_failure": True}])]).plan(["x"])
    assert plan.running == {"a", "z"}
    assert plan.edges("z") == {"a": True}


def test_wait_and_after_only_order(repo):
    repo.project(
        [step("a", ["a/"]), step("b", ["b/"]), "wait", step("c", ["c/"]), step("d", after=["c"], depends_on=[])]
    )
    plan = repo.plan(["a/x", "c/x"])
    assert plan.edges("c") == {"a": False}
    assert plan.edges("d") == {"c": False}
    assert repo.plan(["x"]).edges("d") == {}


def test_continue_on_failure_holds_only_until_a_plain_wait(repo):
    lenient = {"wait": None, "continue_on_failure": True}
    plan = repo.project([step("a"), lenient, step("b"), "wait", step("c"), lenient, step("d")]).plan(["x"])
    assert [plan.edges(key) for key in "bcd"] == [
        {"a": True},
        {"a": False, "b": False},
        {"a": False, "b": False, "c": True},
    ]


def test_a_wait_is_local_to_its_group_and_its_file(repo):
    repo.write(
        {"1.yml": [{"group": "G", "steps": [step("a"), "wait", step("b")]}, step("c"), "wait"], "2.yml": [step("d")]}
    )
    plan = repo.write({CONFIG: {"lanes": {"ready": ["1.yml", "2.yml"]}}}).plan(["x"])
    assert [plan.edges(key) for key in "bcd"] == [{"a": False}, {}, {}]


def test_waits_with_keys_prerequisites_and_conditions(repo):
    steps = [step("a"), {"wait": None, "if": "false"}, step("b"), {"wait": None, "key": "w", "depends_on": "p"}]
    plan = repo.project([step("p", ["p/"]), *steps, step("c", depends_on="w")]).plan(["x"])
    assert plan.edges("b") == {}
    assert set(plan.edges("c")) == {"a", "b", "p"}


def test_an_authored_block_survives_offers_and_a_split(repo):
    steps = [step("extra", optional=True), step("test"), {"block": "Ship?", "key": "ok"}, step("deploy")]
    plan = repo.project(steps, limits={"jobs_per_upload": 2}).plan(["x"])
    assert len(plan.uploads) == 3
    assert plan.uploaded["test"]["depends_on"] == plan.uploaded[OFFER + "extra"]["depends_on"] == []
    assert set(plan.edges("ok")) == {"test"}
    assert set(plan.edges("deploy")) == {"test", "ok"}


def test_a_block_goes_when_nothing_is_behind_it_and_stays_for_an_offer(repo):
    steps = [step("test"), {"block": "Ship?", "key": "ok"}, step("deploy", ["d/"])]
    assert list(repo.project(steps).plan(["x"]).uploaded) == ["test"]
    plan = repo.project(steps, {"unselected": "block"}).plan(["x"])
    assert set(plan.edges("deploy")) == {OFFER + "deploy", "ok", "test"}
    assert OFFER + "ok" not in plan.uploaded


def test_an_input_holds_only_what_follows_a_wait(repo):
    steps = [{"input": "Version?", "key": "ask"}, step("a", ["a/"]), "wait", step("b", ["b/"])]
    repo.project(steps, {"undeclared": "skip"})
    assert repo.plan(["a/x"]).running == {"a"}
    assert repo.plan(["b/x"]).edges("b") == {"ask": False}


def test_an_offer_brings_its_prerequisites_as_offers_and_holds_nothing_else(repo):
    repo.write({"s.yml": [step("image"), step("unused")]})
    steps = [{"group": "G", "steps": [step("o", optional=True, depends_on="image")]}, "wait", step("z")]
    plan = repo.project(steps, support="s.yml").plan(["x"])
    assert plan.running == {"z"}
    assert plan.offered == {"o", "image"}
    assert plan.edges("z") == {}
    assert set(plan.edges("o")) == {OFFER + "o", "image"}
    assert next(top for top in plan.uploads[0]["steps"] if "group" in top)["depends_on"] == []


def test_a_false_if_builds_no_prerequisite_and_an_unknown_one_is_uploaded(repo):
    unknown = 'build.creator.teams includes "ops"'
    steps = [
        step("image", ["i/"]),
        {"group": "G", "if": 'build.env("X") == "1"', "steps": [step("gated", depends_on="image")]},
        step("next", depends_on="gated", **{"if": unknown}),
    ]
    plan = repo.project(steps).plan(["x"])
    assert plan.running == {"next"}
    assert plan.why("gated") == "condition"
    assert plan.edges("next") == {}
    assert plan.uploaded["next"]["if"] == unknown
    assert repo.plan(["x"], "--env=X=1").uploads[0]["steps"][1]["if"] == 'build.env("X") == "1"'


def test_skip_and_branches_are_uploaded_without_their_prerequisites(repo):
    steps = [
        step("image", ["i/"]),
        step("s", skip="broken", depends_on="image"),
        step("b", branches="main !x", depends_on="image"),
    ]
    plan = repo.project(steps).plan(["x"])
    assert plan.running == set()
    assert set(plan.uploaded) == {"s", "b"}
    assert plan.edges("b") == {}
    assert repo.plan(["x"], "--event=push").running == {"b", "image"}


def test_a_group_file_gives_a_default_depends_on(repo):
    repo.write({"s.yml": [step("image"), step("other")]})
    steps = [step("a"), step("b", depends_on=None), step("c", depends_on="other")]
    plan = repo.project(
        {"group": "G", "depends_on": ["upload"], "steps": steps}, support="s.yml", aliases={"upload": "image"}
    ).plan(["x"])
    assert [list(plan.edges(key)) for key in "abc"] == [["image"], ["image"], ["other"]]


def test_keys_of_pipeline_yml_are_present(repo):
    repo.write({".buildkite/pipeline.yml": {"steps": [{"group": "G", "steps": [step("lint")]}]}})
    assert repo.project([step("a", depends_on="lint")]).plan(["x"]).edges("a") == {"lint": False}
    assert "also in .buildkite/pipeline.yml" in repo.project([step("lint")]).refusal()


def test_graph_mistakes_come_all_at_once(repo):
    repo.project(
        [
            step("build"),
            step("a", depends_on="biuld"),
            step("x", depends_on="y"),
            step("y", after="x"),
            step("build"),
            step("no key"),
        ]
    )
    said = repo.refusal()
    for part in (
        'did you mean "build"',
        "x -> y -> x",
        f"used twice, here and at {STEPS}:2",
        'refuses the key "no key"',
    ):
        assert part in said


def test_derived_keys_are_distinct_and_valid(repo):
    steps = [{"label": label, "command": "x"} for label in ("Test", "Test", "test!", "试验", ":docker:", "y" * 300)]
    keys = list(repo.project(steps).plan(["x"]).uploaded)
    assert len(keys) == 6
    assert all(key.isascii() and key.startswith("steps-") and len(key) <= 100 for key in keys)


def test_many_jobs_are_split_in_order_with_prerequisites_first(repo):
    many = [step(f"s{n}", parallelism=4, depends_on="image") for n in range(130)]
    plan = repo.project([{"group": "G", "key": "g", "steps": many}, step("image")]).plan(["x"])
    sizes = [sum(s.get("parallelism", 1) for s in leaves(upload)) + 1 for upload in plan.uploads]
    assert sizes == [498, 25]
    assert list(plan.uploaded) == ["image", *(f"s{n}" for n in range(130))]
    assert [top["key"] for upload in plan.uploads for top in upload["steps"]] == ["image", "g", "g-2"]


def test_limits_refuse(repo):
    assert (
        "4,500 jobs, and a build's limit is 4,000"
        in repo.project([step(f"s{n}", parallelism=450) for n in range(10)]).refusal()
    )
    matrix = {"setup": {"a": [1, 2], "b": [1, 2]}, "adjustments": [{"with": {"a": 3, "b": 1}}]}
    assert "makes 5 jobs" in repo.project([step("m", matrix=matrix)], limits={"jobs_per_upload": 4}).refusal()


def test_a_long_chain_needs_no_recursion(repo):
    chain = [step(f"s{n}", ["z/"] if n else None, depends_on=f"s{n + 1}") for n in range(1500)] + [
        step("s1500", ["z/"])
    ]
    assert len(repo.project(chain).plan(["x"]).running) == 1501


@pytest.mark.parametrize(
    "between",
    [
        step("between", **{"if": "false"}),
        step("between", skip=True),
        step("between", depends_on="ok", **{"if": "false"}),
        {"group": "G", "key": "between", "steps": [step("rare", optional=True)]},
    ],
)
def test_an_approval_holds_through_a_step_that_does_not_run(repo, between):
    plan = repo.project(
        [step("test"), {"block": "Ship?", "key": "ok"}, between, step("deploy", depends_on="between")]
    ).plan(["x"])
    assert "ok" in plan.edges("deploy")
    assert plan.edges("ok") == {"test": False}


@pytest.mark.parametrize(
    "fields", [{"skip": "${NOT_TODAY}"}, {"branches": "$WHERE"}, {"depends_on": [], "after": "ok"}]
)
def test_a_step_that_may_run_keeps_its_approval(repo, fields):
    assert "ok" in repo.project([{"block": "Ship?", "key": "ok"}, step("deploy", **fields)]).plan(["x"]).edges("deploy")


def test_a_mirror_has_its_parents_approvals_and_holds_what_waits_for_its_group(repo):
    group = {"group": "G", "key": "g", "depends_on": "build", "steps": [step("t", mirror={"m": None})]}
    steps = [{"block": "Go?", "key": "ok"}, step("build"), group, step("deploy", depends_on="g")]
    plan = repo.project(steps, mirrors={"m": {"agents": {"queue": "m"}}}).plan(["x"])
    assert set(plan.edges("m-t")) == {"ok"}
    assert set(plan.edges("deploy")) == {"t", "m-t"}


@pytest.mark.parametrize(
    ("steps", "edges"),
    [
        ([{"group": "G", "after": "a", "steps": [step("t")]}], {"a": False}),
        ([{"group": "G", "depends_on": "a", "allow_dependency_failure": True, "steps": [step("t")]}], {"a": True}),
        (["wait", {"group": "G", "allow_dependency_failure": True, "steps": [step("t")]}], {"a": True}),
        (["wait", {"group": "G", "steps": [step("b", depends_on=[]), "wait", step("t")]}], {"a": False, "b": False}),
        ([{"wait": None, "allow_dependency_failure": True}, step("t")], {"a": True}),
        ([{"wait": None, "skip": True}, step("t")], {}),
        ([{"wait": None, "depends_on": "x"}, "wait", step("t")], {"a": False, "x": False}),
        ([{"wait": None, "depends_on": "x", "continue_on_failure": True}, step("t")], {"a": True, "x": True}),
    ],
)
def test_what_a_group_or_a_wait_hands_down(repo, steps, edges):
    """A step that wrongly waits for a failure never runs, and one that wrongly does not wait runs without its input."""
    plan = repo.project([step("a"), *steps, step("x", ["never/"], depends_on=[])]).plan(["f"])
    assert plan.edges("t") == edges
    assert ("x" in plan.running) == ("x" in edges)


def test_a_running_step_starts_a_prerequisite_that_an_offer_also_needs(repo):
    steps = [step("base", ["x/"]), step("t", depends_on="base"), step("offered", optional=True, depends_on="base")]
    assert repo.project(steps).plan(["f"]).running == {"base", "t"}
    assert repo.project([steps[0], steps[2], steps[1]]).plan(["f"]).running == {"base", "t"}


def test_a_skipped_step_does_not_put_what_needs_it_behind_an_offer(repo):
    steps = [step("slow", optional=True), step("off", skip=True, depends_on="slow"), step("t", depends_on="off")]
    plan = repo.project(steps).plan(["x"])
    assert plan.offered == {"slow"}
    assert plan.edges("off") == {}
    assert plan.edges("t") == {"off": False}


def test_a_step_whose_prerequisite_has_no_hardware_is_refused(repo):
    presets = {"l4_1": {"agents": {"queue": "l4"}}, "b200_1": {"agents": {"queue": "b200"}}}
    infer = {"chips": {"L4": "l4", "B200": "b200"}, "variable": "CHIP"}
    steps = [step("build", ["b/"], device="l4_1"), step("t", depends_on="build")]
    repo.project(steps, hardware={"presets": presets, "infer": infer})
    assert repo.plan(["x"]).running == {"build", "t"}
    assert "which has no hardware in this build" in repo.refusal("--env=CHIP=b200")
