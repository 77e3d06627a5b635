"""Jobs of a second kind, and entries that run only new points."""

from functools import partial

import pytest

from tests.support.sweeps import SWEEP, commit_change, key, points

WIDE = {"flags": "wide", "labels": "wide"}
EVAL = {
    "step": {"commands": ["check {{conc}}"], "env": {"KIND": "{{variant}}"}},
    "at_least": {"least-size": "worker.size"},
    "pick": [
        {"if": WIDE, "take": "all"},
        {"match": {"multi": True}, "min": 16, "take": "highest"},
        {"match": {"kind": "long"}, "per": "gpu", "take": "highest", "ties": "first"},
        {"match": {"kind": "short"}, "per": "gpu", "min": 16, "take": ["highest", "median"]},
    ],
}
CHANGELOG = SWEEP["changelog"] | {
    "skip_if": {"flags": ["evals", "wide"], "labels": "evals"},
    "new_points_if": "grow",
    "curves": [{"per": ["model", "kind"], "same": "image"}],
}
WHEN = [
    {"if": 'build.pull_request.labels includes "low"', "points": "lowest", "canary": True},
    {"if": '!(build.pull_request.labels includes "low")'},
]


@pytest.fixture
def change(repo):
    return partial(commit_change, repo, sweep={"changelog": CHANGELOG, "variants": {"eval": EVAL}}, when=WHEN)


def evals(repo, *options):
    return points(repo.plan("HEAD^..", *options), "eval")


def test_a_pool_spans_an_entrys_keys_and_gives_every_job_at_its_picks(change):
    base = {"a": key([8, 16, 32], {"tp": 2, "list": [64, 64]}), "b": key([64, 128])}
    assert evals(change([{"keys": ["*"]}], base=base)) == [("a", 64), ("a", 64), ("b", 64), ("b", 128)]
    apart = change([{"keys": ["a"]}, {"keys": ["*"]}], base=base)
    assert evals(apart) == [("a", 32), ("a", 64), ("a", 64), ("b", 128)]


def test_the_first_job_in_the_entrys_order_wins_a_tie(change):
    base = {"a": key([2, 1], kind="long"), "b": key([2], kind="long")}
    assert evals(change([{"keys": ["b", "a"]}], base=base)) == [("b", 2)]


def test_keys_of_which_earlier_entries_took_different_parts_are_pooled_apart(change):
    base = {"a": key([1], kind="long"), "b": key([2], kind="long"), "c": key([1])}
    repo = change([{"keys": ["a"], "kind": "short"}, {"keys": ["a", "b"]}], base=base)
    assert evals(repo) == [("a", 1), ("b", 2)]


def test_jobs_that_hold_lists_are_joined(change):
    base = {"a": key([32, 4], [8, 64, 4], {"tp": 2, "list": [8]}, multi=True)}
    repo = change([{"keys": ["a"]}], base=base)
    assert evals(repo) == [("a", [64])]
    assert evals(repo, "--label=wide") == [("a", [4, 8, 32, 64]), ("a", [8])]


@pytest.mark.parametrize(
    ("entries", "options", "measured", "evaluated"),
    [
        ([{}], [], [4, 16], [16]),
        ([{"evals": True}], [], [], [16]),
        ([{"evals": "no"}], [], [4, 16], [16]),
        ([{"wide": True}], [], [], [4, 16]),
        ([{}, {"wide": True}], [], [4, 16], [4, 16]),
        ([{}], ["--label=evals"], [], [16]),
        ([{}], ["--label=wide"], [4, 16], [4, 16]),
        ([{}], ["--label=wide", "--label=evals"], [], [4, 16]),
        ([{}], ["--label=low"], [4], [16]),
        ([{}], ["--event=push", "--env=BUILDKITE_PULL_REQUEST_LABELS=evals,wide"], [4, 16], [16]),
    ],
)
def test_flags_and_labels(change, entries, options, measured, evaluated):
    repo = change([{"keys": ["a"], **entry} for entry in entries], base={"a": key([4, 16])})
    plan = repo.plan("HEAD^..", *options)
    assert [[value for _, value in points(plan, kind)] for kind in (None, "eval")] == [measured, evaluated]


def test_a_variant_has_its_own_step_and_is_never_the_canary(change):
    repo = change([{"keys": ["a"], "wide": True}, {"keys": ["b"]}], base={"a": key([1]), "b": key([2])})
    canary, variant = repo.plan("HEAD^..", "--label=low").uploaded.values()
    assert (canary["command"], "depends_on" in canary) == ("bench 2 0", False)
    assert {name: variant[name] for name in ("label", "commands", "env", "agents", "depends_on")} == {
        "label": "a conc=1 (eval)",
        "commands": ["check 1"],
        "env": {"KIND": "eval"},
        "agents": {"queue": "l4-1"},
        "depends_on": [canary["key"]],
    }


def test_an_entrys_floor_drops_picks_and_picks_no_others(change):
    rows = [{"list": [9], "worker": {"size": 2}}, {"list": [3], "worker": {"size": 4}}]
    base = {"a": key(*rows, kind="long"), "b": key([16])}
    assert evals(change([{"keys": ["*"], "least-size": 4}], base=base)) == [("b", 16)]
    assert evals(change([{"keys": ["a"], "least-size": 2}], base=base)) == [("a", 9)]
    assert "positive number" in change([{"keys": ["*"], "least-size": "x"}]).run("simulate", "--diff=HEAD^..").err


@pytest.mark.parametrize(
    ("variant", "said"),
    [
        ({"pick": [{"take": "higest"}]}, 'did you mean "highest"'),
        ({"pick": [{"if": {"lables": "x"}}]}, 'did you mean "labels"'),
        ({"pick": [{"min": "many"}]}, "must be a number"),
        ({}, "is missing"),
        ({"pick": [{"if": WIDE}], "step": {"command": "{{absent}}"}}, "has no value"),
    ],
)
def test_a_wrong_variant_is_named(change, variant, said):
    assert said in str(change([], sweep={"variants": {"eval": variant}}).lint())


GROW = {"keys": ["*"], "grow": True}


def test_only_new_points_run_however_the_rows_are_rewritten(change):
    base = {"a": key({"from": 4, "to": 16}), "b": key([2, 1], multi=True, model="m"), "c": key([7])}
    head = base | {
        "a": key([16, 64, 32], {"tp": 1, "list": [4, 8, 32]}, {"tp": 2, "list": [4]}),
        "b": key([9, 1, 3], [2, 3], multi=True, model="m"),
    }
    repo = change([GROW], head, base=base)
    plan = repo.plan("HEAD^..")
    assert (points(plan), points(plan, "eval")) == ([("a", 64), ("a", 32), ("a", 4), ("b", [9, 3])], [])
    assert sorted(points(repo.plan("HEAD^..", "--label=low"))) == [("a", 4), ("a", 32), ("b", [3])]


BASE = {"a": key([1], image="x"), "b": key([1], kind="long", image="x")}
GROWN = BASE | {"a": key([1, 2], image="x")}
BOTH = {"gpu": "l4", "kinds": {"short": [{"rows": [{"list": [1]}]}], "long": [{"rows": [{"list": [1]}]}]}}
BOTH_GROWN = {"gpu": "l4", "kinds": {"short": [{"rows": [{"list": [1, 2]}]}], "long": [{"rows": [{"list": [1, 2]}]}]}}
ONLY_A = {"keys": ["a"], "grow": True}


@pytest.mark.parametrize(
    ("entries", "base", "head", "options", "said"),
    [
        ([GROW], BASE, BASE | {"a": key([2], image="x")}, [], "conc=1"),
        ([GROW], BASE, BASE | {"a": key([1, 2], image="y")}, [], "is gone or has other fields"),
        ([GROW], BASE, BASE, [], "adds no point"),
        ([GROW], BASE, GROWN | {"c": key([5], image="x")}, [], 'the base has no key "c"'),
        ([ONLY_A | {"kind": "long"}], BASE, BASE, [], "no job at the base"),
        ([ONLY_A], BASE, {"a": GROWN["a"]}, [], '"b" changed outside'),
        ([ONLY_A | {"kind": "short"}], {"a": BOTH}, {"a": BOTH_GROWN}, [], '"a" changed outside'),
        ([GROW], BASE, BASE | {"a": BOTH_GROWN | {"image": "x"}}, [], "gains or loses a kind"),
        ([ONLY_A, {"keys": ["b"]}], BASE, GROWN, [], "another new entry"),
        ([GROW | {"evals": True}], BASE, GROWN, [], "remove `evals`"),
        ([GROW | {"least-size": 1}], BASE, GROWN, [], "remove `least-size`"),
        ([GROW], BASE, GROWN, ["--label=wide"], "remove the label wide"),
        ([GROW], BASE, BASE | {"a": key([1], {"list": [2], "model": "m"}, image="x")}, [], "extends no curve"),
        ([GROW], BASE | {"b": key([1], image="y")}, GROWN | {"b": key([1], image="y")}, [], "have its image"),
    ],
)
def test_what_an_entry_of_new_points_may_not_do(change, entries, base, head, options, said):
    result = change(entries, head, base=base).run("simulate", "--diff=HEAD^..", *options)
    assert (result.status, "[new-points]" in result.err, said in result.err) == (1, True, True), result.err


def test_merged_changes_of_both_kinds_all_run(change):
    plan = change([ONLY_A, {"keys": ["b"]}], GROWN, base=BASE).plan("HEAD^..", "--event=push")
    assert (points(plan), points(plan, "eval")) == ([("b", 1), ("a", 2)], [("b", 1)])
