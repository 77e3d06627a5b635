"""Which tests a job leaves out, given the planner's list."""

import platform
from pathlib import Path
from types import SimpleNamespace

import pytest

from bk_dynamic.injob.recording.reuse import Reuse
from bk_dynamic.injob.recording.skip_list import entries, listed

TESTS = ["a.py::one", "a.py::three", "a.py::two", "b.py::one"]


def leave(command, left_out):
    return {digest: bits for digest, bits, _ in entries(command, TESTS, left_out)}


@pytest.fixture
def attached(tmp_path_factory, monkeypatch):
    def attached(*arguments, folder=None, **config):
        """As the first pytest command of a new job."""
        folder = folder or tmp_path_factory.mktemp("session")
        plan = {"literals": {"MODE": ["fast", "exact"]}}
        job = SimpleNamespace(plan=plan, start="/checkout", id="", build="", session_folder=lambda _: folder)
        reuse = Reuse()
        reuse.attach(
            SimpleNamespace(invocation_params=SimpleNamespace(dir=Path("/checkout")), **config), job, 1, arguments
        )
        return reuse

    monkeypatch.delenv("MODE", raising=False)
    return attached


@pytest.mark.parametrize("left_out", [{"a.py::one"}, {"a.py::two", "b.py::one"}, set(TESTS), set()])
def test_just_the_listed_tests_are_left_out(left_out):
    assert listed(leave("c", left_out), "c", reversed(TESTS)) == left_out
    assert {test for _, _, spared in entries("c", TESTS, left_out) for test in spared} == left_out


def test_a_file_with_other_tests_than_were_recorded_runs_whole():
    assert listed(leave("c", TESTS), "c", ["a.py::new", *TESTS[1:]]) == {"b.py::one"}


def test_another_python_leaves_nothing_out(attached):
    reuse, names = attached(), dict(enumerate(TESTS))
    plan = {"leave": leave(reuse.command, TESTS), "python": platform.python_version()}
    assert reuse.collected(names, plan) == set(TESTS)
    assert reuse.collected(names, plan | {"python": "3.0.0"}) == set()


def test_a_pass_does_not_serve_a_command_with_other_arguments_or_variables(attached, monkeypatch):
    monkeypatch.setenv("BUILDKITE_COMMIT", "HEAD")
    commands = [attached().command, attached("--against=").command, attached("--against=HEAD").command]
    for mode in ("fast", "exact"):
        monkeypatch.setenv("MODE", mode)
        commands.append(attached().command)
    assert len(set(commands)) == 5


def test_a_worker_goes_by_its_controllers_command(attached, tmp_path):
    assert attached("-n2", folder=tmp_path).command == attached(folder=tmp_path, workerinput={}).command
