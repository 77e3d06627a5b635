import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.buildkite import Buildkite
from tests.support.builds import Pipeline
from tests.support.repo import ROOT, Repo

REAL_AGENT = shutil.which("buildkite-agent")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """Nothing of the build that runs these tests reaches them, and nothing reaches Buildkite."""
    for name in list(os.environ):
        if name.startswith(
            ("BUILDKITE", "OTEL_", "TRACEPARENT", "AWS_", "NIGHTLY", "WEEKLY", "GIT_", "PYTEST_", "PYTHON")
        ):
            if name != "GIT_SSL_CAINFO":
                monkeypatch.delenv(name)
        elif name.startswith("BK_DYNAMIC_") and not name.startswith("BK_DYNAMIC_TEST_"):
            monkeypatch.delenv(name)
    values = {
        "BUILDKITE_AGENT_ENDPOINT": "http://127.0.0.1:9/v3",
        "BK_DYNAMIC_API_URL": "http://127.0.0.1:9/v2",
        "NO_PROXY": "127.0.0.1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TMPDIR": str(tmp_path_factory.getbasetemp()),
        **{
            f"GIT_{who}_{what}": "test@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        },
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def demo(tmp_path):
    shutil.copytree(ROOT / "fixtures/demo", tmp_path / "demo")
    made = Repo(tmp_path / "demo")
    made.commit()
    return made


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a shell script on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def real_agent():
    return REAL_AGENT or pytest.skip("buildkite-agent is not on PATH")


@pytest.fixture
def server():
    made = Buildkite()
    yield made
    made.stop()


@pytest.fixture
def buildkite(server, program):
    """The stand-in server, with the stand-in agent on PATH."""
    program("buildkite-agent", f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -S "{ROOT}/tests/support/agent.py" "$@"')
    return server


@pytest.fixture(params=["stand-in agent", "real agent"])
def either_agent(request, server):
    request.getfixturevalue("real_agent" if request.param == "real agent" else "buildkite")
    return server


@pytest.fixture
def pipeline(repo, server, tmp_path):
    return Pipeline(repo, server, tmp_path / "store")


@pytest.fixture(scope="session")
def job_python():
    """One that can record what tests touch. It needs pytest and pytest-xdist."""
    given = os.environ.get("BK_DYNAMIC_TEST_RECORDING_PYTHON")
    if not given and sys.version_info < (3, 12):
        pytest.skip("recording needs Python 3.12 or newer; name one in BK_DYNAMIC_TEST_RECORDING_PYTHON")
    return Path(given or sys.executable)
