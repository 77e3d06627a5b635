"""The closing check, and what else is drawn from the shards' records."""

import json

import pytest

from bk_dynamic.model.timings import StepTimings
from bk_dynamic.shards.exactly_once import check_exactly_once
from bk_dynamic.shards.failures import Skip, journal_failures, suspect_skips
from bk_dynamic.shards.journal import Result, ShardJournal
from bk_dynamic.shards.journal_reader import by_shard, read_journal
from bk_dynamic.shards.timings.learning import absurd_tests, updated

A, B, C = (f"t.py::test_{name}" for name in "abc")
BOTH = {A: 0, B: 1}


def run(index, collected=BOTH, ran=None, status=0, attempt=0, began=0, command="c", **more):
    """By default it runs its own tests, and they pass."""
    ran = [test for test, shard in (collected or {}).items() if shard == index] if ran is None else ran
    ran = ran if isinstance(ran, dict) else dict.fromkeys(ran, "passed")
    results = {test: each if isinstance(each, Result) else Result(began, 1, each) for test, each in ran.items()}
    times = {"job_began": attempt, "began": began, "ended": began + 10}
    return ShardJournal(
        "b",
        f"job-{index}-{attempt}",
        "t",
        2,
        index,
        attempt,
        **times,
        status=status,
        collected=collected,
        ran=results,
        command=command,
        **more,
    )


def old(index, ran, collected=(A, B), status=0):
    return run(index, dict.fromkeys(collected), ran, status, command="")


def fault(lost=(), doubled=(), unchecked=()):
    return list(lost), list(doubled), list(unchecked)


FAILS_A = run(0, ran={A: "failed"}, status=1)
CASES = {
    "sound": ([run(0), run(1)], True, fault()),
    "doubled": ([run(0, {A: 0, B: 0}), run(1)], True, fault(doubled=[B])),
    "doubled in a failed step": ([run(0, {A: 0, B: 0}, [], 1), run(1)], False, fault(doubled=[B])),
    "run though not owned": ([run(0, ran=[A, B]), run(1)], True, fault(doubled=[B])),
    "one shard does not see it": ([run(0), run(1, {A: 0})], True, fault([B])),
    "nor in a failed step": ([FAILS_A, run(1, {A: 0}, status=1)], False, fault([B])),
    "each thinks it the other's": ([run(0), run(1, {A: 0, B: 0})], True, fault([B])),
    "a silent shard that passed": ([run(0)], True, fault([B])),
    "a silent shard that failed": ([run(0)], False, fault(unchecked=[B])),
    "killed while collecting": ([run(0), run(1, None, status=None)], False, fault(unchecked=[B])),
    "exited with 0 while collecting": ([run(0), run(1, None, status=None)], True, fault([B])),
    "and so did all": ([run(0, None, status=None)], True, fault(["all of shard 1"])),
    "exited with 0 before a test": ([run(0), run(1, ran=[], status=None)], True, fault([B])),
    "or in its last test": ([run(0), run(1, ran={B: "unfinished"}, status=None)], True, fault([B])),
    "or after it": ([run(0), run(1, status=None)], True, fault()),
    "or before a second command": ([run(0, status=None), run(1), run(1, {C: 0}, command="d")], True, fault([C])),
    "pytest.exit with 0 in its last test": ([run(0), run(1, ran={B: "unfinished"})], True, fault([B])),
    "killed, in a step that failed": ([run(0), run(1, ran=[], status=None)], False, fault(unchecked=[B])),
    "killed, and run again by a loop": ([run(0), run(1, ran=[], status=None), run(1, began=20)], True, fault()),
    "kept and not run": ([run(0), run(1, ran=[])], True, fault([B])),
    "stopped by -x": ([run(0), run(1, ran=[], status=1)], True, fault()),
    "its file is broken there": ([run(0), run(1, {}, status=2, broken=["t.py"])], False, fault(unchecked=[B])),
    "all is broken there": ([run(0), run(1, {}, status=2, broken=["."])], False, fault(unchecked=[B])),
    "another file is broken": ([run(0), run(1, {}, status=2, broken=["t"])], False, fault([B])),
    "only the last attempt counts": ([run(0), run(1), run(1, {A: 0}, attempt=1)], True, fault([B])),
    "a retry loop": ([FAILS_A, run(0, began=20), run(1)], True, fault()),
    "a retry loop hides nothing": ([FAILS_A, run(0, began=20), run(1, {A: 0})], True, fault([B])),
    "a retry with other options": ([FAILS_A, run(0, began=20, command="v"), run(1)], True, fault()),
    "a fallback to other tests": ([FAILS_A, run(0, {C: 1}, command="d"), run(1)], True, fault([C])),
    "lost under one of two commands": ([run(0), run(1), run(0, command="d"), run(1, {A: 0}, command="d")], True, fault([B])),
    "a second command not reached": ([FAILS_A, run(1), run(1, {C: 0}, command="d")], False, fault(unchecked=[C])),
    "nor needed": ([FAILS_A, run(1), run(1, {C: 0}, command="d")], True, fault()),
    "commands that differ by shard": ([run(0, command="x"), run(1, {A: 0}, command="y")], True, fault([B])),
    "and double a test": ([run(0, {A: 0, B: 0}, command="x"), run(1, command="y")], True, fault(doubled=[B])),
    "ids that vary": ([run(0, {f"{A}[1]": 1}), run(1, {f"{A}[2]": 1})], True, fault()),
    "and one too few": ([run(0, {f"{A}[1]": 1, f"{A}[3]": 1}), run(1, {f"{A}[2]": 1})], True, fault([f"{A}[1]", f"{A}[3]"])),
    "left out after a pass": ([run(0), run(1), run(1, ran=[], attempt=1, left_out=[B])], True, fault()),
    "left out after a failure": ([run(1), FAILS_A, run(0, ran=[], attempt=1, left_out=[A])], True, fault([A])),
    "left out for another command": ([run(0), run(1, command="d"), run(1, ran=[], attempt=1, left_out=[B])], True, fault([B])),
    "passed before, and not left out": ([run(0), run(1), run(1, ran=[], attempt=1)], True, fault([B])),
    "version 1": ([old(0, [A]), old(1, [B])], True, fault()),
    "version 1, lost": ([old(0, [A]), old(1, [], [A])], True, fault([B])),
    "version 1, silent": ([old(0, [A])], True, fault([B])),
    "version 1, silent and failed": ([old(0, [A])], False, fault(unchecked=[B])),
    "version 1, lost though failed": ([old(0, [A]), old(1, [], [A])], False, fault([B])),
    "version 1, doubled": ([old(0, [A, B]), old(1, [B])], True, fault(doubled=[B])),
    "version 1, stopped": ([old(0, [A]), old(1, [], status=1)], True, fault(unchecked=[B])),
}  # fmt: skip


@pytest.mark.parametrize(("records", "passed", "expected"), CASES.values(), ids=CASES)
def test_each_test_once(records, passed, expected):
    assert check_exactly_once(by_shard(records), passed) == expected


def test_failed_and_flaky_tests():
    records = [
        run(0, {A: 0, C: 0}, {A: "failed", C: "failed"}, 1, broken=["mended.py"]),
        run(0, {A: 0, C: 0}, {A: "passed", C: "unfinished"}, None, attempt=1, broken=["bad.py"]),
        run(1, ran={B: Result(0, 1, "passed", reran=True)}),
    ]
    found = {each.test: (each.outcome, len(each.jobs)) for each in journal_failures(by_shard(records))}
    assert found == {
        A: ("passed", 1),
        B: ("passed", 1),
        C: ("unfinished", 2),
        "bad.py": ("failed", 1),
        "mended.py": ("passed", 1),
    }


def test_a_pass_under_another_command_does_not_make_a_failure_flaky():
    assert [each.outcome for each in journal_failures(by_shard([FAILS_A, run(0, began=20, command="d")]))] == ["failed"]
    assert [each.outcome for each in journal_failures(by_shard([FAILS_A, run(0, began=20)]))] == ["passed"]


@pytest.mark.parametrize(
    ("collected", "why", "first", "expected"),
    [
        (BOTH, "test_b depends on test_a", "passed", [Skip(B, "test_b depends on test_a", A)]),
        ({"u.py::test_a": 0, B: 1}, "needs test_a", "passed", [Skip(B, "needs test_a", "u.py::test_a")]),
        (BOTH, "needs test_a", "failed", []),
        (BOTH, "no model", "passed", [Skip(B, "no model")]),
        ({"u.py::test_a": 0, B: 1}, "test_b depends on model", "passed", [Skip(B, "test_b depends on model")]),
        ({"u.py::test_a": 0, C: 1, B: 1}, "test_b depends on test_c", "passed", []),
        ({"u.py::T::testFit": 0, B: 1}, "after testFit", "passed", [Skip(B, "after testFit", "u.py::T::testFit")]),
        (BOTH, "", "passed", []),
        ({B: 1, A: 0}, "no GPU", "passed", []),
        ({"u.py::test_a": 0, B: 1}, "see test_a.py", "passed", []),
        ({"u.py::test_a": 0, A: 1, B: 1}, "needs test_a", "passed", []),
        ({A: 0, f"{B}[1]": 1, B: 1}, "too large", "passed", []),
    ],
)
def test_skips_that_sharding_may_have_caused(collected, why, first, expected):
    ran = {test: "passed" for test, shard in collected.items() if shard == 1} | {B: Result(0, 0, "skipped", why)}
    others = {test: first for test, shard in collected.items() if shard == 0}
    assert suspect_skips(by_shard([run(0, collected, others), run(1, collected, ran)])) == expected


def test_the_times_that_are_kept():
    frozen = Result(1.9e9, 40 * 3600, "passed")
    records = [
        run(0, {A: 0, B: 1, C: 0}, {A: "passed", C: "failed"}, 1),
        run(0, {A: 0, B: 1, C: 0}, {A: "passed", C: "failed"}, 1, began=20),
        run(0, ran=[A], began=40, command="d"),
        run(1, ran={B: frozen}),
    ]
    earlier = StepTimings({B: [5], "gone": [1]}, [3])
    assert updated(earlier, by_shard(records), False) == StepTimings({A: [2], B: [5], "gone": [1]}, [3])
    assert updated(earlier, by_shard(records), True) == StepTimings({A: [2], B: [5]}, [3, 47])
    assert absurd_tests(by_shard(records)) == [B]


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\xff", json.dumps({"format": "bk-dynamic-shard", "version": 3}).encode()]
)
@pytest.mark.parametrize("name", ["r.json", "r.jsonl"])
def test_a_record_that_cannot_be_read(data, name):
    with pytest.raises(ValueError, match=r"validation error|is damaged|from a newer|not enough values"):
        read_journal(data, name)
