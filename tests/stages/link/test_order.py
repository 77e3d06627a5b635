"""Order and approvals when only some steps run, and the size of the upload that says so."""

import json
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.repo import leaves, step


def test_order_holds_through_a_step_that_does_not_run(repo):
    release = {"group": "Release", "steps": [step("smoke", ["smoke/"], depends_on="build"), "wait", step("publish")]}
    steps = [step("build"), release, step("tell", after="smoke"), step("sign", depends_on="never")]
    plan = repo.project([*steps, step("never", depends_on="build", skip=True)]).plan(["x"])
    assert plan.edges("publish") == plan.edges("tell") == {"build": False}
    assert plan.edges("sign") == {"never": False, "build": False}


def test_order_holds_through_another_lane_and_to_the_keys_of_pipeline_yml(repo):
    lanes = {"ready": "ready.yml", "merge": "merge.yml"}
    files = {
        "ready.yml": [step("build"), step("smoke", ["smoke/"], depends_on=["build", "setup"])],
        "merge.yml": [step("publish", after="smoke")],
        ".buildkite/pipeline.yml": {"steps": [step("setup")]},
    }
    plan = repo.project([], lanes=lanes).write(files).plan(["x"], "--label=merge-test")
    assert plan.edges("publish") == {"build": False, "setup": False}


@pytest.mark.parametrize(
    ("between", "wait", "may_fail"),
    [
        ({}, {}, False),
        ({"allow_dependency_failure": True}, {}, True),
        ({"depends_on": [{"step": "build", "allow_failure": True}]}, {}, True),
        ({}, {"continue_on_failure": True}, True),
    ],
)
def test_a_failure_that_the_absent_step_would_have_stopped_or_forgiven_still_is(repo, between, wait, may_fail):
    inner = [step("smoke", ["smoke/"], **{"depends_on": "build"} | between), {"wait": None, **wait}, step("last")]
    plan = repo.project([step("build"), {"group": "G", "steps": inner}]).plan(["x"])
    assert plan.edges("last") == {"build": may_fail}


@pytest.mark.parametrize("strict_first", [True, False])
def test_a_strict_edge_beats_a_lenient_one(repo, strict_first):
    needs = ["a", {"step": "a", "allow_failure": True}][:: 1 if strict_first else -1]
    lenient = [{"step": "a", "allow_failure": True}]
    steps = [step("a"), step("twice", depends_on=needs), step("both", depends_on=lenient, after="a")]
    plan = repo.project(steps).plan(["x"])
    assert plan.edges("twice") == plan.edges("both") == {"a": False}


def test_an_approval_holds_through_a_step_that_is_only_followed(repo):
    steps = [{"block": "Go?", "key": "ok"}, step("stage", ["stage/"]), step("ship", depends_on=[], after="stage")]
    assert repo.project(steps).plan(["x"]).edges("ship") == {"ok": False}


def many(prefix, number, **fields):
    return [step(f"{prefix}{n}", **fields) for n in range(number)]


@pytest.mark.parametrize(
    "steps",
    [
        [*many("a", 300), "wait", *many("b", 300)],
        [*many("a", 300), "wait", *many("b", 300, allow_dependency_failure=True)],
        [*many("a", 300), {"block": "Go?"}, *many("b", 300)],
        [*many("a", 300), "wait", *({"group": f"{n}", "allow_dependency_failure": True, "steps": many(f"b{n}-", 2)} for n in range(150))],
        [each for one in many("a", 600) for each in (one, "wait")],
        [each for one in many("a", 600) for each in (one, {"wait": None, "continue_on_failure": True})],
    ],
    ids=["one wait", "forgiving steps", "block", "forgiving groups", "many waits", "many lenient waits"],
)  # fmt: skip
def test_the_upload_grows_with_the_steps_and_keeps_the_order(repo, steps):
    plan = repo.project(steps).plan(["x"])
    assert len(json.dumps(plan.uploads)) < 1000 * len(plan.uploaded)
    last = list(plan.uploaded)[-1]
    edges = {key: plan.edges(key) for key in plan.uploaded}
    assert {key for key in plan.running if key[0] == "a"} - {last} <= reached(edges, last)


def test_a_join_forgives_only_for_the_steps_that_do(repo):
    plan = repo.project([*many("a", 40), "wait", *many("b", 40), *many("c", 40, allow_dependency_failure=True)]).plan(
        ["x"]
    )
    (strict,), (lenient,) = plan.edges("b0"), plan.edges("c0")
    assert set(plan.edges(strict).values()) == {False}
    assert set(plan.edges(lenient).values()) == {True}


def test_a_group_that_does_not_fit_starts_the_next_upload(repo):
    def group(name, *steps):
        return {"group": name, "steps": list(steps)}

    steps = [*many("a", 4), group("G", *many("g", 3)), group("Large", *many("l", 7))]
    steps += [group("X", step("x1"), step("x2", depends_on="y1")), group("Y", step("y1", depends_on="x1"), step("y2"))]
    uploads = repo.project(steps, limits={"jobs_per_upload": 6}).plan(["x"]).uploads
    assert [" ".join(each["key"] for each in leaves(upload)) for upload in uploads] == [
        "a0 a1 a2 a3",
        "g0 g1 g2 l0",
        "l1 l2 l3 l4 l5",
        "l6",
        "x1 x2 y1 y2",
    ]


@st.composite
def pipelines(draw):
    """Each step watches the folder of its own name."""
    keys = []

    def earlier():
        return draw(st.lists(st.sampled_from(keys), max_size=2, unique=True)) if keys else []

    def item(kind):
        fields = draw(st.sampled_from([{}, {}, {"depends_on": earlier()}, {"after": earlier()}]))
        inner = items(["step", "step", "wait", "block"]) if kind == "group" else None
        keys.append(key := f"k{len(keys)}")
        if kind == "step":
            return step(
                key, [f"{key}/"], **fields, **draw(st.sampled_from([{}, {}, {}, {"if": "false"}, {"skip": True}]))
            )
        if kind == "group":
            return {"group": key, "key": key, "steps": inner, **fields}
        return {kind: "x", "key": key}

    def items(kinds):
        return [item(kind) for kind in ("step", *draw(st.lists(st.sampled_from(kinds), max_size=5)))]

    steps = items(["step", "step", "wait", "block", "group"])
    return steps, draw(st.lists(st.sampled_from(keys), unique=True, min_size=1))


def written_edges(steps, outer=()):
    """Key -> what it waits for in the file as Buildkite would run it, with nothing left out."""
    edges, earlier, barriers = {}, [], []
    for item in steps:
        is_barrier = "wait" in item or "block" in item
        own = [*outer, *item.get("depends_on", barriers), *item.get("after", ()), *(earlier if is_barrier else ())]
        inner = written_edges(item.get("steps", ()), own)
        edges |= inner | {item["key"]: [*own, *inner]}
        earlier.append(item["key"])
        barriers = barriers + [item["key"]] * is_barrier
    return edges


def reached(edges, key):
    found, waiting = set(), [key]
    while waiting:
        new = set(edges[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


@pytest.mark.parametrize("compressed", [False, True])
@settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(pipelines())
def test_dropping_steps_keeps_every_order_and_approval_among_the_rest(repo, compressed, drawn):
    steps, changed = drawn
    with (
        mock.patch("bk_dynamic.stages.link.reach._MOST_REPEATED", 0 if compressed else 99),
        mock.patch.multiple("bk_dynamic.stages.link.edges", _MOST_EDGES=0 if compressed else 999, _FEWEST_JOINED=1),
    ):
        plan = repo.project(steps).plan([f"{key}/a.py" for key in changed])
    written = written_edges(steps)
    blocks = {item["key"] for item in leaves({"steps": steps}) if "block" in item}
    # Buildkite does not make a skipped step wait, so no order may rest on one.
    edges = {key: () if "skip" in each else plan.edges(key) for key, each in plan.uploaded.items()}
    for key in plan.running:
        ahead = reached(written, key)
        assert reached(edges, key) & plan.running == ahead & plan.running
        assert ahead & blocks <= plan.running


@pytest.mark.parametrize(
    "between",
    [
        step("m", depends_on=[]),
        step("m", allow_dependency_failure=True),
        step("m", optional=True),
        step("m", skip=True),
    ],
    ids=["bypasses the wait", "forgives", "offered", "skipped"],
)
def test_a_second_wait_leans_on_no_step_that_does_not_hold_for_the_first(repo, between):
    plan = repo.project([*many("a", 40), "wait", between, "wait", step("last")]).plan(["x"])
    assert {key for key, may_fail in plan.edges("last").items() if not may_fail} >= {f"a{n}" for n in range(40)}


def test_order_holds_through_an_absent_step_that_itself_only_follows(repo):
    steps = [step("a"), step("absent", ["never/"], after="a"), step("c", after="absent")]
    assert repo.project(steps).plan(["x"]).edges("c") == {"a": False}


@pytest.mark.parametrize(
    ("wait", "need", "may_fail"),
    [({}, {}, False), ({"continue_on_failure": True}, {}, True), ({}, {"allow_failure": True}, True)],
)
def test_order_holds_through_an_absent_step_behind_a_wait(repo, wait, need, may_fail):
    absent = step("absent", **{"if": "false"})
    steps = [step("a"), {"wait": None, **wait}, absent, step("last", depends_on=[{"step": "absent", **need}])]
    assert repo.project(steps).plan(["x"]).edges("last") == {"a": may_fail}


@pytest.mark.parametrize(("first", "second"), [(True, False), (False, True)])
def test_a_failure_in_pipeline_yml_stays_forgiven_through_an_absent_step(repo, first, second):
    absent = step("absent", depends_on=[{"step": "setup", "allow_failure": first}], **{"if": "false"})
    repo.project([absent, step("last", depends_on=[{"step": "absent", "allow_failure": second}])])
    plan = repo.write({".buildkite/pipeline.yml": {"steps": [step("setup")]}}).plan(["x"])
    assert plan.edges("last") == {"setup": True}


@pytest.mark.parametrize("name", ["build", "ready"], ids=["a step", "a lane"])
def test_order_holds_through_an_absent_step_that_follows_another_lane(repo, name):
    merge = [step("smoke", ["smoke/"], after=name), step("publish", after="smoke")]
    repo.project([], lanes={"ready": "ready.yml", "merge": "merge.yml"})
    plan = repo.write({"ready.yml": [step("build")], "merge.yml": merge}).plan(["x"], "--label=merge-test")
    assert plan.edges("publish") == {"build": False}
