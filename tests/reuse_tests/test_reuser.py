"""When a step's record may leave its tests out, and when it selects the step."""

import pytest

from tests.reuse.past import Past
from tests.support.repo import STEPS, step

FILES = {
    "tests/test_a.py": "def test_code(): pass\ndef test_data(): pass\n",
    "pkg/__init__.py": "",
    "pkg/a.py": "def used(): return 1\ndef unused(): return 1\n",
    "data/a.txt": "1",
    "cases/a.txt": "1",
}
TOUCHED = {"test_code": ["function\tpkg/a.py\tused"], "test_data": ["read\tdata/a.txt", "listed\tcases"]}
USED = {"pkg/a.py": "def used(): return 2\ndef unused(): return 1\n"}
UNUSED = {"pkg/a.py": "def used(): return 1\ndef unused(): return 2\n"}
TEST = step("t", ["pkg/", "tests/"], command="pytest tests")
NARROW = TEST | {"source_file_dependencies": ["tests/"]}


@pytest.fixture
def start(repo):
    def project(*steps, files=None, **config):
        repo.project(list(steps or [TEST]), **{"reuse": "tests"} | config).commit(FILES | (files or {}))
        return Past(repo)

    return project


def whole(plan, key="t"):
    """Why all of the step's tests run."""
    assert key in plan.running
    return plan.step(key)["tests"]["all"]


@pytest.mark.parametrize(("passed", "running"), [(True, set()), (False, {"t"})])
def test_a_step_with_no_test_left_needs_a_job_unless_it_passed(start, passed, running):
    assert start().recorded("t", TOUCHED, passed).plan(UNUSED).running == running


@pytest.mark.parametrize(
    ("fields", "config", "options", "said"),
    [
        ({"reuse": False}, {}, [], "reuse: false"),
        ({}, {}, ["--only=t"], "asked for whole"),
        ({}, {"lanes": {"ready": {"files": STEPS, "when": [{"if": "true", "run": "all"}]}}}, [], "asked for whole"),
    ],
)
def test_a_step_that_is_never_reused_runs_whole(start, fields, config, options, said):
    assert said in whole(start(TEST | fields, **config).recorded("t", TOUCHED).plan(UNUSED, *options))


def test_a_step_runs_whole_for_one_that_needs_it_however_indirectly(start):
    past = start(TEST, step("between", ["other/"], depends_on="t"), step("last", ["pkg/"], depends_on="between"))
    assert whole(past.recorded("t", TOUCHED).plan(UNUSED)) == "between needs it"


def test_an_optional_step_keeps_its_button_whatever_has_passed(start):
    past = start(TEST | {"optional": True}).recorded("t", TOUCHED).ran("t")
    assert [past.plan(files).offered for files in (UNUSED, FILES)] == [{"t"}, {"t"}]


@pytest.mark.parametrize("key", ["t", "m-t"])
def test_run_all_and_fallback_run_it_whole_though_its_tests_only_read_the_file(start, key):
    mirrors = {"m": {"device": "large", "run_all": ["pkg/m.txt"]}}
    config = {"run_all": ["pkg/all.txt"], "fallback": ["pkg/ci.txt"], "mirrors": mirrors}
    names = ["pkg/all.txt", "pkg/ci.txt"] if key == "t" else ["pkg/m.txt"]
    files, hardware = dict.fromkeys(names, "1"), {"presets": {"large": {"agents": {"queue": "q"}}}}
    past = start(TEST | {"mirror": {"m": {}}}, files=files, hardware=hardware, **config)
    past.recorded(key, TOUCHED | {"test_data": [f"read\t{name}" for name in names]})
    for name in names:
        assert f"{name}, which is in run_all or fallback" in whole(past.plan(files | {name: "2"}), key)


def test_a_changed_link_runs_it_whole(start, repo):
    past = start(files={"pkg/a.txt": "1"}).recorded("t", TOUCHED | {"test_data": ["read\tpkg/a.txt"]})
    (repo.path / "pkg/a.txt").unlink()
    (repo.path / "pkg/a.txt").symlink_to("../data/a.txt")
    assert "is a link" in whole(past.plan({}))


def test_a_changed_file_that_another_command_names_runs_it_whole(start):
    past = start(TEST | {"command": "cp pkg/a.py out.py\npytest tests"}).recorded("t", TOUCHED)
    assert "uses it" in whole(past.plan(UNUSED))


def test_a_record_from_before_a_loss_in_the_store_does_not_serve(start):
    assert "has been lost" in whole(start().recorded("t", TOUCHED).lost_something().plan(UNUSED))


def test_a_record_of_an_unknown_commit_does_not_serve(start):
    assert "lacks the commit" in whole(start().recorded("t", TOUCHED, commit="1" * 40).plan(UNUSED))


def test_the_default_branch_runs_every_test_and_says_what_a_pull_request_would(start):
    plan = start().recorded("t", TOUCHED).plan(UNUSED, "--event=push")
    assert whole(plan) == "the default branch runs every test"
    assert plan.step("t")["tests"]["pull_request"]["run"] == 0


def test_the_default_branch_runs_a_step_for_any_change_to_a_file_of_its_record(start):
    assert start(NARROW).recorded("t", TOUCHED).plan(UNUSED, "--event=push").why("t") == "recorded"


@pytest.mark.parametrize(
    ("files", "tests"),
    [
        (USED, "run"),
        ({"data/a.txt": "2"}, "all"),
        ({"cases/b.txt": "1"}, "all"),
        (UNUSED, ""),
        ({"cases/a.txt": "2"}, ""),
    ],
    ids=["code", "data", "listing", "unused code", "same listing"],
)
def test_what_its_tests_use_selects_a_step_and_voids_its_pass_though_its_paths_miss_it(start, files, tests):
    plan = start(NARROW).recorded("t", TOUCHED).ran("t").plan(files)
    assert plan.running == ({"t"} if tests else set())
    assert next(iter(plan.step("t").get("tests", {})), "") == tests


def test_requirements_void_a_pass_though_the_steps_paths_miss_them(start):
    past = start(files={"requirements.txt": "a"}).recorded("t", TOUCHED).ran("t")
    past.repo.commit(USED | {"requirements.txt": "b"})
    assert "requirements.txt changed" in whole(past.plan(FILES))


def test_code_that_the_step_builds_its_package_with_runs_it_whole(start):
    past = start(TEST | {"command": "pip install .\npytest tests"}, files={"setup.py": "import pkg.a"})
    assert "builds its package" in whole(past.recorded("t", TOUCHED).plan(UNUSED))


def test_a_record_that_cannot_say_which_tests_use_the_file_selects_its_step(start):
    plan = start(NARROW).recorded("t", TOUCHED).lost_something().plan(UNUSED)
    assert (plan.why("t"), "has been lost" in whole(plan)) == ("recorded", True)


@pytest.mark.parametrize(("earlier", "files"), [({"data/a.txt": "2"}, USED), ({"tests/test_new.py": ""}, UNUSED)])
def test_another_change_since_the_record_hides_no_file_that_selects_the_step(start, earlier, files):
    past = start(NARROW).recorded("t", {"test_code": [*TOUCHED["test_code"], *TOUCHED["test_data"]]})
    past.repo.commit(earlier)
    assert past.plan(files).why("t") == "recorded"


def test_a_record_starts_no_deploy(start):
    assert start(NARROW | {"deploys": True}).recorded("t", TOUCHED).plan(USED).running == set()
