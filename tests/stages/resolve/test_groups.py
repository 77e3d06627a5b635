"""What a group hands down to its steps, and what it keeps from Buildkite."""

import pytest

from tests.support.repo import step


def group(*steps, **fields):
    return {"group": "G", **fields, "steps": list(steps)}


def test_a_groups_paths_are_not_left_for_buildkite_to_judge_again(repo):
    written = group(step("a"), if_changed="a/**", allow_dependency_failure=True)
    (uploaded,) = repo.project([written], run_all=["all/"]).plan(["all/x"]).uploads[0]["steps"]
    assert uploaded.keys() - {"key"} == {"group", "steps"}


def test_a_file_that_is_a_group_hands_down_its_paths(repo):
    repo.project(group(step("a"), source_file_dependencies=["a/"]), {"undeclared": "skip"})
    assert repo.plan(["a/x"]).running == {"a"}


def test_each_step_of_a_group_gets_a_key_of_its_own(repo):
    plan = repo.project([group({"command": "one"}, {"command": "two"})]).plan(["x"])
    assert {key: each["command"] for key, each in plan.uploaded.items()} == {"steps-one": "one", "steps-two": "two"}


def test_a_step_in_a_skipped_group_does_not_stand_in_for_the_fallback(repo):
    repo.project([group(step("a", ["a/"]), skip=True), step("b", ["b/"])], fallback=["core/"])
    assert "b" in repo.plan(["a/x", "core/x"]).running


@pytest.mark.parametrize(
    "written",
    [
        step("a", ["named"]),
        step("a", ["src/", "no_docs"]),
        group(step("a", ["src/"]), source_file_dependencies=["named"]),
    ],
)
def test_without_an_earlier_version_an_edit_to_a_registry_file_runs_its_steps(repo, written):
    repo.write({"registry.yml": {"source_file_dependencies": {"named": ["src/"], "no_docs": ["!**/*.md"]}}})
    repo.project([written, step("b", ["b/"])], registry=["registry.yml"])
    assert repo.plan(["registry.yml"]).running == {"a"}


@pytest.mark.parametrize(
    ("written", "first"),
    [
        (group(step("a", ["a/"]), **{"if": "build.creator.verified"}), {}),
        (step("a", ["a/"], command="pytest -m 'H100 and cards_1'"), {"CHIP": "b200"}),
    ],
)
def test_a_green_build_does_not_vouch_for_a_step_that_it_may_have_left_out(pipeline, written, first):
    infer = {"chips": {"H100": "h100"}, "variable": "CHIP", "other_chips": {"B200": "b200"}}
    pipeline.repo.project([written, step("b")], hardware={"presets": {"h100_1": {}}, "infer": infer}).commit()
    pipeline.plan(token=True, env=first).state = "passed"
    assert "a" in pipeline.plan({"notes": "1"}, token=True).plan.running
