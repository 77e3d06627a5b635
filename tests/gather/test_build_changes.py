"""What real builds compare with, in the clones that agents really have."""

import os
import shutil

import pytest

from bk_dynamic.external.git import Git
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import BuildChanges
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import WorkTree
from bk_dynamic.model.build import Build
from tests.support.buildkite import TOKEN
from tests.support.repo import CONFIG, step

PULL_REQUEST = {"BRANCH": "change", "PULL_REQUEST": "1", "PULL_REQUEST_BASE_BRANCH": "main"}
COMPLETE = {"bk-dynamic:lane:merge": "complete"}


def changes(clone, env=None, **variables):
    build = Build((env or {}) | {f"BUILDKITE_{name}": value for name, value in variables.items()})
    git = Git(str(clone.path))
    return BuildChanges(git, Rest(build.env), load_project(WorkTree(git), CONFIG), build).of_lane("merge", {})


def empty_commits(repo, number):
    branch, tip = repo.git("symbolic-ref", "HEAD"), repo.git("rev-parse", "HEAD")
    one = f"commit {branch}\ncommitter T <t@example.invalid> 1700000000 +0000\ndata 1\nx\n"
    assert (
        repo.spawn("fast-import", "--quiet", command=["git"], stdin=f"{one}from {tip}\n" + one * (number - 1)).status
        == 0
    )


@pytest.fixture
def origin(repo):
    repo.project([step("src", ["src/"])]).commit({"README.md": "0"})
    return repo


@pytest.mark.parametrize("branch", ["change", "fix/c++", "owner:branch", "main"])
def test_every_commit_of_a_pull_request_counts_and_a_leftover_does_not(origin, tmp_path, branch):
    origin.branch().commit({"src/a.py": ""})
    origin.commit({"README.md": "1"})
    clone = origin.clone(tmp_path / "clone").write({"leftover": ""})
    assert changes(clone, **PULL_REQUEST | {"BRANCH": branch}).files == ["README.md", "src/a.py"]


def test_a_single_branch_clone_fetches_the_target(origin, tmp_path):
    origin.branch("feature-x").commit({"theirs": ""})
    origin.branch().commit({"mine": ""})
    clone = origin.clone(tmp_path / "clone", "--single-branch")
    assert changes(clone, **PULL_REQUEST | {"PULL_REQUEST_BASE_BRANCH": "feature-x"}).files == ["mine"]
    missing = changes(clone, **PULL_REQUEST | {"PULL_REQUEST_BASE_BRANCH": "--gone"})
    assert (missing.files, "--gone could not be fetched" in missing.how) == (None, True)


def test_a_stale_target_is_refreshed_and_if_it_cannot_be_a_revert_still_counts(origin, tmp_path):
    clone = origin.clone(tmp_path / "clone")
    origin.commit({"README.md": "1", "theirs": ""})
    origin.branch().commit({"README.md": "0"})
    clone.git("fetch", "-q", "origin", "change")
    clone.git("checkout", "-q", "FETCH_HEAD")
    clone.git("remote", "set-url", "origin", tmp_path / "unreachable")
    assert changes(clone, **PULL_REQUEST).files == ["README.md", "theirs"]
    clone.git("remote", "set-url", "origin", origin.path)
    assert changes(clone, **PULL_REQUEST).files == ["README.md"]


@pytest.mark.parametrize(("ahead", "behind", "files"), [(1, 3, ["mine"]), (120, 200, ["mine"]), (1, 2100, None)])
def test_a_shallow_clone_is_deepened_within_a_bound(origin, tmp_path, ahead, behind, files):
    origin.branch().commit({"mine": ""})
    empty_commits(origin, ahead)
    origin.git("checkout", "-q", "main")
    origin.commit({"theirs": ""})
    empty_commits(origin, behind)
    found = changes(origin.clone(tmp_path / "clone", "--depth=1", "--branch=change"), **PULL_REQUEST)
    assert found.files == files
    assert files or "within 2,000 commits" in found.how


def test_queue_parent_tag_and_schedule(origin, tmp_path):
    base = origin.project([], default_branch_base="parent").commit()
    origin.commit({"first": ""})
    origin.commit({"second": ""})
    clone = origin.clone(tmp_path / "clone", "--depth=1")
    queue = {"BRANCH": "gh-readonly-queue/main/pr-1", "MERGE_QUEUE_BASE_COMMIT": base, "GIT_DIFF_BASE": base}
    assert changes(clone, **queue).files == ["first", "second"]
    assert changes(clone, BRANCH="main").files == ["second"]
    assert changes(clone, BRANCH="v1", TAG="v1").files is None
    assert changes(clone, BRANCH="main", SOURCE="schedule").files is None
    assert "already in main" in changes(clone, **PULL_REQUEST).how


@pytest.mark.parametrize("named", [{"MERGE_QUEUE_BASE_BRANCH": "main"}, {"GIT_DIFF_BASE": "main"}])
def test_a_merge_queue_also_tests_the_entries_ahead(origin, tmp_path, named):
    ahead = origin.branch("gh-readonly-queue/main/pr-2").commit({"ahead": ""})
    origin.commit({"mine": ""})
    queue = {"BRANCH": "gh-readonly-queue/main/pr-2", "MERGE_QUEUE_BASE_COMMIT": ahead, **named}
    assert changes(origin.clone(tmp_path / "clone", "--depth=1"), **queue).files == ["ahead", "mine"]


def test_every_merge_base_counts(origin, tmp_path):
    mine = origin.branch().commit({"mine": ""})
    origin.git("checkout", "-q", "main")
    theirs = origin.commit({"theirs": ""})
    origin.git("merge", "-q", "--no-edit", mine)
    origin.git("checkout", "-q", "change")
    origin.git("merge", "-q", "--no-edit", theirs)
    found = changes(origin.clone(tmp_path / "clone"), **PULL_REQUEST)
    assert (found.files, "1 other merge base" in found.how) == (["mine", "theirs"], True)
    assert origin.plan("main...change").changes["files"] == ["mine", "theirs"]


@pytest.mark.parametrize(
    ("script", "said"), [("exit 128", "failed"), ("sleep 60", "no answer in 2 s"), ("kill -9 $$", "killed")]
)
def test_a_faulty_git_makes_the_changes_unknown(origin, program, monkeypatch, script, said):
    origin.branch().commit({"mine": ""})
    program("git", f'[ "$1" = diff ] && {{ echo partial; {script}; }}\nexec {shutil.which("git")} "$@"')
    monkeypatch.setenv("BK_DYNAMIC_GIT_TIMEOUT", "2")
    found = changes(origin, **PULL_REQUEST)
    assert (found.files, said in found.how) == (None, True)


class TestLastGreen:
    @pytest.fixture
    def line(self, origin, server):
        """A passed. B edits src/, and C the docs."""
        first = server.new_build(origin.git("rev-parse", "HEAD"), state="passed", meta_data=COMPLETE)
        second = server.new_build(origin.commit({"src/a.py": ""}), state="canceled", meta_data=COMPLETE)
        head = server.new_build(origin.commit({"README.md": "1"}))

        def find(clone=origin, **env):
            return changes(clone, server.job(head) | {"BUILDKITE_API_TOKEN": TOKEN} | env)

        return first, second, find

    def test_a_cancelled_build_is_passed_over_in_a_shallow_clone_too(self, line, origin, tmp_path):
        first, _, find = line
        for found in (find(), find(origin.clone(tmp_path / "clone", "--depth=1"))):
            assert (found.base, found.files) == (first.commit, ["README.md", "src/a.py"])

    @pytest.mark.parametrize(
        ("fields", "counts"),
        [
            ({}, True),
            ({"meta_data": {"bk-dynamic:lane:nightly": "complete"}}, False),
            ({"pull_request": {"id": "1"}}, False),
            ({"commit": "f" * 40}, False),
            ({"blocked": True, "jobs": ["bk-dynamic-offer-a"]}, True),
            ({"state": "blocked", "jobs": ["bk-dynamic-offer-a"]}, True),
            ({"blocked": True, "jobs": ["bk-dynamic-offer-a", "deploy"]}, False),
            ({"blocked": True, "jobs": ["bk-dynamic-offer-a", {"type": "script", "state": "failed"}]}, False),
        ],
    )
    def test_which_builds_count(self, line, fields, counts):
        first, second, find = line
        jobs = [
            job if isinstance(job, dict) else {"type": "manual", "state": "blocked", "step_key": job}
            for job in fields.get("jobs", ())
        ]
        second.state, second.extra = fields.get("state", "passed"), fields | {"jobs": jobs}
        assert find().base == (second if counts else first).commit

    def test_paging(self, line, server):
        first, second, find = line
        for _ in range(230):
            server.new_build(second.commit, state="passed")
        assert find().base == first.commit
        assert len(server.requests) == 3

    def test_a_rebuild_a_force_push_and_no_build(self, line, server, origin):
        first, _, find = line
        again = server.new_build(origin.git("rev-parse", "HEAD"), state="passed", meta_data=COMPLETE)
        assert "rebuild" in find().how
        again.commit = first.commit = "e" * 40
        assert "force-push" in find().how
        again.state = first.state = "failed"
        assert find()[:2] == (None, "no earlier build of main passed with the whole lane merge")

    @pytest.mark.parametrize(
        ("fault", "said"),
        [
            (401, "401"),
            (403, "scope"),
            (429, "429"),
            (500, "500"),
            ("hang", "timeout"),
            ("killed", "could not be reached"),
        ],
    )
    def test_api_faults_are_named_and_retries_bounded(self, line, server, fault, said):
        server.fail("/v2/", fault, times=99)
        found = line[2](BK_DYNAMIC_API_TIMEOUT="2")
        assert (found.files, said in found.how, TOKEN in found.how) == (None, True, False)
        assert len(server.requests) <= 3

    def test_a_passing_fault_is_retried(self, line, server):
        server.fail("/v2/", 429)
        assert line[2]().base == line[0].commit

    def test_no_token_a_token_with_a_newline_and_a_dead_server(self, line):
        assert "no API token" in line[2](BUILDKITE_API_TOKEN="").how
        assert "secret" not in line[2](BUILDKITE_API_TOKEN="secret\nx").how
        assert "could not be reached" in line[2](BK_DYNAMIC_API_URL=os.environ["BK_DYNAMIC_API_URL"]).how
