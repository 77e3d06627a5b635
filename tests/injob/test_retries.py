"""What a retried job leaves out, and how a job tells its commands apart."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from bk_dynamic.injob.job import Job
from bk_dynamic.injob.recorder import result_of, skip_reason
from bk_dynamic.injob.retries import EarlierRun, earlier_runs, left_out, passed_before
from bk_dynamic.injob.ties import Bundle
from tests.injob.test_ownership import named

FAILED = EarlierRun(0, "c", [], {"a": "passed", "b": "failed", "s": "skipped", "u": "unfinished"}, 1)


@pytest.mark.parametrize(
    ("runs", "attempt", "passed"),
    [
        ([FAILED], 1, {"a"}),
        ([], 1, set()),
        ([FAILED], 2, set()),  # The last attempt left no record.
        ([EarlierRun(0, "c", [], {"a": "passed", "u": "unfinished"}, None)], 1, set()),
        ([EarlierRun(0, "c", [], {"a": "passed"}, 0)], 1, set()),
        ([FAILED._replace(command="other")], 1, set()),
        ([FAILED._replace(after=[True])], 1, set()),
        ([FAILED._replace(command="other"), EarlierRun(0, "c", [], {"x": "passed"}, 0)], 1, {"x"}),
        ([FAILED._replace(command="other"), EarlierRun(0, "c", [], {"x": "passed"}, 3)], 1, set()),
        ([EarlierRun(1, "c", [], {"a": "failed", "b": "passed"}, 1), FAILED], 2, {"b"}),
        ([EarlierRun(1, "c", [], {"b": "failed"}, 1), FAILED], 2, {"a"}),
        ([FAILED._replace(attempt=1, command="other"), FAILED], 2, set()),
        ([EarlierRun(1, "c", [], {"b": "passed"}, 0), FAILED], 2, set()),  # Something other than a test failed last.
    ],
)
def test_a_pass_counts_for_the_same_command_after_a_failed_test(runs, attempt, passed):
    assert passed_before(runs, attempt, "c", []) == passed


def test_a_test_that_has_to_run_takes_its_companions():
    groups = [
        ["a.py::f"],
        ["a.py::g", "b.py::g"],
        ["c.py::f"],
        ["c.py::g"],
        ["d.py::f[x0-1]"],
        ["d.py::f[x1-1]"],
        ["d.py::f[x1-2]"],
    ]
    mine = [Bundle(0, [named(name, arguments=("x",)) for name in group]) for group in groups]
    passed = {name for group in groups for name in group} - {"b.py::g", "c.py::g", "d.py::f[x0-1]"}
    assert left_out(mine, passed, [], "c.py".__eq__) == {"a.py::f", "d.py::f[x1-2]"}
    mine.append(Bundle(0, [named("c.py::h"), named("e.py::h")]))
    assert left_out(mine, passed | {"c.py::h", "e.py::h"}, [], "c.py".__eq__) == {"a.py::f", "d.py::f[x1-2]"}
    assert left_out(mine, set(), [], "c.py".__eq__) == set()


@pytest.fixture
def job(tmp_path):
    def make(**changes):
        home, start = tmp_path / "home", changes.pop("start", tmp_path / "checkout")
        settings = {
            "index": 1,
            "attempt": 2,
            "job": "job-2",
            "build": "b",
            "start": start,
            "records": tmp_path / "records",
        }
        plan = {"step": "t", "name": "t-1", "retry": changes.pop("retry", "failed"), "variables": ["MODE"]}
        home.mkdir(exist_ok=True)
        (home / "job").write_text("".join(f"{name}={value}\n" for name, value in (settings | changes).items()))
        (home / "plan.json").write_text(json.dumps(plan | {"container_paths": {"/w": ".", "/w/t/": "tests"}}))
        return Job(home)

    return make


def write_record(job, lines, **changes):
    first = {"format": "bk-dynamic-shard", "version": 2, "build": "b", "step": "t", "index": 1, "attempt": 1}
    (job.records / "earlier/below").mkdir(parents=True, exist_ok=True)
    lines = [first | {"command": "c", "after": [False]} | changes, *lines]
    (job.records / "earlier/below/r.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"te')


def test_earlier_records_are_read_as_far_as_they_go(job):
    lines = [{"test": "a", "outcome": "passed"}, {"test": "b", "outcome": "failed"}, {"test": "b", "outcome": "passed"}]
    write_record(job(), [*lines, {"test": "c", "start": 1}, 7, {"status": 1}])
    assert earlier_runs(job()) == [EarlierRun(1, "c", [False], {"a": "passed", "b": "failed", "c": "unfinished"}, 1)]
    assert earlier_runs(job(retry="all")) == []
    (job().records / "earlier/empty.jsonl").touch()
    assert earlier_runs(job()) == []


@pytest.mark.parametrize("other", [{"version": 3}, {"build": "x"}, {"step": "x"}, {"index": 0}, {"attempt": 2}])
def test_the_records_of_another_job_do_not_count(job, other):
    write_record(job(), [], **other)
    assert earlier_runs(job()) == []


def test_a_command_is_its_folder_arguments_and_variables_on_any_agent(job, monkeypatch):
    def identity(start, job_id, folder="", option="-q"):
        return job(start=start, job=job_id).command_id(
            Path(start, folder), [option, f"--junitxml={start}/{job_id}.xml"]
        )

    first = identity("/agent-1", "job-1")
    assert first == identity("/agent-2", "job-2")
    others = {identity("/agent-1", "job-1", "sub"), identity("/agent-1", "job-1", option="-x")}
    monkeypatch.setenv("MODE", "fast")
    assert len({first, *others, identity("/agent-1", "job-1")}) == 4


def test_a_repeated_command_knows_how_its_earlier_runs_went(job):
    made = job()
    assert [made.open_session(command) for command in "abaa"] == [1, 2, 3, 4]
    (made.session_folder(3) / "passed").touch()
    assert [made.runs_before(1, "a"), made.runs_before(4, "a")] == [[], [False, True]]
    assert len({made.record_path(1, ".x"), made.record_path(2, ".x"), job(index=0).record_path(1, ".x")}) == 3


def test_files_are_named_as_in_the_repository(job):
    paths = ["/c/a.py", "/w/a.py", "/w/t/a.py", "/w", "/wt/a.py", "/cc/a.py"]
    assert [job(start="/c").in_repository(Path(path)) for path in paths] == [
        "a.py",
        "a.py",
        "tests/a.py",
        ".",
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("outcome", "more", "so_far", "result"),
    [
        ("failed", {}, "passed", {"outcome": "failed"}),
        ("passed", {}, "failed", {}),
        ("passed", {}, "skipped", {}),
        ("skipped", {}, "failed", {}),
        ("skipped", {"context": "a subtest"}, "passed", {}),
        ("skipped", {}, "passed", {"outcome": "skipped"}),
        ("rerun", {}, "passed", {"outcome": "passed", "reran": True}),
    ],
)
def test_what_a_report_adds_to_a_result(outcome, more, so_far, result):
    assert result_of(report(outcome, **more), so_far) == result


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"keywords": ["skipif"]}, "no model"),
        ({"when": "setup"}, "no model"),
        ({"when": "setup", "keywords": ["skipif"]}, ""),
        ({"when": "setup", "keywords": ["skip"]}, ""),
        ({"longrepr": "an expected failure"}, ""),
    ],
)
def test_only_a_test_that_skipped_itself_has_a_reason(more, reason):
    assert skip_reason(report("skipped", **more)) == reason


def report(outcome, **more):
    fields = {"when": "call", "keywords": [], "longrepr": ("a.py", 1, "Skipped: no model")} | more
    return SimpleNamespace(outcome=outcome, failed=outcome == "failed", skipped=outcome == "skipped", **fields)
