"""A sharded job has the colour and the tests of the unsharded one."""

import json
import shutil
from collections import Counter

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bk_dynamic.shards.exactly_once import check_exactly_once
from bk_dynamic.shards.journal_reader import by_shard, read_journal
from tests.support.jobs import run_job
from tests.support.repo import Repo, step

CONFTEST = "import os\ndef pytest_runtest_call(item): print(item.nodeid, file=open(os.environ['RAN'], 'a'))"
KINDS = {
    "passes": "def NAME(): pass",
    "fails": "def NAME(): assert False",
    "slow": "@pytest.mark.slow\ndef NAME(): assert False",
    "cases": "@pytest.mark.parametrize('n', [1, 2, 3])\ndef NAME(n): pass",
    "bad case": "@pytest.mark.parametrize('n', [1, 2, 3])\ndef NAME(n): assert n != 2",
    "needs the first": "@pytest.mark.dependency(depends=['test_0'])\ndef NAME(): assert False",
    "leaves state": "def NAME(): STATE.append(1)",
    "reads state": "def NAME(): assert STATE",
}
# Whether each test starts as often as in one job. A failure repeats or stops only its own shard.
COMMANDS = {
    "pytest tests": True,
    "pytest tests -m 'not slow'": True,
    "pytest tests/test_a.py || true; pytest tests": True,
    "pytest -x tests || true": False,
    "pytest tests || pytest tests": False,
    "for i in 1 2; do pytest tests && break; done": False,
}
suites = st.lists(st.lists(st.sampled_from(sorted(KINDS)), min_size=1, max_size=4), min_size=1, max_size=3)
# Stale on purpose: some of these tests do not exist, and some that do have no time.
test_ids = st.builds(
    "tests/test_{}.py::test_{}{}".format, st.sampled_from("abc"), st.integers(0, 4), st.sampled_from(["", "[1]", "[2]"])
)


@settings(max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    suites,
    st.sampled_from(sorted(COMMANDS)),
    st.dictionaries(test_ids, st.integers(1, 900), max_size=12),
    st.integers(2, 3),
)
@example([["passes", "needs the first"]], "pytest tests", {f"tests/test_a.py::test_{n}": 500 for n in (0, 1)}, 2)
@example([["leaves state", "reads state"], ["cases"]], "pytest tests", {}, 3)
@example([["fails", "passes"], ["cases"]], "pytest -x tests || true", {}, 2)
def test_the_colour_and_the_tests_are_those_of_one_job(tmp_path, suite, command, times, shards):
    shutil.rmtree(tmp_path / "repo", ignore_errors=True)
    repo, log = Repo(tmp_path / "repo"), tmp_path / "ran"
    files = {"conftest.py": CONFTEST, "pytest.ini": "[pytest]\nmarkers = slow\naddopts = -p pytest_dependency"}
    for file, kinds in zip("abc", suite, strict=False):
        tests = [KINDS[kind].replace("NAME", f"test_{number}") for number, kind in enumerate(kinds)]
        marked = "@pytest.mark.dependency()\n" * ("needs the first" in kinds[1:])
        files[f"tests/test_{file}.py"] = "import pytest\nSTATE = []\n" + marked + "\n".join(tests)
    steps = [step("t", command=command, automatic_shard=True, parallelism=shards)]
    sharded = repo.write(files | {"t.json": json.dumps(times)}).project(steps, sharding={"timings": "t.json"})

    def run(job):
        log.write_text("")
        env = {"RAN": str(log), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        statuses = [run_job(job, repo.path, index, env).returncode for index in range(job.get("parallelism", 1))]
        return not any(statuses), Counter(log.read_text().splitlines())

    (green, ran), (green_alone, ran_alone) = run(sharded.plan(["x"]).uploaded["t"]), run({"command": command})
    assert green == green_alone
    assert ran == ran_alone if COMMANDS[command] else ran.keys() >= ran_alone.keys()
    records = [read_journal(path.read_bytes(), path.name) for path in repo.path.glob(".bk-dynamic-shards/*.jsonl")]
    assert records
    assert check_exactly_once(by_shard(records), green)[:2] == ([], [])
