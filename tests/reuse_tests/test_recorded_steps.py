"""Which steps' jobs record their tests under `reuse: tests`. A record of only some tests would stand for all."""

import pytest

from tests.support.jobs import plan_of
from tests.support.repo import step

FILES = {"tests/test_a.py": "def test_a(): pass\n", "part.sh": "pytest tests --splits 2 --group 1\n"}


def planned(pipeline, steps):
    pipeline.repo.write(FILES)
    return pipeline.project(steps, reuse="tests").plan()


def test_a_step_that_cannot_be_split_is_neither_recorded_nor_given_tests_to_leave_out(pipeline):
    steps = [
        step("parallel", command="pytest tests", parallelism=2),
        step("flag", command="pytest tests --shard-id 0"),
        step("script", command="bash part.sh"),
        step("variable", command='if [ "$$BUILDKITE_PARALLEL_JOB" = 0 ]; then pytest tests; fi'),
        step("last-failed", command="pytest tests --lf"),
        step("asks-for-shards", command="pytest tests --lf", automatic_shard=True),
        step("no-pytest", command="make test"),
        step("no-reuse", command="pytest tests", reuse=False),
        step("plain", command="pytest tests"),
    ]
    plan = planned(pipeline, [each | {"source_file_dependencies": ["tests/"]} for each in steps]).plan
    assert plan.running == {each["key"] for each in steps}
    assert [key for key, job in plan.uploaded.items() if "BK_DYNAMIC_SHARD" in job.get("env", {})] == ["plain"]
    assert "--lf" in plan.step("last-failed")["tests"]["all"]


@pytest.mark.parametrize("fields", [{}, {"automatic_shard": {"initial": 2}}], ids=["one job", "shards"])
def test_only_the_default_branch_records(pipeline, fields):
    main = planned(pipeline, [step("t", ["tests/"], command="pytest tests", **fields)])
    topic = pipeline.plan({"tests/test_b.py": ""}, "topic")
    assert [plan_of(build.steps["t"])["reuse"]["packages"] for build in (main, topic)] == [["tests"], None]


def test_a_step_that_is_not_selected_is_not_uploaded_to_be_recorded(pipeline):
    planned(pipeline, [step(key, [f"{key}/"], command="pytest tests") for key in "ab"])
    assert list(pipeline.plan({"a/x.py": ""}, "topic").plan.uploaded) == ["a", "bk-dynamic-close"]
