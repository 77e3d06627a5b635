"""pytest that another program starts."""

import json

import pytest

from tests.checks.test_audit import TEST, audited
from tests.support.jobs import run_job
from tests.support.repo import step

FILES = {
    **dict.fromkeys(("tests/test_a.py", "tests/test_b.py", "tests/deep/test_c.py", "tests/deep/er/test_d.py"), TEST),
    "in-docker.sh": 'docker run --rm -e HF=1 image timeout 9m bash -c "set -e; pip list; $1"',
    "rewrites.sh": 'COMMANDS=$(echo "$1" | tr -s " ")\neval "$COMMANDS"',
    "prints.sh": 'echo "$1"',
    "ci/here.sh": 'HERE="$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)"\npytest "$HERE/../tests/test_a.py"',
}


def running(repo, command):
    tests = audited(repo.project([step("s", command=command)]).write(FILES))
    assert {test["verdict"] for test in tests.values()} <= {"runs", "orphan"}
    return {name.partition("::")[0]: test["gating"] for name, test in tests.items() if test["verdict"] == "runs"}


@pytest.mark.parametrize(
    "command",
    [
        "find tests -name 'test_a*.py' -print0 | xargs -0 -n1 -I{} pytest '{}'",
        "find tests/ -maxdepth 1 -name 'test_*.py' -not -name test_b.py | sort | xargs pytest",
        "cd tests; find . -mindepth 2 -type f | grep -v er/ | xargs -r -P 2 -n 1 pytest",
        "find tests -path tests/deep/er -prune -o -name '*.py' -print | xargs -I % sh -c 'pytest %'",
        "find tests -name test_a.py -o -name test_b.py -print | xargs pytest",
        "find tests \\( -name test_a.py -o -iname TEST_D.py \\) -exec pytest {} +",
        "find tests/deep -type f -exec pytest {} \\;",
        "pytest $$(find tests/deep -name '*_c.py')",
        "FILES=$$(find tests -name '*_[ab].py' | sort); pytest $$FILES",
        "for f in $$(find tests -name test_d.py); do pytest $$f; done",
        'xs=(tests/test_a.py); xs+=("tests/test_b.py"); pytest "$${xs[@]}"',
        'xs=(a b); for i in "$${!xs[@]}"; do xs[$$i]="c"; done; pytest tests/test_b.py',
        "bash rewrites.sh 'pytest tests/test_b.py'",
        "bash prints.sh 'pytest tests/test_b.py'; pytest tests/test_a.py",
        "bash ci/here.sh",
    ],
)
def test_the_audit_agrees_with_bash(repo, program, tmp_path, command):
    log = tmp_path / "given"
    program("pytest", f'realpath --relative-to={repo.path} "$@" >> {log}; exit "$${{STATUS:-0}}"'.replace("$$", "$"))
    found = running(repo, command)
    run_job({"command": command}, repo.path)
    assert set(found) == set(log.read_text().split())
    assert set(found.values()) == {run_job({"command": f"export STATUS=1; {command}"}, repo.path).returncode != 0}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ('bash in-docker.sh "pytest tests/test_a.py\npytest tests/test_b.py"', "ab"),
        ('./absent.sh 30m "cd tests && pytest deep"', "cd"),
        ('./absent.sh tests 2 "pytest test_a.py" "pytest deep/test_c.py"', "ac"),
        ("docker run -v $$PWD:/src -w /src/tests --name pytest image pytest test_a.py", "a"),
        ("docker run -e PYTEST_ADDOPTS='-k test_b' image python -m pytest tests", "b"),
        ("srun -n 1 pytest tests/test_a.py", "a"),
        ("curl https://example.invalid/install | sh; pytest tests/test_a.py", "a"),
    ],
)
def test_wrappers_and_containers(repo, command, files):
    assert sorted(file[-4] for file in running(repo, command)) == list(files)


@pytest.mark.parametrize(
    "command",
    [
        "pkill -f 'pytest tests'",
        "docker run image pip install pytest",
        "docker build -t pytest .",
        "$$MAYBE pytest tests",
        "find tests -newer x | xargs pytest",
        "find tests | head -1 | xargs pytest",
    ],
)
def test_a_mention_of_pytest_is_not_taken_for_a_run(repo, command):
    tests = audited(repo.project([step("s", command=command)]).write(FILES))
    assert "runs" not in {test["verdict"] for test in tests.values()}


@pytest.mark.parametrize(
    ("command", "is_split"),
    [
        ("pytest tests", True),
        ("find tests -name 'test_*.py' | xargs pytest", False),
        ("find tests -name 'test_*.py' -exec pytest {} +", False),
        ("bash in-docker.sh 'pytest tests'", False),
        ("bash rewrites.sh 'pytest tests'", False),
        ("./absent.sh 'pytest tests'", False),
        ("docker run image pytest tests", False),
        ("srun pytest tests", False),
    ],
)
def test_what_only_the_audit_sees_through_is_not_sharded(repo, command, is_split):
    times = {f"{file}::test_x": 3000 for file in FILES if file.endswith(".py")}
    repo.write(FILES | {"t.json": json.dumps(times)})
    repo.project([step("s", command=command, automatic_shard=True)], sharding={"timings": "t.json"})
    assert ("parallelism" in repo.plan(["x"]).uploaded["s"]) == is_split
    assert {test["verdict"] for test in audited(repo).values()} == {"runs"}
