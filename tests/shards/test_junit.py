import pytest

from bk_dynamic.injob.masking import Mask
from bk_dynamic.shards.journal import Result
from bk_dynamic.shards.junit.names import files_by_name
from bk_dynamic.shards.junit.reader import read_junit
from bk_dynamic.shards.junit.step_reports import StepReports


def read(cases, suite=""):
    return read_junit(f"<testsuites><testsuite {suite}>{cases}</testsuite></testsuites>".encode(), "r.xml")


@pytest.mark.parametrize(
    ("suite", "case", "test"),
    [
        ("", 'classname="spec.user_spec" name="saves" file="./spec/user_spec.rb"', "spec/user_spec.rb::saves"),
        ('name="rspec"', 'classname="spec.user_spec" name="User saves"', "spec.user_spec::User saves"),
        ("", 'classname="cart adds" name="cart adds" file="web\\cart.test.js"', "web/cart.test.js::cart adds"),
        ("", 'classname="src/cart.test.ts" name="adds"', "src/cart.test.ts::adds"),
        ("", 'classname="cart.spec.ts" name="adds"', "cart.spec.ts::adds"),
        ('file="/app/test/cart.js"', 'classname="adds" name="cart adds"', "/app/test/cart.js::cart adds"),
        ("", 'classname="shop.example/api/cart" name="TestAdd"', "shop.example/api/cart::TestAdd"),
        ('name="shop.example/api/cart"', 'classname="cart" name="TestAdd"', "shop.example/api/cart::TestAdd"),
        ('name="shop"', 'classname="shop" name="TestAdd"', "shop::TestAdd"),
        ("", 'classname="TestA" name="test_b" file="tests/test_a.py"', "tests/test_a.py::TestA::test_b"),
        ("", 'classname="test_a.TestA" name="test_b" file="tests/test_a.py"', "tests/test_a.py::TestA::test_b"),
        ("", 'classname="tests.test_a.TestA" name="test_b" file="tests/base.py"', "tests/test_a.py::TestA::test_b"),
        ("", 'classname="v1.2.test_a" name="test_b" file="v1.2/test_a.py"', "v1.2/test_a.py::test_b"),
        ('name="pytest"', 'classname="tests.js" name="test_b"', "tests/js.py::test_b"),
    ],
)
def test_a_test_keeps_its_runners_name(suite, case, test):
    assert read(f'<testcase {case} time="2"/>', suite).seconds == {test: 2}


def test_a_go_subtest_counts_once_and_a_parallel_one_is_not_lost():
    times = {"TestA/x": 1, "TestA/x/deep": 1, "TestA/y": 2, "TestA": 3, "TestB": 0, "TestB/x": 5, "TestC/alone": 4}
    cases = "".join(f'<testcase classname="m/p" name="{name}" time="{time}"/>' for name, time in times.items())
    assert read(cases, 'name="m/p"').seconds == {"m/p::TestA": 3, "m/p::TestB": 5, "m/p::TestC/alone": 4}


def test_a_slash_in_another_runners_name_is_no_subtest():
    cases = "".join(f'<testcase file="a.rb" name="{name}" time="1"/>' for name in ("Test", "Test/x"))
    assert read(cases).seconds == {"a.rb::Test": 1, "a.rb::Test/x": 1}


def test_failures_and_errors_are_named():
    ends = {"a": "<failure/>", "b": "<error/>", "c": "<skipped/>", "d": ""}
    cases = "".join(f'<testcase file="f.rb" name="{name}">{end}</testcase>' for name, end in ends.items())
    assert [result.outcome for result in read(cases).results.values()] == ["failed", "failed", "skipped", "passed"]


@pytest.mark.parametrize(
    ("inside", "outcome", "reran", "message"),
    [
        ('<failure message="3 is not 4">at a.rb:7</failure>', "failed", False, "3 is not 4"),
        ('<failure message="Failed">=== RUN   TestA\n  a_test.go:7: off\n</failure>', "failed", False, "a_test.go:7: off"),
        ("<error>" + "line\n" * 9 + "</error>", "failed", False, "\n".join(["line"] * 5)),
        ('<flakyFailure message="too slow"><stackTrace>at A</stackTrace></flakyFailure>', "passed", True, "too slow"),
        ("<flakyError><stackTrace>at A</stackTrace></flakyError>", "passed", True, "at A"),
        ('<failure message="off"/><rerunFailure message="still off"/>', "failed", False, "off"),
    ],
)  # fmt: skip
def test_a_failure_has_the_first_lines_of_its_message(inside, outcome, reran, message):
    result = read(f'<testcase file="f.rb" name="a" time="2">{inside}</testcase>').results["f.rb::a"]
    assert result == Result(0, 2, outcome, reran=reran, message=message)


def test_a_secret_is_masked_in_a_name_and_before_a_message_is_cut():
    case = f'<testcase file="f.rb" name="as hunter22"><failure message="{"x" * 496}hunter22"/></testcase>'
    results = read_junit(f"<testsuite>{case}</testsuite>".encode(), "r.xml", Mask({"A_TOKEN": "hunter22"})).results
    assert results["f.rb::as {redacted:A_TOKEN}"].message.endswith("x{red")


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("100", {"m/p::TestA": 6, "m/p::TestB": 6, "m/p::(outside its tests)": 88}),
        ("8", {"m/p::TestA": 4, "m/p::TestB": 4}),
        *((time, {"m/p::TestA": 6, "m/p::TestB": 6}) for time in ("12.1", "0", "", "soon", "nan")),
    ],
)
def test_the_times_add_up_to_the_suites_own(time, seconds):
    cases = "".join(f'<testcase classname="m/p" name="Test{name}" time="6"/>' for name in "AB")
    assert read(cases, f'name="m/p" time="{time}"').seconds == seconds


def test_a_file_that_is_named_on_an_empty_suite_holds_for_those_after_it():
    suites = (
        f'<testsuite name="Root Suite" file="{name}.cy.js"/><testsuite><testcase name="opens" time="1"/></testsuite>'
        for name in "ab"
    )
    report = read_junit(f"<testsuites>{''.join(suites)}</testsuites>".encode(), "r.xml")
    assert report.seconds == {"a.cy.js::opens": 1, "b.cy.js::opens": 1}


@pytest.mark.parametrize(
    ("names", "meant"),
    [
        (["cart.js", "admin/cart.js"], ["e2e/cart.js", "e2e/admin/cart.js"]),
        (["cart.js"], ["e2e/cart.js"]),
        (["/builds/7/e2e/admin/cart.js"], ["e2e/admin/cart.js"]),
        (["e2e.admin.cart"], ["e2e/admin/cart.js"]),
        (["e2e/{redacted:DB_PASSWORD}/cart.js"], ["e2e/admin/cart.js"]),
        (["art.js"], []),
    ],
)
def test_which_files_a_reports_names_mean(names, meant):
    found = files_by_name(names, ["e2e/admin/cart.js", "e2e/cart.js"], "")
    assert [file for files in found.values() for file in files] == meant


def test_a_suite_that_holds_only_suites_keeps_its_own_time():
    inner = '<testsuite time="2"><testcase name="opens" time="2"/></testsuite>'
    assert read(inner, 'file="a.js" time="60"').seconds == {"a.js::opens": 2, "a.js::(outside its tests)": 58}


@pytest.mark.parametrize(
    ("cases", "lacking"),
    [
        (['file="spec/cart.sh" classname="cart"'], ["spec/admin/cart.sh"]),
        (['file="spec/cart.sh" classname="cart.sh"'], ["spec/admin/cart.sh"]),
        (['file="spec/cart.sh"', 'file="spec/cart.sh"'], ["spec/admin/cart.sh"]),
        (['file="spec/cart.sh"', 'file="spec/shared.sh" classname="spec.admin.cart"'], []),
        (['classname="cart.sh"'], ["spec/admin/cart.sh"]),
        (['classname="cart.sh"', 'classname="cart.sh"'], []),
    ],
)
def test_a_test_vouches_for_one_file(cases, lacking):
    reports = StepReports([], {"job": [read(f'<testcase {case} name="works"/>') for case in cases]}, {})
    assert reports.lacking(["spec/admin/cart.sh", "spec/cart.sh"], "") == lacking
