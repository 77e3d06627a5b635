"""What each kind of changed file means, for a record that is written out here."""

import warnings

import pytest

from bk_dynamic.model.recording import RecordedTest, Recording, Row
from bk_dynamic.reuse_tests.choice import ReuseLimits, choose
from bk_dynamic.reuse_tests.commands import unseen_use
from bk_dynamic.reuse_tests.records import TestRecord, write_record
from bk_dynamic.reuse_tests.sources import Changed, Code
from bk_dynamic.syntax.shell.walk import walk
from tests.reuse_tests.written import FAR, IT, NEAR, STRANGER, choice_after, running
from tests.support.recording import choice_between

FILES = {"tests/test_a.py": b"def test_a(): pass\n", "tests/spare.py": b"", "tools/build.py": b""}
TEST = RecordedTest("c", "tests/test_a.py::test_a")


def record(targets):
    touched = {
        "test\tc\ttests/test_a.py::test_a": {"collect\ttests/test_a.py", "function\ttests/test_a.py\ttest_a"},
        "collect\ttests/test_a.py": {"import\ttests/test_a.py"},
        "import\ttests/test_a.py": {"function\ttests/test_a.py\t"},
    }
    return TestRecord(
        write_record(Recording("3.12.1", targets, ["test_*.py"], {TEST: Row("passed", 1.0, 100)}, touched))
    )


@pytest.mark.parametrize(
    ("target", "path", "outcome"),
    [
        ("tests", "tests/test_new.py", "a job"),
        ("tests/test_a.py", "tests/test_new.py", "a job"),  # As `pytest tests/test_*.py` is recorded.
        ("tests/test_a.py", "tests/check_new.py", "a job"),
        ("tests", "tests/spare.py", "nothing"),
        (".", "tools/build.py", "all"),
        ("tests", "tests/__init__.py", "all"),
        ("tests", "pyproject.toml", "all"),
    ],
)
def test_a_file_that_no_test_used(target, path, outcome):
    choice = choice_between(record([target]), FILES, FILES | {path: b"x = 1\n"})
    assert outcome_of(choice) == outcome


def outcome_of(choice):
    return "all" if choice.whole else "nothing" if choice.nothing_to_run else "a job"


@pytest.mark.parametrize(
    ("files", "path", "options", "outcome"),
    [
        ({}, "tests/deep/conftest.py", {"watched": False}, "all"),
        ({}, "conftest.py", {"watched": False}, "all"),
        ({}, "tests/deep/test_new.py", {"watched": False}, "a job"),
        ({}, "tests/deep/test_new.py", {"watched": False, "targets": ["."]}, "a job"),
        ({}, "tests/deep/new.py", {"watched": False, "patterns": ["deep/*.py"]}, "a job"),
        (
            {},
            "tests/deep/test_new.py",
            {"targets": [NEAR, FAR]},
            "a job",
        ),  # As `pytest tests/**/test_*.py` is recorded.
        ({"tests/checks.py": ""}, "tests/checks.py", {"targets": ["tests/checks.py"]}, "a job"),
        ({}, "lib/new.py", {"targets": ["lib/old.py"]}, "all"),
        ({}, "tests/cases.json", {}, "all"),
    ],
)
def test_a_file_that_may_change_what_pytest_collects(files, path, options, outcome):
    assert outcome_of(choice_after(files, {path: "x = 1"}, **options)) == outcome


@pytest.mark.parametrize(
    ("path", "touched", "watched", "outcome"),
    [
        ("pkg/table.json", [], True, "all"),
        ("pkg/table.json", ["read pkg/table.json"], True, "all"),
        ("data/cases.json", ["read data/cases.json"], False, "all"),
        ("data/cases.json", [], False, "nothing"),
        ("data/cases.json", ["listed data"], False, "nothing"),
        ("requirements-dev.txt", [], False, "all"),
        ("requirements/test.txt", [], False, "all"),
        ("uv.lock", [], False, "all"),
        ("tests/requirements.in", [], False, "all"),
        ("setup.py", [], False, "all"),
        ("docs/requirements.txt", [], False, "nothing"),
    ],
)
def test_an_input_that_is_not_python_runs_the_whole_step(path, touched, watched, outcome):
    assert outcome_of(choice_after({path: "41"}, touched={IT: touched}, watched=watched)) == outcome


@pytest.mark.parametrize(
    ("path", "text", "touched", "outcome"),
    [
        ("pyproject.toml", "[tool.ruff.lint]\nwidth = 41", "settings", "nothing"),
        ("pyproject.toml", "[project]\nname = 'a'\n#+[tool.mypy]", "settings", "nothing"),
        ("setup.cfg", "[mypy-torch.*]\na = 41\n[flake8]\nb = 41", "settings", "nothing"),
        ("pyproject.toml", "[tool.ruff]\nwidth = 41", "read", "all"),
        ("pyproject.toml", "[tool.pytest.ini_options]\ntimeout = 41", "settings", "all"),
        ("pyproject.toml", "[tool.unheard-of]\nsize = 41", "settings", "all"),
        ("pyproject.toml", "[tool.ruff]\n#+[", "settings", "all"),
        ("tox.ini", "[pytest]\ntimeout = 41", "settings", "all"),
    ],
)
def test_the_settings_of_linters_are_no_input(path, text, touched, outcome):
    assert outcome_of(choice_after({path: text}, touched={"session": [f"{touched} {path}"]})) == outcome


@pytest.mark.parametrize(
    ("folder", "edits"),
    [("pkg/data", {"pkg/data/a.{}": None}), ("pkg/data", {"pkg/data/new/b.{}": ""}), ("pkg", {"pkg/data/a.{}": None})],
)
def test_an_entry_that_comes_or_goes_reaches_those_who_listed_its_folder(folder, edits):
    def choice(kind):
        files = {path.replace("pkg", "top").format(kind): text for path, text in edits.items()}
        touched = {IT: [f"listed {folder.replace('pkg', 'top')}"]}
        return choice_after({f"top/data/a.{kind}": ""}, files, touched, watched=False)

    assert [test.id for test in choice("py").running] == [f"{NEAR}::it"]
    assert choice("txt").whole


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("from pkg import m\nm.SIZE = 5", "all"),
        ("import os\ndef test_a(): os.environ['A'] = '1'", "all"),
        ("import os\ndef test_a(): os.environ.pop('A')", "all"),
        ("def test_a():\n    from os import environ\n    del environ['A']", "all"),
        ("import os\ndef test_a(tmp_path): os.chdir(tmp_path)", "all"),
        ("import lib\nclass TestA:\n    def test_a(self): lib.set_default_type(1)", "all"),
        ("from unittest import mock\ndef test_a(): mock.patch('a.b').start()", "all"),
        ("from pkg.m import ALL\ndef test_a(): ALL.append(1)", "all"),
        ("def test_a(monkeypatch): monkeypatch.setenv('A', '1')", "a job"),
        ("import os, lib\ndef test_a(): lib.add(1, 2); lib.set_seed(0); os.remove('a')", "a job"),
        ("import os\ndef it():\n    os.environ['A'] = '1'\n    yield\n    del os.environ['A']", "a job"),
        ("SEEN = []\ndef test_a(): SEEN.append(1)", "a job"),
    ],
)
def test_a_new_test_that_leaves_state_behind_runs_the_whole_step(text, outcome):
    assert outcome_of(choice_after({}, {"tests/test_new.py": text})) == outcome


def test_only_the_edited_part_of_a_test_module_counts_as_leaving_state_behind():
    leaks = "import os\ndef leak(): os.environ['A'] = '1'\n"
    assert running({FAR: leaks + "def stranger(): return 41"}) == {"stranger"}
    assert choice_after({FAR: leaks + "#+def test_a(): leak()"}).whole
    assert choice_after({FAR: leaks}, {FAR: "import os"}).whole


def test_a_module_that_a_new_test_is_the_first_to_import_may_leave_state_behind():
    files = {"top/patches.py": "import os\nos.environ['A'] = '1'"}
    assert choice_after(files, {"tests/test_new.py": "from top import patches"}).whole
    assert not choice_after(files, {"tests/test_new.py": "from other import patches"}).whole


@pytest.mark.parametrize("body", ["m.configure(5)", "engine.size = 5", "engine.resize(5)"])
def test_a_new_test_reaches_those_who_read_what_it_sets(body):
    module = "def configure(a):\n    global SIZE\n    SIZE = a\ndef use(): SIZE\ndef resize(self, a): self.size = a"
    edits = {"tests/test_new.py": f"from pkg import m\ndef test_a(engine): {body}"}
    assert running({"pkg/m.py": module}, edits, {IT: ["fixture . engine"], "fixture . engine": []}) == {"it"}


def test_a_test_takes_along_the_test_whose_work_it_uses():
    assert running({"pkg/m.py": "def use(): return 41"}, touched={IT: [STRANGER]}) == {"it", "stranger"}


def test_without_cut_files_a_files_tests_run_together():
    assert running({"pkg/m.py": "def use(): return 41"}, cut_files=False) == {"it", "importer", "quickest"}


def test_a_step_that_measures_coverage_runs_whole():
    assert "coverage" in choice_after({}, touched={"session": ["coverage"]}).whole.text


def test_past_its_deadline_a_step_runs_whole():
    assert "too long" in choice_after({"pkg/m.py": "def use(): return 41"}, is_late=lambda: True).whole.text


@pytest.mark.parametrize("text", ["return", "x = 1 is 1", "x = '\\d'"])
def test_a_module_that_no_test_imports_still_has_to_compile(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The planner's own settings say nothing of the job's.
        assert choice_after({"tests/spare.py": ""}, {"tests/spare.py": text}).whole


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items): return 41",
        "#+def pytest_collection_modifyitems(items): pass",
        "#+from far.hooks import pytest_collection_modifyitems",
    ],
)
def test_a_hook_in_any_conftest_runs_the_whole_step(conftest):
    assert choice_after({"far/conftest.py": conftest}).whole


@pytest.mark.parametrize("dependent", ["collect tests/test_c.py", "import tests/deep/conftest.py"])
def test_a_job_starts_if_what_had_no_tests_may_now_have_some(dependent):
    touched = {dependent: ["read tests/cases.py"]}
    choice = choice_after({"tests/cases.py": "41"}, touched=touched)
    assert (outcome_of(choice), choice.running) == ("a job", {})


def test_a_program_that_we_cannot_see_into_may_use_any_file_that_is_watched_or_recorded():
    touched = {IT: ["program make"]}
    assert running({"tests/spare.py": "x = 41"}, touched=touched) == {"it"}
    assert running({"pkg/m.py": "# 41"}, touched=touched, watched=False) == {"it"}
    assert running({"tests/spare.py": "x = 41"}, touched=touched, watched=False) == set()


@pytest.mark.parametrize(("ignored", "tests"), [("sh", set()), ("ma*", set()), ("git", {"it"})])
def test_a_program_may_be_ignored_by_its_name_or_by_that_of_its_shell(ignored, tests):
    assert running({"tests/spare.py": "x = 41"}, touched={IT: ["program sh make"]}, ignore_programs=[ignored]) == tests


@pytest.mark.parametrize("dependency", ["fault", "server"])
def test_a_test_that_the_recorder_lost_track_of_or_that_talks_to_a_foreign_server_always_runs(dependency):
    assert running({}, touched={IT: [dependency]}) == {"it"}


def test_a_file_that_the_steps_paths_miss_is_named_if_it_reaches_a_test():
    assert choice_after({"pkg/m.py": "def use(): return 41"}, watched=False).reached_by == {"pkg/m.py"}
    assert choice_after({"pkg/m.py": "SIZE = 41"}, watched=False).reached_by == {"pkg/m.py"}
    assert choice_after({"pkg/m.py": ""}, {"pkg/m.py": "("}, watched=False).reached_by == {"pkg/m.py"}


@pytest.mark.parametrize("unread", ["before", "now"])
def test_a_module_that_cannot_be_read_runs_the_whole_step(unread):
    old = FILES | {"tests/test_a.py": b"import os\n"}
    now = FILES | {"tests/test_a.py": None if unread == "now" else b""}
    changed = Changed(Code(now, now.get), ["tests/test_a.py"], [], ({} if unread == "before" else old).get)
    assert choose(record(["tests"]), changed, ReuseLimits([])).whole


def test_a_pass_serves_until_it_is_too_old():
    unchanged = Changed(Code(FILES, FILES.get), [], [], FILES.get)
    assert choose(record(["tests"]), unchanged, ReuseLimits([], oldest=100)).left_out == [TEST]
    assert choose(record(["tests"]), unchanged, ReuseLimits([], oldest=101)).left_out == []


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        ("python gen.py", True),
        ("cp pkg/a.json out", False),
        ("PYTHONPATH=. python gen.py", False),
        ("python -I gen.py", False),
    ],
)
def test_another_command_may_use_a_changed_file_unseen(script, seen):
    commands = walk(f"{script}\npytest", {"PATH": "\2", "PYTHONPATH": "\2"}, lambda *_: None)
    assert (unseen_use(commands, ["pkg/a.json"]) == "") == seen
