"""What a change may do to a changelog and a catalog, before and after it is merged."""

from functools import partial

import pytest

from tests.support.repo import STEPS, step
from tests.support.sweeps import CATALOG, OLD, SWEEP, commit_change, key, points

ENTRY = "- {keys: [a-2], description: faster, pr-link: one}\n"
A2 = [("a-2", [8, 3]), ("a-2", 1)]


@pytest.fixture
def change(repo):
    repo.write({STEPS: [step("unit")]})
    return partial(commit_change, repo, lanes={"ready": STEPS, "merge": STEPS})


@pytest.mark.parametrize(
    ("old", "log", "wanted"),
    [
        pytest.param(OLD + ENTRY, OLD, [], id="reverted"),
        pytest.param(ENTRY + OLD, ENTRY.replace("one", "two") + OLD, [], id="link-corrected"),
        pytest.param(OLD + ENTRY, OLD.replace("old", "older") + ENTRY, [], id="retired-key-corrected"),
        pytest.param(OLD + ENTRY, OLD.replace("retired", "gone") + ENTRY, [], id="retired-key-rewritten"),
        pytest.param(ENTRY * 2, ENTRY.replace("one", "two") + ENTRY, [], id="one-twin-corrected"),
        pytest.param(ENTRY + OLD, OLD + ENTRY, [], id="moved"),
        pytest.param(ENTRY, ENTRY.replace("one", "two") + ENTRY.replace("faster", "x"), A2, id="corrected-and-added"),
        pytest.param(OLD, ENTRY + OLD, A2, id="inserted"),
        pytest.param(OLD + ENTRY, OLD + "- {keys: [a-2], description: again, pr-link: two}\n", A2, id="replaced"),
        pytest.param(ENTRY + OLD, OLD + ENTRY.replace("one", "two"), A2, id="reverted-and-added"),
        pytest.param(ENTRY.replace("a-2", "a-1"), ENTRY, A2, id="keys-corrected"),
        pytest.param(OLD, OLD + ENTRY.strip(), A2, id="no-newline"),
    ],
)
def test_an_edit_stops_a_pull_request_but_not_the_default_branch(change, old, log, wanted):
    repo = change([], old=old, log=log)
    for options in ([], ["--label=no-sweep"], ["--event=queue"]):
        result = repo.run("simulate", "--diff=HEAD^..", *options)
        assert (result.status, "[changelog-edited]" in result.err) == (1, True)
    plan = repo.plan("HEAD^..", "--event=push")
    assert ("unit" in plan.running, points(plan)) == (True, wanted)
    assert "changelog-edited" in str(plan["warnings"])


def test_a_reverted_catalog_does_not_stop_the_default_branch(change):
    repo = change([{"keys": ["a-2"]}], CATALOG | {"a-2": key([5])})
    repo.git("revert", "--no-edit", "HEAD")
    plan = repo.plan("HEAD^..", "--event=push")
    assert (plan.running, "uncovered-key" in str(plan["warnings"])) == ({"unit"}, True)


def test_a_mended_changelog_runs_the_entry_that_was_broken(change):
    repo = change([], old=OLD + "- keys: [a-2\n", log=OLD + "- keys: [a-2]\n")
    assert points(repo.plan("HEAD^..", "--event=push")) == A2


def test_a_new_entry_with_a_mistake_is_an_error_on_the_default_branch_too(change):
    assert "unknown-key" in change([{"keys": ["b"]}]).run("simulate", "--diff=HEAD^..", "--event=push").err


def test_the_hook_gates_a_pull_request_that_triggers_no_lane(repo, buildkite):
    commit_change(repo, [], when='build.branch == "main"').branch().commit({"log.yml": ENTRY})
    result = repo.spawn("upload", env=buildkite.job(buildkite.new_build("HEAD", branch="change"), PULL_REQUEST=1))
    assert (result.status, "changelog-edited" in result.err + result.out) == (1, True)


def test_a_pull_request_without_a_sweep_may_still_lack_its_entry(change):
    plan = change([], CATALOG | {"a-2": key([5])}).plan("HEAD^..", "--label=no-sweep")
    assert (plan.running, "uncovered-key" in str(plan["warnings"])) == ({"unit"}, True)
    assert change([{"keys": ["a-2"]}]).plan(["log.yml"], "--label=no-sweep").running == {"unit"}


def test_a_changelog_that_git_checks_out_with_crlf(change, repo):
    repo.write({".gitattributes": "*.yml text eol=crlf\n"})
    change([{"keys": ["a-2"]}])
    (repo.path / "log.yml").unlink()
    repo.git("checkout", "log.yml")
    assert b"\r\n" in (repo.path / "log.yml").read_bytes()
    assert (points(repo.plan("HEAD^..")), repo.lint("--diff=HEAD^..")) == (A2, [])


@pytest.mark.parametrize(
    ("old", "log"),
    [("[]\n", ENTRY), ("# Log\n[]", "# Log\n" + ENTRY), ("---\n[ ]  # none\n", "---\n[ ]  # none\n" + ENTRY)],
)
def test_a_changelog_that_starts_empty(change, old, log):
    assert points(change([], old=old, log=log).plan("HEAD^..")) == A2


def two_kinds(short, long, **fields):
    return {"a": {"gpu": "l4", **fields, "kinds": {"short": [{"rows": short}], "long": [{"rows": long}]}}}


ONE, TWO = {"list": [1]}, {"list": [1, 2]}


@pytest.mark.parametrize(
    ("base", "catalog", "severities"),
    [
        (two_kinds([ONE], [ONE]), two_kinds([TWO], [ONE]), []),
        (two_kinds([ONE], [ONE]), two_kinds([ONE], [TWO]), ["error"]),
        (two_kinds([ONE], [ONE]), two_kinds([ONE], [ONE], image="new"), ["error"]),
        (two_kinds([ONE], [ONE], image=3.1), two_kinds([ONE], [ONE], image="3.10"), ["error"]),
        (two_kinds([ONE], [TWO]), two_kinds([TWO], [{"from": 1, "to": 2, "tp": 1}]), []),
        ({}, two_kinds([ONE], [ONE]), ["warning"]),
    ],
)
def test_a_changed_row_must_be_among_those_that_the_entry_selects(change, base, catalog, severities):
    found = change([{"keys": ["a"], "kind": ["short"]}], catalog, base=base).lint("--diff=HEAD^..")
    assert [(each["rule"], each["severity"]) for each in found] == [("uncovered-key", each) for each in severities]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"keys": ["a-2"]}, "has no `description`"),
        ({"keys": ["a-2"], "description": []}, "has no `description`"),
        ({"keys": ["a-2"], "description": "x", "evals": "maybe"}, "must be true or false"),
    ],
)
def test_an_entrys_fields_are_checked(change, entry, said):
    repo = change([entry], sweep={"changelog": SWEEP["changelog"] | {"required": "description"}})
    assert said in repo.run("simulate", "--diff=HEAD^..").err
