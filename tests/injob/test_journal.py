"""What a shard records under real pytest, and what a retry makes of it."""

import json
import shutil
import time

import pytest

from bk_dynamic.injob.journal import Journal, lines_of
from bk_dynamic.model.timings import StepTimings
from bk_dynamic.shards.failures import journal_failures
from bk_dynamic.shards.journal_reader import by_shard, read_journal
from bk_dynamic.shards.timings.learning import updated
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
        records = [read_journal(path.read_bytes(), path.name) for path in sorted(folder.glob("*.jsonl"))]
        return done.returncode, done.stdout + done.stderr, records

    return run


def outcomes(record):
    return {test.partition("::test_")[2]: result.outcome for test, result in record.ran.items()}


def test_each_outcome_and_then_a_retry(repo, job):
    repo.write({"test_a.py": SOURCE, "test_broken.py": "import missing"})
    command = "pytest --continue-on-collection-errors"
    status, _, (first,) = job(command)
    rest = {"fails": "failed", "leaks": "failed", "skips": "skipped", "stops": "unfinished"}
    assert status == 7
    assert first.status == 7
    assert outcomes(first) == {"passes": "passed", **rest}
    assert len(first.kept) == 6
    assert first.broken == ["test_broken.py"]
    assert first.why_broken == {"test_broken.py": "ModuleNotFoundError: No module named 'missing'"}
    assert first.ran["test_a.py::test_skips"].why == "no GPU"
    assert all(
        first.collected_at <= each.start <= each.start + each.seconds <= first.ended < time.time()
        for each in first.ran.values()
    )
    _, said, (second,) = job(command, attempt=1)
    assert outcomes(second) == rest
    assert second.left_out == ["test_a.py::test_passes"]
    assert len(second.kept) == 6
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


FLAKY = """
    import os
    def test_flaky():
        if not os.path.exists("tried"):
            open("tried", "w")
            assert False, "refused " + os.environ["HUB_TOKEN"]
    def test_broken(): assert False, "always"
"""
# Each discards the first run's failure: one reports it as a rerun, and the other not at all.
RERUNNER = """
    from _pytest.runner import runtestprotocol
    def pytest_runtest_protocol(item, nextitem):
        for last in (False, True):
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
            again = not last and any(report.failed for report in reports)
            for report in [] if again and {silently} else reports:
                report.outcome = "rerun" if again and report.failed else report.outcome
                item.ihook.pytest_runtest_logreport(report=report)
            if not again:
                return True
"""


@pytest.mark.parametrize("silently", [False, True])
def test_a_test_that_a_plugin_reran_is_flaky_and_its_message_is_masked(repo, job, monkeypatch, silently):
    monkeypatch.setenv("HUB_TOKEN", "made-up-value")
    repo.write({"test_a.py": FLAKY, "conftest.py": RERUNNER.format(silently=silently)})
    failures = journal_failures(by_shard(job("pytest")[2]))
    assert [(each.test, each.is_flaky, each.message.splitlines()[0]) for each in failures] == [
        ("test_a.py::test_broken", False, "AssertionError: always"),
        ("test_a.py::test_flaky", True, "AssertionError: refused {redacted:HUB_TOKEN}"),
    ]


def test_a_secret_in_an_id_or_a_skips_reason_is_masked_and_its_test_keeps_its_shard(repo):
    source = """
        import os, pytest
        @pytest.mark.parametrize("url", ["db://" + os.environ["DB_PASSWORD"]])
        def test_a(url): pytest.skip("cannot reach " + url)
    """
    times = {"test_a.py::test_a[db://{redacted:DB_PASSWORD}]": 900, "test_a.py::test_a[other]": 900}
    repo.write({"test_a.py": source, "t.json": json.dumps(times)})
    steps = [step("t", command="pytest", automatic_shard=True)]
    planned = repo.project(steps, sharding={"timings": "t.json"}).plan(["x"]).uploaded["t"]
    for index in range(2):  # A token may differ from job to job.
        run_job(planned, repo.path, index, {"DB_PASSWORD": f"made-up-{index}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    paths = list(repo.path.glob(".bk-dynamic-shards/*"))
    assert [path.name for path in paths if b"made-up" in path.read_bytes()] == []
    results = [each for path in paths for each in read_journal(path.read_bytes(), path.name).ran.values()]
    assert [result.why for result in results] == ["cannot reach db://{redacted:DB_PASSWORD}"]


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
    assert status == 0
    assert list(map(outcomes, records)) == [{"outer": "passed"}]


def test_a_folder_that_is_gone_or_cannot_be_made_fails_no_test(repo, job):
    repo.write({"test_a.py": "def test_a(): pass"})
    assert len(job("rm -r .bk-dynamic-shards; pytest")[2]) == 1
    status, said, _ = job("rm -r .bk-dynamic-shards; touch .bk-dynamic-shards; pytest")
    assert status == 0
    assert "are not recorded" in said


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
    (record,) = (read_journal(path.read_bytes(), path.name) for path in repo.path.glob(".bk-dynamic-shards/*.jsonl"))
    kinds = ("made", "tied", "partial", "unreadable", "written")
    owners = {kind: {shard for test, shard in record.collected.items() if kind in test} for kind in kinds}
    assert [kind for kind in kinds if len(owners[kind]) != 1] == ["written"]
    assert record.ran.keys() == {test for test, shard in record.collected.items() if shard == 0}


def test_workers_record_the_tests_and_the_controller_the_status(repo, job):
    repo.write({"test_a.py": "def test_a(): pass"})
    command = "pytest -p xdist.plugin -n1"
    status, _, (record,) = job(command)
    assert status == 0
    assert record.status == 0
    assert outcomes(record) == {"a": "passed"}
    hook = "import pytest\n@pytest.hookimpl(trylast=True)\ndef pytest_configure_node(node): del node.workerinput['bk_dynamic_session']"
    repo.write({"conftest.py": hook})
    status, said, _ = job(command)
    assert status == 4
    assert "the workers ran without the sharding plugin" in said


def test_a_record_is_written_though_a_command_cleaned_the_checkout(tmp_path):
    journal = Journal(tmp_path / "cleaned" / "shard.jsonl")
    journal.write(status=0)
    journal.close()
    assert list(lines_of((tmp_path / "cleaned" / "shard.jsonl").read_bytes())) == [{"status": 0}]


def test_the_time_of_a_shared_fixture_is_kept_apart_from_its_first_tests(repo, job):
    source = """
        import time, pytest
        @pytest.fixture(scope="session")
        def server(): time.sleep(0.1)
        @pytest.fixture(scope="module")
        def lonely(): time.sleep(0.1)
        @pytest.fixture(scope="module")
        def model(): time.sleep(0.1)
        class TestA:
            def setup_class(cls): time.sleep(0.1)
            def teardown_class(cls): time.sleep(0.1)
            def test_1(self): pass
            def test_2(self): pass
        def test_alone(lonely, server): pass
        @pytest.mark.parametrize("size", "ab")
        def test_cases(model, size, server): pass
    """
    repo.write({"test_a.py": source})
    (journal,) = job("pytest")[2]
    assert journal.shared_setup.keys() == {"test_a.py", "test_a.py::TestA", "test_a.py::test_cases"}
    assert journal.shared_setup["test_a.py::TestA"] >= 0.199
    assert journal.ran["test_a.py::TestA::test_2"].shared_seconds >= 0.099
    learnt = updated(StepTimings(), by_shard([journal]), True)
    assert learnt.shared.keys() == journal.shared_setup.keys()
    first = journal.ran["test_a.py::TestA::test_1"]
    assert learnt.tests["test_a.py::TestA::test_1"][0] <= first.seconds - 0.098
    assert learnt.tests["test_a.py::test_alone"][0] >= 0.099
