"""What a green build of the default branch says of the steps that it did not run."""

from tests.support.repo import step


def green(pipeline, files=None, **env):
    build = pipeline.plan(files, token=True, env=env)
    build.state = "passed"
    return build.plan.running


def test_it_is_no_base_for_a_step_that_its_condition_kept_out(pipeline):
    steps = [step("gpu", ["gpu/"], **{"if": 'build.env("NO_GPU") == null'}), step("cpu", ["cpu/"])]
    pipeline.repo.project(steps).commit()
    green(pipeline)
    assert green(pipeline, {"gpu/x": "1"}, NO_GPU="1") == set()
    assert green(pipeline, {"notes": "1"}) == {"gpu"}


def test_a_step_that_only_buildkite_can_judge_is_uploaded_again(pipeline):
    pipeline.repo.project([step("gpu", ["gpu/"], **{"if": "build.creator.verified"}), step("cpu", ["cpu/"])]).commit()
    green(pipeline)
    assert green(pipeline, {"notes": "1"}) == {"gpu"}
