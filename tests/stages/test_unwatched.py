"""`unwatched: run_all`."""

import pytest

from tests.support.repo import CONFIG, step


@pytest.fixture
def project(repo):
    steps = [step("api", ["api/"], command="sh ci/api.sh"), step("web", ["web/"]), step("ship", ["web/"], deploys=True)]
    lanes = {"ready": {"steps": steps}, "nightly": {"when": "false", "steps": [step("slow", ["bench/"])]}}
    repo.commit({CONFIG: {"lanes": lanes, "unwatched": "run_all", "skip_if_only": ["docs/"]}})
    return repo


def test_a_file_that_nothing_watches_counts_as_one_in_run_all(project):
    plan = project.plan(["api/a", "shared/b"])
    assert plan.running == {"api", "web"}
    assert plan.offered == {"ship"}
    assert plan.step("web")["reason"]["text"] == "no step watches shared/b, and the config says unwatched: run_all"


@pytest.mark.parametrize("file", ["docs/a.md", "ci/api.sh", "bench/a"])
def test_skip_if_only_own_files_and_other_lanes_count_as_watching(project, file):
    assert project.plan(["api/a", file]).running == {"api"}


@pytest.mark.parametrize(("glob", "running"), [("**/*.md", {"api", "web"}), ("lib/**/*.h", {"web"})])
def test_a_submodule_is_not_watched_by_a_glob_that_could_match_in_any_folder(repo, glob, running):
    repo.project([step("api", ["api/"]), step("web", [glob])], unwatched="run_all").commit()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    assert repo.plan(["lib"]).running == running


@pytest.mark.parametrize(("second_push", "running"), [("shared/b", {"api", "web"}), ("docs/a.md", set())])
def test_an_unwatched_file_is_an_input_of_every_pass(project, second_push, running):
    project.commit({"api/a": "", "shared/b": "", "docs/a.md": ""})
    assert project.plan(["api/a"], "--then", second_push).running == running
