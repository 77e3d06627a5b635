"""What a summary makes of a step's JUnit reports: its minutes, and which tests are flaky."""

import pytest

from bk_dynamic.history.endings import Endings, ended
from bk_dynamic.model.rest_jobs import jobs_of
from bk_dynamic.shards.closed_step import ClosedStep, Faults
from bk_dynamic.shards.junit.reader import read_junit
from bk_dynamic.shards.junit.step_reports import StepReports
from tests.history.invented import run, summary


def report(*tests, minutes=1, root="", suite="", case='file="a.rb"'):
    """A test whose name ends in ! failed."""
    cases = (
        f'<testcase {case} name="{test.rstrip("!")}" time="{minutes * 60}">{"<failure/>" * ("!" in test)}</testcase>'
        for test in tests
    )
    return read_junit(f"<testsuites {root}><testsuite {suite}>{''.join(cases)}</testsuite></testsuites>".encode(), "r")


def go_report(*tests):
    return report(*tests, suite='name="shop/cart"', case='classname="shop/cart"')


def closed(*last, retried=(), outcome="passed", jobs=None, listed=None):
    """Each job is a list of its reports."""
    jobs = jobs or len(last)
    reports = StepReports([], dict(zip("abc", last, strict=False)), dict(zip("xyz", retried, strict=False)))
    step = ClosedStep("t", "", jobs, outcome, {}, Faults([], [], []), reports)
    planned = summary(1, run("t", "open", 60, "timeout", jobs=jobs))
    return ended(planned, Endings({"t": outcome}, listed or {}, {"t": step}), "closed")


def endings(made):
    return {test.name.rpartition("::")[2]: "flaky" if test.passed else "failed" for test in made.failures[0].tests}


def test_each_job_of_a_matrix_adds_its_own_minutes():
    (timed,) = closed([report("a", minutes=2)], [report("a", minutes=5)]).runs
    assert timed.minutes == 7
    assert timed.longest == 5


def test_a_job_without_a_report_counts_as_the_others_do():
    assert closed([report("a", minutes=2)], jobs=3).runs[0].minutes == 6


@pytest.mark.parametrize(
    ("written", "minutes"),
    [
        (report("a", "b", "c", root='time="90"', suite='time="180"'), 1.5),
        (report("a", "b", "c", suite='name="pytest" time="90"', case='classname="test_a"'), 1.5),
        (go_report("TestA", "TestA/sub"), 1),
        (report("a", "b", root='time="0"'), 2),
    ],
    ids=["jest's workers", "xdist's workers", "a Go subtest", "no time for the whole"],
)
def test_tests_that_ran_at_the_same_time_count_once(written, minutes):
    assert closed([written]).runs[0].minutes == minutes


def test_a_test_that_passes_in_a_second_report_of_its_job_is_flaky():
    assert endings(closed([report("a!", "b"), report("a")])) == {"a": "flaky"}


def test_a_test_that_passes_only_in_another_job_of_a_matrix_is_not_flaky():
    assert endings(closed([report("a!")], [report("a")])) == {"a": "failed"}


def test_a_retry_that_left_no_report_takes_no_pass_from_another_job():
    made = closed([report("a")], retried=[[report("a!")]], outcome="hard_failed", jobs=2)
    assert endings(made) == {"a": "failed"}


def test_a_go_test_that_passed_its_rerun_is_flaky_though_another_failed():
    made = closed([go_report("TestA!", "TestB!", "TestB!", "TestA")], outcome="hard_failed")
    assert endings(made) == {"TestA": "flaky", "TestB": "failed"}


def test_namesakes_of_which_one_failed_are_not_flaky():
    assert endings(closed([report("a!", "a")], outcome="hard_failed")) == {"a": "failed"}


@pytest.mark.parametrize(("state", "failing"), [("failed", {"a.rb::a", None}), ("passed", {"a.rb::a"})])
def test_a_token_shows_a_job_that_failed_outside_its_tests(state, failing):
    jobs = jobs_of({"jobs": [{"id": "a", "state": "failed"}, {"id": "b", "state": state}]})
    made = closed([report("a!")], [report("b")], outcome="hard_failed", listed={"t": jobs})
    assert made.failures[0].failing.keys() == failing
