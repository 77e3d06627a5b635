import pytest

from bk_dynamic.shards.timings.junit import read_junit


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
    assert read(cases).failed == {"f.rb::a", "f.rb::b"}
