"""The annotation of failures, and what a summary keeps of them."""

import re

from bk_dynamic.history.annotation import Background, failures_annotation
from bk_dynamic.history.endings import Endings, ended
from bk_dynamic.history.flakes import find_flakes
from bk_dynamic.history.summary import FailedTest, Failure
from bk_dynamic.model.build import Build
from bk_dynamic.shards.closed_step import ClosedStep, Faults
from bk_dynamic.shards.journal import Attempt, Result, ShardJournal
from tests.history.invented import failure, results, run, summary

BUILD = Build({"BUILDKITE_BUILD_URL": "https://ci.example/9"})


def on_a_pull_request(failed, *of_main):
    main = results(*of_main)
    return failures_annotation([failed], (), BUILD, Background(summary(9).build, main, None, find_flakes(main.builds)))[
        1
    ]


def labels(body):
    return re.findall(r"<li[^>]*><code>(\w+)</code>.*?<strong>([^<(]*)", body)


def test_each_test_has_one_label_and_new_ones_come_first():
    main = summary(1, failure("t", "race?", passed=True)), summary(2, failure("t", "old"))
    body = on_a_pull_request(failure("t", "again?", "race", "old", "mine"), *main)
    assert labels(body) == [
        ("mine", "new"),
        ("old", "also fails on main since commit-2 "),
        ("race", "flaky: failed 2 of 2 runs"),
        ("again", "flaky"),
    ]
    assert "3 tests failed (1 new, 1 also on main, 1 known to be flaky); 1 test failed and then passed" in body


def test_a_test_is_not_surely_new_if_its_step_crashes_on_main():
    assert labels(on_a_pull_request(failure("t", "mine"), summary(1, failure("t")))) == [("mine", "perhaps new")]


def test_a_step_that_crashes_is_not_excused_by_a_test_that_fails_on_main():
    assert "<strong>new</strong>" in on_a_pull_request(failure("t"), summary(1, failure("t", "old")))


def test_names_and_messages_stay_text_in_one_block_of_html():
    hostile = "<img src=x>\n\n# `a` \x1b[2J\n \n[b](c)"
    _, body = failures_annotation([Failure(step="t", tests=(FailedTest(hostile, False, hostile),))], (), BUILD, None)
    listing = body[body.index("<ul") :].strip()
    assert "<img" not in listing
    assert "\x1b" not in listing
    assert not re.search(r"\n\s*\n", listing)


def test_thousands_of_failures_fit_in_an_annotation():
    tests = tuple(FailedTest(f"test_{n}", False, "é" * 300) for n in range(5000))
    _, body = failures_annotation([Failure(step="t", tests=tests)], (), BUILD, None)
    assert len(body.encode()) < 2**20
    assert "5,000 tests failed" in body
    assert "There is no room for" in body


def closed(*attempts, outcome="passed", shards=1):
    """Each attempt is its minutes, and each test's outcome."""
    journals = []
    for number, (minutes, outcomes) in enumerate(attempts):
        ran = {test: Result(0, minutes * 60 / len(outcomes), outcome) for test, outcome in outcomes.items()}
        times = {"job_began": 0, "began": 0, "ended": minutes * 60, "status": int("failed" in outcomes.values())}
        where = {"build": "", "job": f"job-{number}", "step": "t", "count": 1, "index": 0, "attempt": number}
        journals.append(Attempt([ShardJournal(**where, **times, collected=dict.fromkeys(ran, 0), ran=ran)]))
    step = ClosedStep("t", "t", shards, outcome, {0: journals}, Faults([], [], []))
    return ended(
        summary(1, run("t", "open", 60, "timeout", target=20)), Endings({"t": outcome}, {}, {"t": step}), "closed"
    )


def test_journals_give_measured_minutes_attempts_and_slow_tests():
    made = closed((3, {"a": "failed"}), (5, {"a": "passed"}))
    assert made.runs == [run("t", "passed", 8, "measured", target=20, longest=5, attempts=2, retry_minutes=3)]
    assert made.failures[0].tests == (FailedTest("a", True, "", "job-0"),)
    assert made.failures[0].retry_device_minutes == 6
    assert made.slow_tests == [("t", "a", 5)]


def test_a_shard_that_crashes_is_not_excused_by_mains_failure_in_another():
    made = closed((1, {"a": "failed"}), outcome="hard_failed", shards=2)
    body = on_a_pull_request(made.failures[0], summary(1, failure("t", "a")))
    assert "1 test and 1 step failed (1 new, 1 also on main)" in body


def test_a_shard_that_crashes_does_not_end_the_failure_of_its_tests():
    made = closed((1, {"a": "failed"}), outcome="hard_failed", shards=2)
    assert results(summary(0, failure("t", "b")), made).breakage("t", "", "b").first.build.number == 0


def test_a_test_whose_name_is_not_unicode_can_be_stored():
    made = closed((1, {"a[\udcff]": "failed"}), outcome="hard_failed")
    assert "a[?]" in results(made).model_dump_json()


def test_a_summary_keeps_only_so_many_failed_tests():
    (kept,) = closed((1, {f"test_{n}": "failed" for n in range(300)}), outcome="hard_failed").failures
    assert len(kept.tests) == 200
    assert kept.is_partial
