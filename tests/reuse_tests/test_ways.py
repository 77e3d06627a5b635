"""Real pytest records a project that holds every way, and runs it again once all of them are broken."""

import os

import pytest

from tests.reuse_tests.ways import LIBRARIES, WAYS
from tests.support.recording import choice_between, record_of, run_recording

OTHER = {
    "pytest.ini": b"[pytest]\npythonpath = . site-packages\nfilterwarnings = error\n",
    "tests/test_0.py": b"import p_constant_through_a_library.m, bridge, caller\n",
    "other/__init__.py": b"def other(): return 1\n",
    "tests/test_a_other.py": b"from other import other\ndef test_other(): assert other()\n",
}


def files_of(name, broken=False):
    way, package = WAYS[name], f"p_{name}"

    def spelt(text):
        return "\n".join(
            line if line.lstrip().startswith("@") else line.replace("@", package) for line in text.split("\n")
        ).encode()

    texts = (
        {path: text.replace(way.old, way.new) for path, text in way.files.items()} | way.added if broken else way.files
    )
    return {f"{package}/{path}": spelt(text) for path, text in {"__init__.py": "", **texts}.items()} | {
        f"tests/test_{name}.py": spelt(way.test)
    }


def project(broken=()):
    return OTHER | {path: data for name in WAYS for path, data in files_of(name, name in broken).items()}


def run(folder, files, python, **options):
    libraries = {f"site-packages/{name}": text.encode() for name, text in LIBRARIES.items()}
    for path, data in (files | libraries).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    script = f"{python} -m pytest -q tests --continue-on-collection-errors"
    return run_recording(folder, script, files, {"PATH": os.defpath}, **options)


@pytest.fixture(scope="module")
def record(tmp_path_factory, job_python):
    job = run(tmp_path_factory.mktemp("ways"), project(), job_python)
    assert job.status == 0, job.output
    return record_of(job, project())


def test_every_way_is_really_broken(tmp_path, job_python):
    job = run(tmp_path, project(WAYS), job_python, recording=False)
    assert {test.partition("::")[0] for test in job.failed} == {f"tests/test_{name}.py" for name in WAYS}


@pytest.mark.parametrize("name", WAYS)
def test_each_way_runs_the_test_that_breaks_and_no_stranger(record, name):
    # Without the other ways' files, whose names would lead to this one's tests by chance.
    choice = choice_between(record, OTHER | files_of(name), OTHER | files_of(name, broken=True))
    left_out, own = [test.id for test in choice.left_out], f"tests/test_{name}.py"
    assert [test for test in left_out if test.startswith(own) and "test_it" in test] == []
    by_luck = [test.id for test, cause in choice.running.items() if cause.text.startswith("one test has to import")]
    assert [test for test in by_luck if test.startswith(own) and "test_it" in test] == []
    assert "tests/test_a_other.py::test_other" in left_out, choice.whole
    assert f"{own}::test_first" in left_out or not WAYS[name].spares_first
