"""Paths that are watched through symbolic links, and within submodules."""

import pytest

from tests.support.repo import STEPS, Repo, step


def link(repo, links):
    for name, target in links.items():
        (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / name).unlink(missing_ok=True)
        (repo.path / name).symlink_to(target)
    return repo


@pytest.mark.parametrize(
    ("links", "entry"),
    [
        ({"pkg/configs": "../shared/configs"}, "pkg/configs/"),
        ({"pkg/configs": "../shared/configs"}, "pkg/"),
        ({"pkg/configs": "../shared/configs"}, "pkg/configs/a.yml"),
        ({"pkg/configs": "../shared"}, "pkg/**/*.yml"),
        ({"pkg/a.yml": "../shared/configs/a.yml"}, "pkg/a.yml"),
        ({"pkg/one": "../two", "two": "shared"}, "pkg/one/configs/"),
        ({"pkg/up": "..", "pkg/again": "."}, "pkg/up/shared/"),
    ],
)
def test_a_change_to_the_target_runs_the_step(repo, links, entry):
    link(repo.project([step("a", [entry]), step("b", ["other/"])]), links).commit({"shared/configs/a.yml": "1"})
    repo.branch().commit({"shared/configs/a.yml": "2"})
    for plan in (repo.plan("main...change"), repo.plan(["shared/configs/a.yml"])):
        assert plan.running == {"a"}
        assert plan.unwatched == []
        assert plan.changes["files"] == ["shared/configs/a.yml"]
        assert plan.step("a")["reason"]["text"].startswith("shared/configs/a.yml, linked as pkg/")


def test_a_linked_file_is_no_docs_change_and_an_exclusion_goes_by_the_watched_name(repo):
    steps = [step("data", ["pkg/"]), step("code", ["pkg/", "!pkg/data/"]), step("all")]
    link(repo.project(steps, skip_if_only=["docs/"]), {"pkg/data": "../docs/samples"}).commit({"docs/samples/a": "1"})
    assert repo.plan(["docs/samples/a"]).running == {"data", "all"}
    assert repo.plan(["docs/b"]).running == set()


@pytest.mark.parametrize("change", ["points elsewhere", "is deleted"])
def test_a_link_to_a_folder_that_changes_may_have_changed_anything_behind_it(repo, change):
    steps = [step("path", ["current/a.py"]), step("glob", ["**/a.py"]), step("on", ["via/"]), step("no", ["v1/"])]
    link(repo.project(steps), {"current": "v1", "via": "current/sub"}).commit({"v1/a.py": "", "v2/a.py": ""})
    repo.branch()
    link(repo, {"current": "v2"}) if change == "points elsewhere" else (repo.path / "current").unlink()
    repo.commit()
    assert repo.plan("main...change").running == {"path", "glob", "on"}


def test_a_link_to_a_file_is_only_that_file(repo):
    link(repo.project([step("py", ["**/*.py"])]), {"NOTES": "a.txt"}).commit({"a.txt": ""})
    assert repo.plan(["NOTES"]).running == set()


@pytest.fixture
def bump(repo, tmp_path):
    def make(steps, **config):
        inner = Repo(tmp_path / "inner")
        inner.commit({"include/gemm.h": "1", "steps.yml": [step("theirs", ["x/"])]})
        repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "third_party/lib")
        repo.project(steps, **config).commit()
        inner.commit({"include/gemm.h": "2"})
        repo.branch().git("-C", "third_party/lib", "pull", "-q")
        repo.commit()
        return repo.plan("main...change")

    return make


def test_a_submodule_that_moves_matches_all_that_could_lie_in_it(bump):
    inside = ["third_party/lib/include/", "third_party/lib/**", "**/*.h", "third_party/*/include/*.h", "third_party/"]
    outside = ["third_party/lib2/", "third_party/*.h", "src/**", "*/*/*/*/".join("ab")]
    steps = [step(f"in{n}", [entry, "!**/*.md"]) for n, entry in enumerate(inside)]
    steps += [step(f"out{n}", [entry]) for n, entry in enumerate(outside)] + [step("out", ["**", "!third_party/"])]
    assert bump(steps, skip_if_only=["**/*.md"]).running == {f"in{n}" for n in range(len(inside))}


def test_a_submodule_that_holds_step_files_may_have_edited_them(bump):
    assert bump([step("mine", ["x/"])], lanes={"ready": [STEPS, "third_party/lib/steps.yml"]}).running == {"theirs"}


def test_a_fallback_file_does_not_select_a_step_under_another_name(repo):
    steps = [step("a", ["a/"]), step("b", ["b/"])]
    link(repo.project(steps, fallback=["ci/"]), {"a/run.sh": "../ci/run.sh"}).commit({"ci/run.sh": ""})
    assert repo.plan(["ci/run.sh"]).running == {"a", "b"}


@pytest.mark.parametrize("target", [".", "shared"])
def test_a_link_keeps_the_rest_of_the_name(repo, target):
    name = "shared/a.yml".removeprefix(f"{target}/")
    steps = [step("a", [f"view/{name}"]), step("b", ["view/b.yml"])]
    link(repo.project(steps), {"view": target}).commit({"shared/a.yml": ""})
    assert repo.plan(["shared/a.yml"]).running == {"a"}


def test_a_submodule_that_moves_is_seen_through_a_link_to_it_or_into_it(repo, bump):
    link(repo, {"lib": "third_party/lib", "headers": "third_party/lib/include"})
    steps = [step("to", ["lib/include/gemm.h"]), step("into", ["headers/gemm.h"]), step("no", ["library/"])]
    assert bump(steps).running == {"to", "into"}


def test_a_step_that_watches_only_a_part_of_a_submodule_runs_when_it_moves(bump):
    assert bump([step("a", ["third_party/lib/include/"])], skip_if_only=["third_party/lib/docs/"]).running == {"a"}


def test_a_change_is_seen_through_a_chain_of_links(repo):
    steps = [step("a", ["outer/a.yml"]), step("b", ["outer/b.yml"])]
    link(repo.project(steps), {"outer": "view/inner", "view": "tree", "tree/inner": "../shared"})
    repo.commit({"shared/a.yml": ""})
    assert repo.plan(["shared/a.yml"]).running == {"a"}


@pytest.mark.parametrize("instead", [{}, {"current": "v1"}], ids=["deleted", "now a plain file"])
def test_the_only_link_going_changes_all_that_was_behind_it(repo, instead):
    link(repo.project([step("a", ["current/a.py"])]), {"current": "v1"}).commit({"v1/a.py": ""})
    (repo.branch().path / "current").unlink()
    repo.commit(instead)
    assert repo.plan("main...change").running == {"a"}


@pytest.mark.parametrize(
    ("changed", "entry"), [("current", "current/a.py"), ("third_party/lib", "third_party/lib/a.h")]
)
def test_a_link_or_a_submodule_in_a_list_of_paths_stands_for_all_behind_it(repo, bump, changed, entry):
    if changed == "current":
        link(repo.project([step("a", [entry])]), {"current": "v1"}).commit({"v1/a.py": ""})
    else:
        bump([step("a", [entry])])
    assert repo.plan([changed]).running == {"a"}


@pytest.mark.parametrize("marks", [[], [{"skip_marks": "tests/"}]], ids=["plain", "with skip_marks"])
def test_a_submodule_that_moves_is_no_docs_change(bump, marks):
    assert bump([step("a", ["third_party/"])], skip_if_only=["**/*.md", *marks]).running == {"a"}


@pytest.mark.parametrize("marks", [[], [{"skip_marks": "tests/"}]], ids=["plain", "with skip_marks"])
def test_a_file_in_the_docs_that_is_linked_into_the_code_is_no_docs_change(repo, marks):
    repo.project([step("a", ["pkg/"])], skip_if_only=["docs/", *marks])
    link(repo, {"pkg/data": "../docs/samples"}).commit({"docs/samples/a": "1"})
    repo.branch().commit({"docs/samples/a": "2"})
    assert repo.plan("main...change").running == {"a"}
