"""A sweep runs each job that is asked for once, and a mistake that would lose one stops it."""

from functools import partial

import pytest

from tests.support.repo import STEPS, step
from tests.support.sweeps import OLD, SWEEP, commit_change, key, points

A, B = "- keys: [a]\n", "- keys: [b]\n"
BASE = {"a": key([1]), "b": key([2])}
BOTH = {"gpu": "l4", "kinds": {"short": [{"rows": [{"list": [1]}]}], "long": [{"rows": [{"list": [2]}]}]}}


@pytest.fixture
def change(repo):
    return partial(commit_change, repo, base=BASE)


def refusal(repo):
    result = repo.run("simulate", "--diff=HEAD^..")
    assert result.status == 1
    return result.err


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ("- keys: [a\n", "[bad-yaml]"),
        ("- {keys: [a], keys: [b]}\n", "log.yml:3"),
        ("- a\n", "must be a mapping"),
        ("---\n" + A, "one YAML list"),
        ("- keys: []\n", "at least one name"),
    ],
)
def test_an_entry_that_cannot_be_read_is_refused(change, added, said):
    assert said in refusal(change([], log=OLD + added))


@pytest.mark.parametrize(
    ("listing", "said"),
    [
        (key([]), "must be a list of positive numbers"),
        (key({"from": 8, "to": 4}), "rising"),
        (key({"list": [1], "from": 2}), "not both"),
        (key({"list": [1], "to": 2}), "not both"),
        ({"kinds": {"short": {}}}, "expects a list"),
        ({"kinds": {"short": [{"row": []}]}}, "`rows` is missing"),
    ],
)
def test_a_row_that_cannot_be_read_is_refused(change, listing, said):
    assert said in refusal(change([{"keys": ["a"]}], base={"a": listing}))


@pytest.mark.parametrize(("files", "said"), [({"more.yml": {"a": key([9])}}, "used twice"), ({}, "does not exist")])
def test_a_second_catalog_file_must_exist_and_repeat_no_key(change, repo, files, said):
    repo.write(files)
    assert said in refusal(change([{"keys": ["a"]}], sweep={"catalog": ["catalog.yml", "more.yml"]}))


@pytest.mark.parametrize(
    ("old", "log", "wanted"),
    [
        pytest.param(A, A * 2, [("a", 1)], id="repeated"),
        pytest.param(A + B, B + OLD.replace("retired", "b") + A * 2, [("b", 2), ("a", 1)], id="moved-and-repeated"),
        pytest.param(A + "- keys: [b\n", A + B, [("b", 2)], id="mended"),
    ],
)
def test_which_entries_are_new(change, old, log, wanted):
    assert points(change([], old=old, log=log).plan("HEAD^..", "--event=push")) == wanted


@pytest.mark.parametrize(
    ("edit", "wanted"), [(("[a]", "[b]"), [("b", 1)]), (("short", "long"), [("a", 2)]), (("ann", "bob"), [])]
)
def test_an_edit_of_a_required_field_is_a_correction_unless_it_selects_other_jobs(change, edit, wanted):
    old, sweep = (
        "- {keys: [a], kind: short, by: ann}\n",
        {"changelog": SWEEP["changelog"] | {"required": ["keys", "kind", "by"]}},
    )
    repo = change([], base={"a": BOTH, "b": BOTH}, old=old, log=old.replace(*edit), sweep=sweep)
    assert points(repo.plan("HEAD^..", "--event=push")) == wanted


def test_one_entrys_filter_does_not_cover_the_new_points_of_anothers_key(change):
    grown = {"gpu": "l4", "kinds": {"short": [{"rows": [{"list": [1, 3]}]}], "long": [{"rows": [{"list": [2, 3]}]}]}}
    entries = [{"keys": ["a"], "kind": "short", "grow": True}, {"keys": ["b"], "grow": True}]
    sweep = {"changelog": SWEEP["changelog"] | {"new_points_if": "grow"}}
    repo = change(entries, {"a": grown, "b": grown}, base={"a": BOTH, "b": BOTH}, sweep=sweep)
    assert '"a" changed outside' in refusal(repo)


def test_a_rule_that_runs_all_needs_no_entry_and_a_range_ends_once(change):
    repo = change([], base=BASE | {"b": key({"from": 2, "to": 4})}, when=[{"if": "true", "run": "all"}])
    assert points(repo.plan("HEAD^..")) == [("a", 1), ("b", 2), ("b", 4)]


def test_lowest_keeps_what_it_is_told_to_and_each_row_that_holds_a_list(change):
    axes = {"conc": SWEEP["axes"]["conc"] | {"keep_all_when": {"kind": "long"}}}
    base = {"a": key([1, 2], [2], kind="long"), "b": key([4, 3], [6, 5], multi=True)}
    plan = change([{"keys": ["*"]}], base=base, sweep={"axes": axes}).plan("HEAD^..", "--label=low")
    assert points(plan) == [("a", 1), ("a", 2), ("a", 2), ("b", [3]), ("b", [5])]


def test_a_field_that_is_compared_as_text_keeps_its_jobs_apart(change):
    base = {"a": key([1], python="3.1"), "b": key([1], python="3.10")}
    repo = change([{"keys": ["*"]}], base=base, sweep={"compare": {"python": {"when": {"gpu": "l4"}}}})
    assert points(repo.plan("HEAD^..", "--label=low")) == [("a", 1), ("b", 1)]


def test_a_variant_that_is_handed_the_key_runs_for_each_with_the_usual_command_and_is_never_trimmed(change):
    variant = {"step": {"env": {"MODEL": "{{key}}"}}, "pick": [{"take": ["lowest", "highest"]}]}
    repo = change([{"keys": ["*"]}], base={"a": key([1, 2]), "b": key([3])}, sweep={"variants": {"eval": variant}})
    plan = repo.plan("HEAD^..", "--label=low")
    assert points(plan, "eval") == [("a", 1), ("a", 2), ("b", 3)]
    assert list(plan.uploaded.values())[-1]["command"] == "bench 3 0"


def test_a_job_behind_the_canary_still_needs_its_own_prerequisite(change, repo):
    repo.write({STEPS: [step("image", ["docker/"])]})
    sweep = {"step": SWEEP["step"] | {"depends_on": "image"}, "canary": {}}
    plan = change([{"keys": ["*"]}], sweep=sweep, lanes={"ready": STEPS}).plan("HEAD^..", "--label=careful")
    canary, other = (each["key"] for each in plan.steps if each["fields"])
    assert plan.edges(other).keys() == {"image", canary}
