"""What the recent results say is broken or flaky, and what pruning keeps."""

import pytest

from bk_dynamic.history.flakes import find_flakes
from bk_dynamic.history.pruning import RUNS_KEPT, pruned
from bk_dynamic.history.summary import LeftOut
from tests.history.invented import NOW, failure, results, run, summary


def broken(known):
    """Each with the numbers of its last pass and of its first failure."""
    return [
        (each.step, each.test, each.last_pass and each.last_pass.build.number, each.first.build.number)
        for each in known.broken()
    ]


def flaky(*summaries):
    return {(key.step, key.test) for key in find_flakes(results(*summaries).builds)}


def test_each_test_is_broken_since_its_own_first_failure():
    builds = summary(1, "t"), summary(2, failure("t", "a")), summary(3, failure("t", "a", "b"))
    assert broken(results(*builds)) == [("t", "a", 1, 2), ("t", "b", 2, 3)]


def test_a_crash_says_nothing_of_a_test():
    builds = summary(1, "t"), summary(2, failure("t", "a")), summary(3, failure("t")), summary(4, failure("t", "a"))
    assert broken(results(*builds)) == [("t", "a", 1, 2)]


def test_a_run_that_collected_no_test_is_no_pass_of_one():
    builds = summary(1, "t"), summary(2, failure("t", "file", tests_run=0)), summary(3, failure("t", "a"))
    assert broken(results(*builds)) == [("t", "a", 1, 3)]


@pytest.mark.parametrize("outcome", ["open", "cut-short", "not-run"])
def test_a_run_that_did_not_end_mends_nothing(outcome):
    assert broken(results(summary(1, failure("t")), summary(2, run("t", outcome)))) == [("t", None, None, 1)]


def test_builds_count_in_their_own_order_whichever_closes_first():
    known = results(summary(1, "t"), summary(3, "t")).with_summaries([summary(2, failure("t"))])
    assert broken(known) == []
    assert known.breakage("t", "", as_of=known.result_of("id-2")).last_pass.build.number == 1


def test_a_rebuild_of_an_old_commit_mends_nothing():
    known = results(summary(1, "t"), summary(2, failure("t"))).with_summaries([summary(3, "t", commit="commit-1")])
    assert broken(known) == [("t", None, 3, 2)]


def test_a_pass_with_other_variables_mends_nothing_but_may_be_the_last_pass():
    builds = summary(1, "t"), summary(2, failure("t"), variables="nightly"), summary(3, "t")
    assert broken(results(*builds)) == [("t", None, 1, 2)]
    assert results(*builds).breakage("t", "") is None


def test_a_pass_with_the_same_variables_is_preferred():
    builds = summary(1, "t", variables="nightly"), summary(2, "t"), summary(3, failure("t"), variables="nightly")
    assert broken(results(*builds)) == [("t", None, 1, 3)]


def test_a_probe_is_no_result():
    assert broken(results(summary(1, "t"), summary(2, failure("t"), probe=True))) == []


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (summary(2, "other", lanes=("nightly",)), False),
        (summary(2, "other", lanes=("merge",), config_lanes=("merge",)), False),
        (summary(2, "other", lanes=("merge",)), True),
        (summary(2, lanes=("nightly",), left_out={"paths": [LeftOut("t", "nightly", 0, 1, "timeout")]}), True),
    ],
    ids=["the step is removed", "its lane is removed", "another lane is built", "it is left out"],
)
def test_removing_a_step_ends_its_failure(later, is_broken):
    assert bool(broken(results(summary(1, failure("t"), lanes=("nightly",)), later))) == is_broken


def test_failures_are_counted_for_each_step():
    builds = summary(1, "a", "b"), summary(2, failure("a"), failure("b", passed=True)), summary(3, "a", variables="x")
    assert results(*builds).failure_counts() == {"a": (1, 3), "b": (0, 2)}


def test_a_retry_shows_a_flake():
    assert flaky(summary(1, failure("t", "a?", "b"), failure("u", passed=True))) == {("t", "a"), ("u", None)}


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_rebuild_shows_a_flake(order):
    assert flaky(summary(order[0], failure("t", "a"), commit="c"), summary(order[1], "t", commit="c")) == {("t", "a")}


@pytest.mark.parametrize("other", [{"commit": "d"}, {"variables": "nightly"}, {"lanes": ("ready",)}])
def test_a_pass_of_something_else_shows_no_flake(other):
    assert flaky(summary(1, failure("t", "a"), commit="c"), summary(2, "t", **{"commit": "c"} | other)) == set()


def test_a_run_that_left_tests_out_shows_no_flake_of_one_that_fails_in_a_whole_run():
    partial = summary(1, "t", commit="c", left_out={"tests": [LeftOut("t", "ready", 0, 1, "timings")]})
    assert flaky(partial, summary(2, failure("t", "a"), commit="c")) == set()


def test_a_rebuild_that_fails_and_then_leaves_other_tests_out_shows_a_flake():
    partial = summary(2, "t", commit="c", left_out={"tests": [LeftOut("t", "ready", 0, 1, "timings")]})
    assert flaky(summary(1, failure("t", "a"), commit="c"), partial) == {("t", "a")}


def test_a_test_that_a_run_stopped_short_of_is_not_flaky():
    early, late = failure("t", "a", tests_run=5), failure("t", "b", tests_run=9)
    assert flaky(summary(1, early, commit="c"), summary(2, late, commit="c")) == {("t", "a")}


def test_a_flake_costs_the_retry_or_the_whole_failed_run():
    retried = summary(1, failure("t", "a?", "b?", passed=True, device_minutes=30, retry_device_minutes=10))
    rebuilt = summary(2, failure("t", "a", device_minutes=20), commit="c"), summary(3, "t", commit="c")
    found = find_flakes(results(retried, *rebuilt).builds)
    assert {key.test: flake.device_minutes for key, flake in found.items()} == {"a": 25, "b": 5}
    assert {flake.runs for flake in found.values()} == {3}


def test_pruning_keeps_the_newest_runs_and_the_start_of_a_failure():
    known = results(summary(1, "t", "u"), *(summary(n, failure("t", "a"), "u") for n in range(2, 2 * RUNS_KEPT)))
    kept = pruned(known, known.broken(), NOW)
    assert broken(kept) == [("t", "a", 1, 2)]
    assert kept.failure_counts() == {"t": (RUNS_KEPT + 1, RUNS_KEPT + 2), "u": (0, RUNS_KEPT)}


def test_pruning_keeps_only_the_messages_that_are_shown():
    known = results(*(summary(n, failure("t", "a")) for n in range(1, 5)))
    kept = pruned(known, known.broken(), NOW).builds
    assert [bool(each.failures["t"].tests[0].message) for each in kept] == [True, False, False, True]


def test_pruning_bounds_builds_whose_variables_all_differ():
    known = results(*(summary(n, "t", variables=str(n)) for n in range(1600)))
    assert len(pruned(known, (), NOW).builds) == 1500


def test_pruning_forgets_what_is_half_a_year_old():
    known = results(summary(1, failure("t"), planned=NOW - 200 * 86400), summary(2, "u", "t", variables="x"))
    assert [each.build.number for each in pruned(known, known.broken(), NOW).builds] == [2]
