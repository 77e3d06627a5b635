"""What a shard records under real pytest, and what a retry makes of it."""

import shutil
import time

import pytest

from bk_dynamic.injob.journal import Journal, lines_of
from bk_dynamic.shards.journal_reader import read_record
from tests.support.jobs import run_job
from tests.support.repo import step

SOURCE = """
    import os, pytest
    @pytest.fixture
    def leaky():
        yield
        assert False
    def test_passes(): pass
    def test_fails(): assert False
    def test_leaks(leaky): pass
    def test_skips(): pytest.skip("no GPU")
    def test_stops(): pytest.exit("enough", 7)
    def test_never(): pass
"""


@pytest.fixture
def job(repo):
    def run(command, attempt=0):
        """The job's status and output, and its records."""
        folder = repo.path / ".bk-dynamic-shards"
        for path in list(folder.glob("*.jsonl")):
            (folder / "earlier").mkdir(exist_ok=True)
            shutil.move(path, folder / "earlier")
        planned = repo.project([step("t", command=command, automatic_shard={"retry": "failed"})]).plan(["x"])
        env = {"BUILDKITE_RETRY_COUNT": str(attempt), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = run_job(planned.uploaded["t"], repo.path, 0, env)
        records = [read_record(path.read_bytes(), path.name) for path in sorted(folder.glob("*.jsonl"))]
        return done.returncode, done.stdout + done.stderr, records

    return run


def outcomes(record):
    return {test.partition("::test_")[2]: result.outcome for test, result in record.ran.items()}


def test_each_outcome_and_then_a_retry(repo, job):
    repo.write({"test_a.py": SOURCE, "test_broken.py": "import missing"})
    command = "pytest --continue-on-collection-errors"
    status, _, (first,) = job(command)
    rest = {"fails": "failed", "leaks": "failed", "skips": "skipped", "stops": "unfinished"}
    assert (status, first.status, outcomes(first)) == (7, 7, {"passes": "passed", **rest})
    assert (len(first.kept), first.broken, first.ran["test_a.py::test_skips"].why) == (6, ["test_broken.py"], "no GPU")
    assert all(
        first.collected_at <= each.start <= each.start + each.seconds <= first.ended < time.time()
        for each in first.ran.values()
    )
    _, said, (second,) = job(command, attempt=1)
    assert (outcomes(second), second.left_out, len(second.kept)) == (rest, ["test_a.py::test_passes"], 6)
    assert "runs 5 of 6 tests; 1 passed in an earlier attempt. On a laptop" in said


def test_a_retry_does_not_take_one_run_of_a_command_for_the_next(repo, job):
    """The first attempt runs the command twice on one input. The retry passes at once, and goes on to another."""
    repo.write(
        {"test_a.py": "import os\ndef test_a(): pass\ndef test_b(): assert os.environ['BUILDKITE_RETRY_COUNT'] == '1'"}
    )
    command = "for input in 1 2; do echo $$input > input; pytest || pytest; done"
    assert [record.status for record in job(command)[2]] == [1, 1]
    assert [list(outcomes(record)) for record in job(command, attempt=1)[2]] == [["b"], ["a", "b"]]
    second = max((repo.path / ".bk-dynamic-shards").glob("*.jsonl"))
    assert next(lines_of(second.read_bytes()))["after"] == [True]


def test_a_plugin_with_a_loop_of_its_own(repo, job):
    loop = """
        from _pytest.runner import runtestprotocol
        def pytest_runtestloop(session):
            for item in session.items:
                runtestprotocol(item)
            return True
    """
    repo.write({"conftest.py": loop, "test_a.py": SOURCE.partition("    def test_stops")[0]})
    (record,) = job("pytest")[2]
    assert outcomes(record) == {"passes": "passed", "fails": "failed", "leaks": "failed", "skips": "skipped"}


def test_a_pytest_inside_the_process_and_one_that_only_collects_are_left_alone(repo, job):
    inner = "import pytest\ndef test_outer(): assert pytest.main(['-pbk_dynamic_job.shard', 'inner.py']) == 0"
    repo.write({"test_a.py": inner, "inner.py": "def test_inner(): pass"})
    status, _, records = job("pytest --collect-only; pytest")
    assert (status, list(map(outcomes, records))) == (0, [{"outer": "passed"}])


def test_a_folder_that_is_gone_or_cannot_be_made_fails_no_test(repo, job):
    repo.write({"test_a.py": "def test_a(): pass"})
    assert len(job("rm -r .bk-dynamic-shards; pytest")[2]) == 1
    status, said, _ = job("rm -r .bk-dynamic-shards; touch .bk-dynamic-shards; pytest")
    assert (status, "are not recorded" in said) == (0, True)


def test_the_job_finds_ties_that_the_planner_could_not(repo):
    """The files change after planning, as when the tests live in the image alone."""
    steps = [step("t", command="pytest", automatic_shard={"initial": 8})]
    planned = repo.write({"test_a.py": ""}).project(steps).plan(["x"]).uploaded["t"]
    written = "".join(f"def test_written_{n}(): pass\n" for n in range(5))
    made = "for n in range(5): globals()[f'test_made_{n}'] = lambda: None"
    tied = "SEEN = []\n" + "".join(f"def test_tied_{n}(): SEEN.append(1)\n" for n in range(5))
    partial = (
        "import functools\nfor n in range(5): globals()[f'test_partial_{n}'] = functools.partial(lambda n: None, n)"
    )
    gone = written.replace("written", "unreadable")
    repo.write({"conftest.py": "import os\ndef pytest_collection_modifyitems(): os.remove('test_d.py')"})
    repo.write({"test_a.py": written + made, "test_b.py": tied, "test_c.py": partial, "test_d.py": gone})
    assert run_job(planned, repo.path, 0, {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).returncode == 0
    (record,) = (read_record(path.read_bytes(), path.name) for path in repo.path.glob(".bk-dynamic-shards/*.jsonl"))
    kinds = ("made", "tied", "partial", "unreadable", "written")
    owners = {kind: {shard for test, shard in record.collected.items() if kind in test} for kind in kinds}
    assert [kind for kind in kinds if len(owners[kind]) != 1] == ["written"]
    assert record.ran.keys() == {test for test, shard in record.collected.items() if shard == 0}


def test_workers_record_the_tests_and_the_controller_the_status(repo, job):
    repo.write({"test_a.py": "def test_a(): pass"})
    command = "pytest -p xdist.plugin -n1"
    status, _, (record,) = job(command)
    assert (status, record.status, outcomes(record)) == (0, 0, {"a": "passed"})
    hook = "import pytest\n@pytest.hookimpl(trylast=True)\ndef pytest_configure_node(node): del node.workerinput['bk_dynamic_session']"
    repo.write({"conftest.py": hook})
    status, said, _ = job(command)
    assert (status, "the workers ran without the sharding plugin" in said) == (4, True)


def test_a_record_is_written_though_a_command_cleaned_the_checkout(tmp_path):
    journal = Journal(tmp_path / "cleaned" / "shard.jsonl")
    journal.write(status=0)
    journal.close()
    assert list(lines_of((tmp_path / "cleaned" / "shard.jsonl").read_bytes())) == [{"status": 0}]
