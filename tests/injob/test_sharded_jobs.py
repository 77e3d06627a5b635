"""Every shard's rendered commands, run with real pytest and compared with an unsharded run.

BK_DYNAMIC_TEST_PYTHONS lists further interpreters, each with its own version of pytest and with pytest-xdist.
"""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.jobs import run_job, script_of
from tests.support.repo import step

PYTHONS = [sys.executable, *filter(None, os.environ.get("BK_DYNAMIC_TEST_PYTHONS", "").split(os.pathsep))]
CONFTEST = """
import os, random, pytest
AT_IMPORT = dict(os.environ)

def pytest_collection_modifyitems(items):
    items.sort(key=str)
    random.Random(os.environ.get("PYTEST_XDIST_TESTRUNUID")).shuffle(items)

@pytest.fixture(autouse=True)
def note(request):
    with open(os.environ["RAN"], "a") as file:
        file.write(f"{request.node.path.name}::{request.node.name}\\n")
"""
SUITE = {
    "pytest.ini": "[pytest]\nmarkers = slow\nfilterwarnings = error\n",
    "tests/conftest.py": CONFTEST,
    "tests/test_big.py": """
        import pytest
        @pytest.mark.parametrize("name", {"a", "b $X", "c'd", "e::f"})
        def test_cases(name): pass
        class TestClass:
            def test_method(self): pass
    """,
    "tests/test_small.py": "import pytest\ndef test_one(): pass\n@pytest.mark.slow\ndef test_slow(): pass",
    "tests/sub/test_new.py": "def test_untimed(): pass",
}
TIMES = {
    **{f"tests/test_big.py::test_cases[{name}]": 300 for name in ("a", "b $X", "c'd", "deleted")},
    "tests/test_small.py::test_one": 100,
    "tests/test_gone.py::test_gone": 900,
}


def sharded(repo, commands, times=TIMES, config=None, **fields):
    repo.write({"t.json": json.dumps(times)})
    settings = {"timings": "t.json", "target_minutes": 11, "max_shards": 3, "initial": 3}
    return repo.project(
        [step("t", commands=commands, automatic_shard=True, **fields)], sharding=settings, **config or {}
    ).plan(["x"])


def run_shards(repo, job, env=None, **options):
    log = repo.path.parent / "ran"
    log.write_text("")
    env = {"RAN": str(log), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "" if "-n2" in str(job) else "1", **(env or {})}
    for index in range(job.get("parallelism", 1)):
        done = run_job(job, repo.path, index, env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
    return Counter(log.read_text().splitlines())


def assert_same_as_unsharded(repo, commands, env=None, times=TIMES, config=None, shell="bash", **fields):
    job = sharded(repo, commands, times, config, **fields).uploaded["t"]
    assert job["parallelism"] > 1
    whole = run_shards(repo, {"commands": commands}, env)
    assert whole
    assert run_shards(repo, job, env, shell=shell) == whole
    return job


@pytest.mark.parametrize(
    "commands",
    [
        ["pytest tests -m 'not slow'", "pytest tests/test_small.py tests/sub"],
        ["cd tests", "python -m pytest . --ignore sub"],
        ["PYTHONPATH=lib PYTEST_ADDOPTS=-q pytest tests"],
        ["export PYTHONPATH=lib PYTEST_PLUGINS=", "timeout 60 bash -c \"python3 -m pytest tests -k 'not slow'\""],
        ["for f in tests/test_*.py; do pytest $$f; done"],
        [
            "which python",
            "export PATH=$$PATH:/opt",
            "for f in $$NONE; do pytest $$f; done",
            "PYTHONPATH=a python -m pytest",
        ],
        ["set -u", "pytest --rootdir tests tests | tee /dev/null"],
        ["for i in 1 2 3; do pytest tests --junitxml=$$i.xml && break; done"],
        ['again() { for i in 1 2; do "$$@" && return; done; false; }', "again pytest tests"],
    ],
    ids=["several", "cd", "own PYTHONPATH", "bash -c", "loop", "probes", "rootdir", "retry loop", "retry function"],
)
def test_forms_of_command(repo, commands):
    job = assert_same_as_unsharded(repo.write(SUITE), commands)
    assert job["commands"][1:-1] == commands


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: Path(path).parents[1].name)
@pytest.mark.parametrize("options", ["", "-n2 --dist loadgroup"])
def test_versions_with_xdist_an_empty_shard_and_a_nested_pytest(repo, python, options):
    nested = """
        import os, subprocess, sys, conftest
        def test_nested():
            with open(f"/proc/{os.getpid()}/environ" if sys.platform == "linux" else os.devnull) as file:
                at_start = dict(pair.split("=", 1) for pair in file.read().split("\\0") if pair)
            for env in (dict(conftest.AT_IMPORT, PYTHONPATH="elsewhere"), {**os.environ, **at_start}):
                done = subprocess.run([sys.executable, "-m", "pytest", "tests/test_big.py"], env=env, capture_output=True)
                assert b"5 passed" in done.stdout
    """
    env = {"PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"}
    times = {name: seconds * 2 for name, seconds in TIMES.items()}
    commands = [f"pytest {options} tests/test_big.py tests/test_nested.py", f"pytest {options} tests/sub"]
    assert_same_as_unsharded(repo.write(SUITE | {"tests/test_nested.py": nested}), commands, env, times, shell="sh")


def test_nothing_is_written_to_site_packages(repo):
    site = Path(pytest.__file__).parents[1]
    before = site.stat().st_mtime_ns
    assert_same_as_unsharded(repo.write(SUITE), ["pytest tests"], times={})
    assert site.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    "wrapper",
    [
        {"commands": 'env -i PATH="$$PATH" RAN="$$RAN" sh -c "$$INNER"', "env": {"INNER": "{{commands}}"}},
        {"commands": 'env -i PATH="$$PATH" RAN="$$RAN" sh -c \'{{commands}}\''},
    ],
)
def test_inside_a_wrapper_that_drops_every_variable(repo, wrapper):
    assert_same_as_unsharded(
        repo.write(SUITE), ["pytest tests"], config={"hardware": {"presets": {"w": wrapper}}}, device="w"
    )


@pytest.mark.parametrize(
    ("plugin", "options"),
    [("docker#v5", {"image": "x", "environment": ["RAN"]}), ("docker-compose#v5", {"run": "x", "env": ["RAN"]})],
)
def test_with_only_the_variables_that_a_container_plugin_forwards(repo, plugin, options):
    job = sharded(repo.write(SUITE), ["pytest tests"], plugins=[{plugin: options}, {"kubernetes": {"a": 1}}]).uploaded[
        "t"
    ]
    given = job["plugins"][0][plugin]
    passed = " ".join(f'{name}="${{{name}-}}"' for name in given.get("environment") or given["env"])
    assert "BK_DYNAMIC_SHARD" in passed
    container = job | {"commands": [f'env -i PATH="$PATH" {passed} /bin/sh -e -c "$COMMAND"']}
    ran = run_shards(repo, container, {"COMMAND": script_of(job)}, interpolated=True)
    assert ran == run_shards(repo, {"commands": ["pytest tests"]})
    assert job["plugins"][1] == {"kubernetes": {"a": 1}}
    assert ("volumes" in given) == ("compose" in plugin)


@pytest.mark.parametrize("seed", range(4))
def test_stale_timings_never_lose_or_double_a_test(repo, seed):
    choose = random.Random(seed)

    def suite():
        return {
            (f"tests/test_{f}.py", f"test_{t}"): choose.sample(range(8), choose.randint(1, 5))
            for f in choose.sample("abcde", 3)
            for t in choose.sample("pqrst", 3)
        }

    times = {
        f"{file}::{name}[{case}]": choose.paretovariate(1) * 40
        for (file, name), cases in suite().items()
        for case in cases
    }
    files = {"tests/conftest.py": CONFTEST}
    for (file, name), cases in suite().items():
        files[file] = (
            files.get(file, "import pytest\n") + f"@pytest.mark.parametrize('x', {cases})\ndef {name}(x): pass\n"
        )
    assert_same_as_unsharded(repo.write(files), ["pytest tests"], times=times, parallelism=3)


def test_failures_are_loud(repo):
    env = {"RAN": os.devnull}
    repo.write(SUITE | {"../hide.sh": "unset PYTEST_PLUGINS PYTEST_ADDOPTS; PATH=${PATH#*:}"})
    empty = sharded(repo, ["pytest tests -m nothing"]).uploaded["t"]
    assert [run_job(empty, repo.path, index, env).returncode for index in range(3)] == [5] * 3
    assert "do not say which" in run_job(empty, repo.path, None, env).stderr
    unloaded = run_job(sharded(repo, [". ../hide.sh", "pytest tests"]).uploaded["t"], repo.path, 0, env)
    assert unloaded.returncode == 1
    assert "without the sharding plugin" in unloaded.stderr
    repo.write({"tests/test_small.py": "def test_one(): assert False"})
    last = sharded(repo, ["pytest tests/test_small.py && echo passed"]).uploaded["t"]
    assert run_job(last, repo.path, 0, env).returncode == 1


def test_the_log_has_no_encoded_text_and_a_lost_variable_stops_the_job(repo):
    job = sharded(repo.write(SUITE), ["pytest tests"]).uploaded["t"]
    assert len(script_of(job)) < 200
    for shell in ("bash", "sh"):
        done = run_job(job | {"env": {}}, repo.path, 0, shell=shell)
        assert done.returncode == 1
        assert done.stdout == ""
        assert "BK_DYNAMIC_SHARD: forward it" in done.stderr


def test_an_unknown_container_plugin_gets_the_plan_in_the_command(repo):
    plugins = [{"acme/podman#v1": {"image": "x", "pass": ["BUILDKITE_PARALLEL_JOB"]}}]
    assert "env" not in assert_same_as_unsharded(repo.write(SUITE), ["pytest tests"], plugins=plugins)


def shard_by_shard(repo, job, env=None):
    """What each shard printed, and the tests that it ran."""
    log = repo.path.parent / "ran"
    for index in range(job.get("parallelism", 1)):
        log.write_text("")
        done = run_job(job, repo.path, index, {"RAN": str(log), **(env or {})})
        assert done.returncode == 0, done.stdout + done.stderr
        yield done.stdout, sorted(log.read_text().splitlines())


def test_the_job_follows_the_timings(repo):
    """By hash, test_c.py would be the one on its own."""
    files = {f"tests/test_{name}.py": "def test_it(): pass" for name in "abcd"}
    times = {f"{file}::test_it": 600 if "_b" in file else 200 for file in files}
    job = sharded(repo.write(files | {"tests/conftest.py": CONFTEST}), ["pytest tests"], times).uploaded["t"]
    assert [[test[5] for test in ran] for _, ran in shard_by_shard(repo, job)] == [["b"], ["a", "c", "d"]]


@pytest.mark.parametrize(
    "commands",
    [
        ["cd tests", "MODE='a b' python -m pytest -q -m 'not slow' . --rootdir ."],
        ["MODE='a b' pytest -q -n2 tests/test_big.py tests/test_small.py::test_one"],
    ],
    ids=["options", "xdist"],
)
def test_the_laptop_command_runs_the_shards_tests(repo, commands):
    repo.write(SUITE | {"tests/conftest.py": CONFTEST + "assert os.environ['MODE'] == 'a b'"})
    job, log = sharded(repo, commands, parallelism=3).uploaded["t"], repo.path.parent / "laptop"
    for number, (said, ran) in enumerate(shard_by_shard(repo, job), 1):
        (line,) = [line for line in said.splitlines() if "bk-dynamic" in line]
        assert line.startswith(f"bk-dynamic: shard {number} of {job['parallelism']} runs {len(ran)} of ")
        log.write_text("")
        laptop = {"command": line.partition("On a laptop: ")[2], "env": {"RAN": log, "PYTHONHASHSEED": 1}}
        assert run_job(laptop, repo.path, interpolated=True).returncode == 0
        assert sorted(log.read_text().splitlines()) == ran


def test_a_long_list_for_the_laptop_is_an_artifact(repo):
    source = "".join(f"def test_{'long_' * 20}{n}(): pass\n" for n in range(60))
    repo.write({"tests/conftest.py": CONFTEST, "tests/test_a b.py": source})
    said, ran = next(shard_by_shard(repo, sharded(repo, ["pytest -q tests"], {}).uploaded["t"]))
    command = said.partition("On a laptop: ")[2].splitlines()[0]
    (listing,) = (repo.path / ".bk-dynamic-shards").glob("*.txt")
    listing.rename(repo.path / listing.name)
    assert len(command) < 200
    assert sorted(run_shards(repo, {"command": command})) == ran


def test_tests_that_need_each_other_run_as_in_one_job(repo):
    """The timings ask for every test to be parted from every other."""
    files = {
        "pytest.ini": "[pytest]\nmarkers = xdist_group",
        "tests/conftest.py": CONFTEST.partition("def pytest_coll")[0] + "@pytest" + CONFTEST.partition("@pytest")[2],
        "tests/test_a.py": "import pytest\n@pytest.mark.dependency(name='model')\ndef test_train(): pass",
        "tests/test_b.py": """
            import pytest
            @pytest.mark.dependency(depends=["model"], scope="session")
            def test_accuracy(): pass
        """,
        "tests/test_c.py": "SEEN = []\ndef test_put(): SEEN.append(1)\ndef test_get(): assert SEEN",
    }
    names = ("a.py::test_train", "b.py::test_accuracy", "c.py::test_put", "c.py::test_get")
    job = sharded(repo.write(files), ["pytest tests"], {f"tests/test_{n}": 600 for n in names}, parallelism=4)
    ran = sorted(ran for _, ran in shard_by_shard(repo, job.uploaded["t"]) if ran)
    assert ran == [[f"test_{name}" for name in sorted(pair)] for pair in (names[:2], names[2:])]


def test_positions_and_sets_mean_the_same_in_every_shard(repo):
    source = """
        import os, pytest
        class Kind:
            def __init__(self, name): self.name = name
        def note(*words): print(*words, file=open(os.environ["RAN"], "a"))
        KINDS, turn = [Kind(name) for name in "abc"], int(os.environ.get("BUILDKITE_PARALLEL_JOB", 0))
        @pytest.mark.parametrize("size", [8, 16, 32])
        @pytest.mark.parametrize("kind", KINDS[turn:] + KINDS[:turn])
        def test_gemm(kind, size): note(kind.name, size)
        @pytest.mark.parametrize("kind", KINDS[turn:] + KINDS[:turn], ids=range(3))
        def test_counted(kind): note("counted", kind.name)
        for n, kind in enumerate(KINDS[turn:] + KINDS[:turn]):
            globals()[f"test_made_{n}"] = lambda kind=kind: note("made", kind.name)
        for n, hue in enumerate({"red", "green", "blue", "teal"}):
            globals()[f"test_{n}_{hue}"] = lambda hue=hue: note(hue)
    """
    times = {f"tests/test_k.py::test_gemm[kind{n}-{size}]": 200 for n in range(3) for size in (8, 16, 32)}
    times |= {f"tests/test_k.py::test_made_{n}": 50 for n in range(3)}
    times |= {f"tests/test_k.py::test_counted[{n}]": 700 for n in range(3)}
    job = assert_same_as_unsharded(repo.write({"tests/test_k.py": source}), ["pytest tests"], times=times)
    assert all(any(name[0] == "a" for name in ran) for _, ran in shard_by_shard(repo, job))  # It is still cut, by size.


def test_the_records_folder_is_open_to_the_agent(repo):
    job = sharded(repo.write(SUITE), ["pytest tests/sub"]).uploaded["t"]
    assert (
        run_job({**job, "commands": ["umask 077", *job["commands"]]}, repo.path, 0, {"RAN": os.devnull}).returncode == 0
    )
    folder = repo.path / ".bk-dynamic-shards"
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o777, 0o644]
