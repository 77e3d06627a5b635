"""Each sign that a step may fail lifts it above steps that are otherwise alike."""

import pytest

from bk_dynamic.defer import in_git
from bk_dynamic.defer.step_tests import is_test
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.inputs import Changes, Inputs, Miss
from bk_dynamic.plan.planner import plan
from tests.support.repo import CONFIG, step

NAMES = ("amber", "birch", "cedar")


def project(repo, cedar=None, **config):
    """Of steps that nothing tells apart, `amber` comes first."""
    steps = [step(name, ["pkg/"], command=f"pytest tests/{name}", timeout_in_minutes=10) for name in NAMES]
    steps[2] |= cedar or {}
    repo.write({f"tests/{name}/test_it.py": "" for name in NAMES} | {"pkg/core/engine.py": "", "pkg/other.py": ""})
    repo.project(steps, store="/ci", defer={"budget": 10}, **config).commit()
    return repo


def winner(repo, changed="pkg/core/engine.py"):
    made = repo.plan([changed])
    [key] = made.running
    return key, made.step(key)["reason"]["text"].rpartition(" of 3: ")[2].removesuffix(")")


def edit_together(repo, *files, times=1):
    for number in range(times):
        repo.commit(dict.fromkeys(files, f"N = {number}\n"))


def test_without_any_sign_the_cheapest_step_comes_first(repo):
    assert winner(project(repo))[0] == "amber"
    assert winner(project(repo, {"timeout_in_minutes": 9}))[0] == "cedar"


@pytest.mark.parametrize("name", ["test_engine.py", "engines_test.go", "FastEngineTest.java", "engine.spec.ts"])
def test_a_name_in_common(repo, name):
    project(repo.write({f"tests/cedar/{name}": ""}))
    assert winner(repo) == ("cedar", 'it shares the name "engine" with pkg/core/engine.py')


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "pytest cedar", "working_dir": "/app/tests"},
        {"command": "cd tests && pytest cedar"},
        {"command": "pytest /app/tests/cedar --ignore tests/amber"},
        {"command": "make test", "source_file_dependencies": ["pkg/", "tests/cedar/"]},
    ],
    ids=str,
)
def test_a_steps_tests_are_found_however_it_names_them(repo, fields):
    project(repo, fields, container_paths={"/app": "."})
    edit_together(repo, "pkg/core/engine.py", "tests/cedar/test_it.py", times=2)
    assert winner(repo) == ("cedar", "its tests were edited with pkg/core/engine.py 2 times")


def test_a_new_file_goes_by_its_folders_history(repo):
    edit_together(project(repo), "pkg/core/engine.py", "tests/cedar/test_it.py")
    assert winner(repo, "pkg/core/new.py") == ("cedar", "its tests were edited with files of pkg/core/ once")


def test_a_sweeping_commit_says_nothing(repo):
    edit_together(project(repo), "pkg/core/engine.py", "tests/cedar/test_it.py", *(f"docs/{n}.md" for n in range(40)))
    assert winner(repo)[0] == "amber"


def test_only_the_last_commits_are_read(repo, monkeypatch):
    edit_together(project(repo), "pkg/core/engine.py", "tests/cedar/test_it.py")
    edit_together(repo, "notes.txt", times=2)
    monkeypatch.setattr(in_git, "MOST_COMMITS", 2)
    assert winner(repo)[0] == "amber"


def test_a_shallow_clone_ranks_without_history(repo, tmp_path):
    edit_together(project(repo), "pkg/core/engine.py", "tests/cedar/test_it.py")
    assert winner(repo.clone(tmp_path / "shallow", "--depth=1")) == ("amber", "its path pkg/ holds 2 files")


def test_the_projects_own_name_says_nothing(repo):
    project(repo.write({"tests/cedar/test_pkg.py": ""} | {f"pkg/part{number}.py": "" for number in range(101)}))
    assert winner(repo)[0] == "amber"


def test_a_narrow_path(repo):
    project(repo, {"source_file_dependencies": ["pkg/core/"]})
    assert winner(repo) == ("cedar", "its path pkg/core/ holds 1 file")


def winner_given(repo, **known):
    workspace = find_workspace(project(repo).path, None)
    build, changes = simulated_build(workspace.git, Scenario()), {"ready": Changes(["pkg/other.py"], "given")}
    [running] = plan(Inputs(load_project(workspace.tree, CONFIG), build, changes, **known)).having("run")
    return running


def test_many_failures_count_for_more_than_one_in_two_runs(repo):
    class Known(Evidence):
        def failures(self):
            return {"cedar": (9, 20), "birch": (1, 2)}

    assert winner_given(repo, evidence=Known()).key == "cedar"


def test_an_earlier_miss_of_the_same_file(repo):
    misses = {"cedar": [Miss("budget", "1234567", ["pkg/other.py"])], "birch": [Miss("budget", "7654321", ["pkg/x"])]}
    running = winner_given(repo, evidence=Evidence(), misses=misses)
    assert running.key == "cedar"
    assert "pkg/other.py broke it once" in running.reason.text


@pytest.mark.parametrize("file", ["pkg/latest.py", "pkg/contest/rules.py", "pkg/inspect.py"])
def test_a_word_that_only_holds_test_is_no_test(file):
    assert not is_test(file)
