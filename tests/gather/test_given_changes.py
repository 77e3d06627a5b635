"""The variables and keys that choose another base than the usual one."""

import pytest

from tests.gather.test_build_changes import PULL_REQUEST, changes
from tests.support.repo import step


@pytest.fixture
def origin(repo):
    repo.project([step("src", ["src/"])]).commit()
    repo.git("tag", "v1")
    repo.commit({"first": ""})
    repo.git("branch", "release")
    repo.commit({"second": ""})
    repo.branch().commit({"third": ""})
    return repo


@pytest.mark.parametrize(
    ("base", "files"),
    [
        ("origin/release", ["second", "third"]),
        ("release", ["second", "third"]),
        ("v1", ["first", "second", "third"]),
        ("HEAD~2", ["second", "third"]),
        ("origin/change", ["third"]),
        ("origin/gone", None),
    ],
)
def test_a_named_base_is_found_from_a_shallow_clone(origin, tmp_path, base, files):
    clone = origin.clone(tmp_path / "clone", "--depth=1")
    assert changes(clone, **PULL_REQUEST, GIT_DIFF_BASE=base).files == files


@pytest.mark.parametrize(("text", "files"), [("a b/c.py\n\nd\n", ["a b/c.py", "d"]), ("", []), (None, None)])
def test_a_list_wins_over_git(origin, text, files):
    origin.write({"a b/c.py": ""} | ({} if text is None else {"changed": text}))
    found = changes(origin, BRANCH="main", SOURCE="schedule", CHANGED_FILES_PATH="changed", GIT_DIFF_BASE="v1")
    assert found.files == files


def test_a_build_with_given_changes_is_no_later_builds_base(pipeline):
    pipeline.repo.project([step("src", ["src/"])]).commit()
    usual, given = pipeline.plan({"a": ""}), pipeline.plan({"b": ""}, GIT_DIFF_BASE="HEAD~1")
    assert ["bk-dynamic:lane:merge" in build.meta_data for build in (usual, given)] == [True, False]


def test_simulate_reads_them_too(origin):
    origin.write({"changed": "src/a.py\n"})
    assert origin.json("simulate", "--env=BUILDKITE_CHANGED_FILES_PATH=changed")["steps"][0]["verdict"] == "run"
    assert origin.json("simulate", "--env=BUILDKITE_GIT_DIFF_BASE=v1")["steps"][0]["verdict"] == "skipped"


def test_tags_and_schedules_can_compare_like_a_push(repo):
    repo.project([step("src", ["src/"])], default_branch_base="parent", tag_and_schedule_base="branch").commit()
    repo.commit({"last": ""})
    assert changes(repo, BRANCH="main", SOURCE="schedule").files == ["last"]
    assert changes(repo, BRANCH="v1", TAG="v1").files == ["last"]
