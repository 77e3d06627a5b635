"""The audit beside commands that cannot be read, and tests that are skipped."""

import json

import pytest
import yaml

from tests.checks.test_audit import TEST, audited, marked, verdicts
from tests.support.repo import CONFIG, STEPS, step

UNREADABLE = [
    "$$RUNNER warm $$THING",
    "make check",
    "pytest $$SUITE",
    "pytest tests/$$FILE",
    'pytest -m "$$MARKS"',
    "cat list | xargs pytest",
    "bash serve.sh",
    './absent.sh "it\'s: #1" {{matrix}}',
    "./absent.sh " + "--long " * 30,
]


def beside(repo, command, **config):
    steps = [step("known", command="pytest tests/test_a.py -m gpu"), step("other", command=command)]
    repo.project(steps, **config).write({"serve.sh": 'CMD=$(pick)\neval "$CMD"'})
    repo.commit({"tests/test_a.py": marked("gpu"), "tests/test_old.py": "def test_old(): pass"})
    return repo.branch()


@pytest.mark.parametrize("command", UNREADABLE)
def test_an_unreadable_command_does_not_open_the_gate(repo, command):
    beside(repo, command).commit({"tests/test_new.py": "def test_new(): pass", "tests/test_a.py": marked("cpu")})
    report = repo.json("audit", "--diff=main", status=1)
    assert [test["id"] for test in report["tests"] if test["fails"]] == [
        "tests/test_a.py::test_x",
        "tests/test_new.py::test_new",
    ]
    assert [each["steps"] for each in report["unreadable"]] == [["other"]]


@pytest.mark.parametrize("command", UNREADABLE)
def test_the_listed_commands_can_be_pasted_into_the_config(repo, command):
    said = beside(repo, command).run("audit").out
    pasted = said[said.index("audit:\n") :].partition("\n\n")[0]
    assert yaml.safe_load(pasted)["audit"]["commands"][0]["match"].strip("*")
    repo.write({CONFIG: (repo.path / CONFIG).read_text() + pasted})
    assert list(verdicts(repo).values()) == ["runs", "orphan"]


def test_a_new_test_that_a_readable_command_may_run_is_reported_and_passes(repo):
    beside(repo, "pytest tests/more $$FLAGS").commit({"tests/more/test_new.py": TEST})
    assert [test["verdict"] for test in repo.json("audit", "--diff=main")["tests"]] == ["unknown"]


def test_the_baseline_accepts_a_test_that_no_readable_command_runs(repo):
    beside(repo, "make check").write({"tests/test_new.py": TEST})
    assert [repo.run("audit", word).status for word in ("--diff", "--write-baseline", "--diff")] == [1, 0, 0]


@pytest.mark.parametrize("command", ["make check", "bash ci.sh", "bash ci.sh || true"])
def test_the_config_says_what_a_command_runs(repo, command):
    described = {"match": ["make check", "bash ci.sh"], "runs": "tests/unit/", "marks": "not slow"}
    repo.project([step("s", command=command)], audit={"commands": [described]})
    repo.write({"ci.sh": "$RUN", "tests/unit/test_a.py": TEST, "tests/unit/test_b.py": marked("slow")})
    tests = audited(repo.write({"tests/test_c.py": TEST}))
    assert [test["verdict"] for test in tests.values()] == ["orphan", "runs", "orphan"]
    assert tests["tests/unit/test_a.py::test_x"]["gating"] == ("true" not in command)


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("@pytest.mark.skip(reason='flaky')\ndef test_x(): pass", "skipped"),
        ("pytestmark = pytest.mark.skip\ndef test_x(): pass", "skipped"),
        ("OFF = True\n@pytest.mark.skipif(OFF, reason='')\ndef test_x(): pass", "skipped"),
        ("@pytest.mark.xfail(run=False)\ndef test_x(): pass", "skipped"),
        ("@unittest.skip('')\nclass A(unittest.TestCase):\n  def test_x(self): pass", "skipped"),
        ("def test_x():\n  'Said.'\n  pytest.skip('')", "skipped"),
        ("pytest.skip('', allow_module_level=True)\ndef test_x(): pass", "skipped"),
        ("@pytest.mark.skipif(False, reason='')\ndef test_x(): pass", "runs"),
        ("@pytest.mark.skipif('1 > 2')\ndef test_x(): pass", "runs"),
        ("@pytest.mark.xfail\ndef test_x(): pass", "runs"),
        ("OFF = True\n@pytest.mark.parametrize('OFF', [0])\ndef test_x(OFF):\n  if OFF: pytest.skip('')", "runs"),
        ("def test_x():\n  assert 1\n  pytest.skip('')", "runs"),
        ("@pytest.mark.skipif(torch.cuda.device_count() < 2, reason='')\ndef test_x(): pass", "runs"),
        ("@pytest.mark.skipif(torch.cuda.device_count() <= 2, reason='')\ndef test_x(): pass", "skipped"),
        ("N = 4\ndef test_x():\n  if odd() or torch.cuda.device_count() < N: pytest.skip('')", "skipped"),
        ("@cards(count=2)\ndef test_x(): pass", "runs"),
        ("@cards(count=4)\ndef test_x(): pass", "skipped"),
    ],
)
def test_a_test_that_is_always_skipped_does_not_run(repo, source, verdict):
    helpers = {"cards": {"arguments": {"count": {"devices": True}}}}
    steps = [step("s", command="pytest", device="gpu_2")]
    repo.project(steps, hardware={"presets": {"gpu_2": {}}}, audit={"helpers": helpers})
    assert list(verdicts(repo.write({"test_a.py": f"import pytest, torch, unittest\n{source}"})).values()) == [verdict]
    assert repo.run("audit").status == 0


@pytest.mark.parametrize(("mark", "status"), [("skip", 0), ("skipif(device_count() < 8, reason='')", 1)])
def test_a_new_skip_is_reported_and_only_too_few_devices_fail(repo, mark, status):
    repo.project([step("s", command="pytest", num_devices=2)]).commit({"test_a.py": TEST})
    result = repo.write({"test_a.py": marked(mark)}).run("audit", "--diff")
    assert (result.status, "test_x" in result.out, "kipped" in result.out) == (status, True, True)


def test_only_the_steps_with_enough_devices_run_a_test(repo):
    repo.project([step(f"s{count}", command="pytest", num_devices=count) for count in (1, 4)])
    (test,) = audited(repo.write({"test_a.py": marked("skipif(device_count() < 2)")})).values()
    assert {run["step"] for run in test["steps"]} == {"s4"}


def test_a_helpers_mark_may_carry_its_argument(repo):
    helpers = {"cards": {"arguments": {"count": {"values": "many(count={})"}}}}
    repo.project([step("s", command="pytest -m 'many(count=2)'")], audit={"helpers": helpers})
    repo.write({"test_a.py": "@cards(count=2)\ndef test_two(): pass\n@cards(count=4)\ndef test_four(): pass"})
    assert list(verdicts(repo).values()) == ["runs", "orphan"]


def test_an_inventory_keeps_the_skips_in_the_source(repo):
    repo.project([step("s", command="pytest")]).write({"test_a.py": marked("skip"), "test_b.py": TEST})
    words = ["-p", "bk_dynamic.shards.pytest_plugin", "--collect-only", "--bk-dynamic-inventory=i.json"]
    assert repo.spawn(*words, command=["pytest"]).status == 0
    assert list(verdicts(repo, "--inventory=i.json").values()) == ["skipped", "runs"]


@pytest.mark.parametrize(
    "change",
    [
        {"marks.py": "import pytest\nGPU = pytest.mark.cpu"},
        {"pytest.ini": "[pytest]\npython_functions = check"},
        {"tests/marks.py": "import pytest\nGPU = pytest.mark.cpu"},
    ],
)
def test_an_unchanged_test_file_is_read_again_if_what_it_draws_on_has_changed(repo, change):
    repo.project([step("s", command="pytest -m gpu")]).write({"marks.py": "import pytest\nGPU = pytest.mark.gpu"})
    repo.commit({"tests/test_a.py": f"from marks import GPU\n@GPU\n{TEST}"})
    assert repo.write(change).json("audit", "--diff", status=1)["tests"][0]["lost_gating"]


class TestWithAConfigThatIsNotCommitted:
    KNOWN = step("known", command="pytest tests/test_a.py")

    @pytest.fixture
    def repo(self, repo):
        repo.commit({"tests/test_a.py": TEST, "tests/test_old.py": TEST, STEPS: [self.KNOWN]})
        return repo

    def changed(self, repo, revisions, steps_file=STEPS):
        repo.write({CONFIG: {"lanes": {"ready": steps_file}}})
        tests = json.loads(repo.run("audit", "--diff", revisions, "--format", "json").out)["tests"]
        return [test["id"].partition("::")[0] for test in tests]

    @pytest.mark.parametrize("steps_file", [STEPS, "on-trial.yml"])
    def test_an_old_orphan_is_not_new(self, repo, steps_file):
        steps = [self.KNOWN, step("more", command="bash more.sh")]
        repo.commit({"more.sh": "echo fine", "tests/test_new.py": TEST, STEPS: steps})
        assert self.changed(repo.write({steps_file: steps}), "HEAD~1..HEAD", steps_file) == ["tests/test_new.py"]

    def test_a_range_is_judged_by_its_own_steps_and_tests(self, repo):
        repo.commit({STEPS: [step("none", command="true")]})
        repo.commit({"tests/test_later.py": TEST, STEPS: [self.KNOWN]})
        assert self.changed(repo, "HEAD~2..HEAD~1") == ["tests/test_a.py"]
