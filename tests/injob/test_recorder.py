"""The recorder beside other tools, on an installed copy, and when things go wrong."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bk_dynamic.injob.recording.log import HEADING
from bk_dynamic.reuse_tests.logs import read_logs
from bk_dynamic.reuse_tests.repository_names import RepositoryNames
from tests.support.recording import choice_between, record_of, run_recording

FILES = {
    "pytest.ini": b"[pytest]\nfilterwarnings = error\n",
    "src/pkg/__init__.py": b"def one(): return 1\ndef two(): return 2\n",
    "tests/test_it.py": b"import pkg\ndef test_one(): assert pkg.one()\ndef test_two(): assert pkg.two()\n",
}
EDITED = FILES | {"src/pkg/__init__.py": b"def one(): return 0\ndef two(): return 2\n"}


@pytest.fixture
def run(tmp_path, job_python):
    def run(script="PYTHONPATH=src pytest -q", files=FILES, python=job_python):
        for path, data in files.items():
            (tmp_path / "repo" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "repo" / path).write_bytes(data)
        return run_recording(tmp_path / "repo", script, files, {"PATH": f"{python.parent}:{os.defpath}"})

    return run


def running(job, old=FILES, new=EDITED):
    choice = choice_between(record_of(job, old), old, new)
    return choice.whole or sorted(test.id.partition("::")[2] for test in choice.running)


def test_an_installed_copy_counts_as_its_source(run):
    job = run("mkdir ../site-packages; cp -r src/pkg ../site-packages; PYTHONPATH=$PYTHONPATH:../site-packages pytest")
    assert running(job) == ["test_one"]


def test_a_test_that_mocks_closes_or_stops_what_the_recorder_uses_keeps_its_result(run):
    tests = b"""import os, sys, pkg
from unittest import mock
def test_mocks():
    with mock.patch("os.open") as opened, mock.patch("os.getcwd") as asked, mock.patch("os.lstat") as looked:
        assert pkg.two() and open("pytest.ini").close() is None
    assert not (opened.called or asked.called or looked.called)
def test_recursion():
    def deeper(): deeper()
    try: deeper()
    except RecursionError: pass
def test_folder_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path); tmp_path.rmdir()
    assert not os.listdir(".")
def test_fork_that_is_lost():
    os.rmdir(under := os.environ["BK_DYNAMIC_UNDER"])
    os.waitpid(os.fork() or os._exit(0), 0); os.mkdir(under)
def test_stops_it(): sys.monitoring.set_events(4, 0)
def test_unseen(): assert pkg.one()
"""
    files = FILES | {"tests/test_it.py": tests}
    job = run(files=files)
    assert job.status == 0, job.output
    assert running(job, files, files) == [
        "test_folder_that_is_gone",
        "test_fork_that_is_lost",
        "test_stops_it",
        "test_unseen",
    ]


def test_a_test_that_spies_on_imports_sees_no_trace_of_the_recorder(run):
    tests = b"""import builtins, pkg
def test_spy(monkeypatch):
    real, seen = __import__, []
    monkeypatch.setattr(builtins, "__import__", lambda name, *rest: seen.append(rest[1]) or real(name, *rest))
    assert pkg.late and not any(seen)
"""
    job = run(
        files=FILES
        | {
            "src/pkg/__init__.py": b"def __getattr__(name):\n import os\n if name != 'late': raise AttributeError\n return os\n",
            "tests/test_it.py": tests,
        }
    )
    assert job.status == 0, job.output


def test_a_python_that_is_not_seen_is_not_taken_for_a_later_one_with_the_same_command(run):
    tests = b"""import subprocess, sys, pkg
SCRIPT = "import sys; sys.path.append('src'); import pkg; assert eval(input())"
def test_unseen(): subprocess.run([sys.executable, "-c", SCRIPT], input=b"pkg.one()", env={}, check=True)
def test_seen(): subprocess.run([sys.executable, "-c", SCRIPT], input=b"pkg.two()", check=True)
def test_other(): assert pkg.two()
"""
    files = {"tests/test_it.py": tests}
    assert running(run(files=FILES | files), FILES | files, EDITED | files) == ["test_seen", "test_unseen"]


def test_the_projects_own_sitecustomize_still_runs(run):
    files = FILES | {"own/sitecustomize.py": b"import sys; sys.customised = True\n"}
    assert run("PYTHONPATH=$PYTHONPATH:own python -c 'import sys; sys.customised'", files).status == 0


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda log: log[:-3], "cut short"),
        (lambda log: log.replace(b"touches\t", b"touches\t9"), "no log"),  # From another version.
        (lambda log: log.replace(b"\tE\n", b"\tD\t99999\tsession\n"), "killed"),
        (lambda log: log.replace(b"\tD\t0\t", b"\tD\t99999\t"), "damaged"),
        (lambda log: log.partition(b"\n")[0] + b"\n", "Python 3.12"),
    ],
)
def test_a_log_with_a_hole_gives_no_record(damage, said):
    log = HEADING.encode() + b'\t\np\tC\tc\t{"python": "3.12.1"}\np\tD\t0\tsession\np\tT\t0\t0\np\tE\n'
    assert read_logs([log], RepositoryNames([], {}.get), "", 0).python == "3.12.1"
    with pytest.raises(ValueError, match=said):
        read_logs([damage(log)], RepositoryNames([], {}.get), "", 0)


def test_an_older_python_runs_its_tests_and_records_nothing(run):
    pythons = [sys.executable, *filter(None, os.environ.get("BK_DYNAMIC_TEST_PYTHONS", "").split(os.pathsep))]
    old = [each for each in pythons if subprocess.run([each, "-c", "import sys; sys.monitoring"]).returncode]
    if not old:
        pytest.skip("every Python at hand can record")
    job = run(python=Path(old[-1]))
    assert job.status == 0, job.output
    assert len(job.ran) == 2, job.output
    with pytest.raises(ValueError, match=r"need Python 3\.12"):
        record_of(job, FILES)
