import contextlib
import json
import os
import pty
import shutil
import subprocess

import pytest

from tests.support.jobs import run_job
from tests.support.repo import COMMAND, CONFIG, ROOT, STEPS, step

TEST = "def test_x(): pass\n"


def marked(*marks):
    return f"import pytest\npytestmark = [{', '.join(f'pytest.mark.{mark}' for mark in marks)}]\n{TEST}"


def audited(repo, *options):
    return {test["id"]: test for test in json.loads(repo.run("audit", "--format=json", *options).out)["tests"]}


def verdicts(repo, *options):
    return {name: test["verdict"] for name, test in audited(repo, *options).items()}


def test_a_step_split_by_hardware_loses_exactly_two_files(repo):
    shutil.copytree(ROOT / "fixtures/split-marks", repo.path, dirs_exist_ok=True)
    repo.commit()
    repo.branch().commit({".buildkite/ready.yml": (repo.path / "after.yml").read_text()})
    tests = repo.json("audit", "--diff", "main...change", status=1)["tests"]
    assert [(test["id"], test["lost"], test["lanes"], test["lost_gating"]) for test in tests] == [
        (f"tests/test_{name}.py::test_output_shape", ["ready"], ["amd"], True) for name in ("sampler", "scheduler")
    ]
    assert "No longer gating in any lane" in repo.run("audit", "--diff=main").out


class TestDiff:
    @pytest.fixture
    def lanes(self, repo):
        repo.write({"r.yml": [step("r", command="pytest -m fast")], "w.yml": [step("w", command="pytest -m slow")]})
        repo.write({CONFIG: {"lanes": {"ready": "r.yml", "weekly": "w.yml"}}})
        repo.commit({"test_a.py": marked("fast"), "test_old_orphan.py": "def test_old(): pass"})
        return repo.branch()

    def test_a_move_to_weekly_is_reported_and_passes(self, lanes):
        lanes.commit({"test_a.py": marked("slow")})
        (test,) = lanes.json("audit", "--diff=main...")["tests"]
        assert (test["lost"], test["gained"]) == (["ready"], ["weekly"])

    def test_a_renamed_file_keeps_its_past(self, lanes):
        lanes.git("mv", "test_a.py", "test_b.py")
        lanes.commit({"test_b.py": marked("slow")})
        assert lanes.json("audit", "--diff=main...")["tests"][0]["lost"] == ["ready"]

    @pytest.mark.parametrize(
        "change",
        [{"test_new.py": "def test_new(): pass"}, {"r.yml": [step("r", command="pytest -m fast", optional=True)]}],
    )
    def test_a_new_orphan_or_a_lost_gate_fails(self, lanes, change):
        assert len(lanes.write(change).json("audit", "--diff", status=1)["tests"]) == 1

    @pytest.mark.parametrize(
        "change",
        [
            {"test_a.py": marked("fast"), "pytest.ini": "[pytest]\npython_files = check_*.py"},
            {
                "test_a.py": marked("fast"),
                "pytest.ini": "[pytest]\ntestpaths = other",
                "other/test_b.py": marked("fast"),
            },
            {"test_a.py": "__test__ = False\n" + marked("fast")},
            {"a_tests.py": marked("fast")},
        ],
    )
    def test_a_test_that_pytest_no_longer_finds_is_a_new_orphan(self, lanes, change):
        (lanes.path / "test_a.py").unlink()
        lanes.commit(change)
        assert [test["verdict"] for test in lanes.json("audit", "--diff=main", status=1)["tests"]] == ["orphan"]

    def test_an_old_unreadable_step_does_not_hide_a_lost_gate(self, lanes):
        lanes.commit({"w.yml": [step("w", command="./notify.sh")]})
        lanes.commit({"r.yml": [step("r", command="pytest -m fast", soft_fail=True)]})
        assert [test["lost_gating"] for test in lanes.json("audit", "--diff=HEAD^", status=1)["tests"]] == [True]

    def test_a_baseline_accepts_old_orphans_alone(self, lanes):
        assert [lanes.run("audit", *words).status for words in ((), ("--write-baseline",), ())] == [1, 0, 0]
        assert lanes.write({"test_new.py": TEST}).run("audit").status == 1


@pytest.mark.parametrize(
    ("command", "a", "b"),
    [
        ("cd tests && timeout 9m bash -c 'cd a; pytest .'", "runs", "orphan"),
        ("(cd tests/a; true); pytest tests/b", "orphan", "runs"),
        ("cd /work/tests; uv run --with x pytest b", "orphan", "runs"),
        ("for d in a; do\n  python -m pytest tests/$$d \\\n -q\ndone", "runs", "orphan"),
        ("pytest tests/{a,b}/test_*.py --run-level full", "runs", "runs"),
        ("pytest tests/a tests/gone", "unknown", "orphan"),
        ("T=tests/b; pytest $$T/test_b.py::test_x", "orphan", "runs"),
        ("bash run.sh a", "runs", "orphan"),
        ("pytest tests --deselect tests/a/ --co", "orphan", "orphan"),
        ("PYTEST_ADDOPTS='-m gpu' pytest", "runs", "orphan"),
        ("pytest tests/a/$$FILE", "unknown", "orphan"),
        ('pytest tests/a -m "$$MARKS"', "unknown", "orphan"),
        ("pytest tests/a $$MORE", "unknown", "unknown"),
        ("cd /elsewhere; pytest a", "unknown", "orphan"),
        ('if [ -n "$$X" ]; then pytest tests/a; fi', "unknown", "orphan"),
        ("pytest tests/a/test_{{matrix}}.py", "unknown", "orphan"),
        ("for d in a b; do [ $$d = b ] && continue; pytest tests/$$d; done", "unknown", "unknown"),
        ("python -m ci.run", "unknown", "unknown"),
        ("cd tests; bash ../ci/here.sh; pytest $$PWD/b", "runs", "runs"),
        ("pytest --runslow tests/a", "runs", "unknown"),
        ("./missing.sh", "unknown", "unknown"),
        ("cat list | xargs pytest", "unknown", "unknown"),
        ("python tests/a/test_a.py", "unknown", "orphan"),
        ("pip install pytest; make image; ./build.sh; ./declared.sh", "orphan", "orphan"),
    ],
)
def test_commands(repo, command, a, b):
    repo.write(
        {
            "ci/run.py": "from ci import go",
            "ci/go.py": "pytest.main([])",
            "ci/here.sh": 'cd "$(dirname "$0")/.."; pytest tests/a',
        }
    )
    repo.write(
        {
            "tests/a/test_a.py": marked("gpu"),
            "tests/b/test_b.py": TEST,
            "run.sh": 'go() { pytest "tests/$1"; }\ngo "$@"',
        }
    )
    repo.project(
        [step("s", command=command)], container_paths={"/work": "."}, audit={"runs_no_tests": ["./declared.sh*"]}
    )
    tests = audited(repo)
    assert [test["verdict"] for test in tests.values()] == [a, b]
    assert all(bool(test["cause"]) == (test["verdict"] == "unknown") for test in tests.values())


@pytest.mark.parametrize(
    ("source", "more", "verdict"),
    [
        ("from helpers import GPU\n@GPU\n", {"helpers.py": "import pytest\nGPU = pytest.mark.gpu"}, "runs"),
        (
            "from helpers import retry\n@retry\n",
            {"helpers.py": "import functools\ndef retry(f): return functools.wraps(f)(f)"},
            "orphan",
        ),
        (
            "import helpers\n@helpers.on()\n",
            {"helpers.py": "import pytest\ndef on(): return pytest.mark.gpu"},
            "unknown",
        ),
        ("from elsewhere import on\n@on\n", {}, "unknown"),
        ("from unittest import mock\n@mock.patch('a')\n", {}, "orphan"),
        ("import pytest\npytestmark = []\nif X: pytestmark.append(pytest.mark.gpu)\n", {}, "unknown"),
        ("import pytest\n@pytest.mark.parametrize('x', [n for n in range(3)])\n", {}, "orphan"),
        ("import pytest, cases\n@pytest.mark.parametrize('x', cases.load())\n", {}, "unknown"),
        (
            "",
            {"conftest.py": "def pytest_collection_modifyitems(items):\n  for i in items: i.add_marker('gpu')"},
            "unknown",
        ),
        (
            "",
            {
                "conftest.py": "import pytest\ndef pytest_itemcollected(item):\n  s = pytest.mark.skip()\n  item.add_marker(s)"
            },
            "orphan",
        ),
        (
            "",
            {
                "conftest.py": "import pytest\n@pytest.fixture(params=[pytest.param(1, marks=pytest.mark.gpu)])\ndef x(): pass"
            },
            "unknown",
        ),
        ("from common import *\n", {"common.py": "import pytest\npytestmark = pytest.mark.gpu"}, "runs"),
        (
            "",
            {
                "pytest.ini": "[pytest]\naddopts = -p plug",
                "plug.py": "def pytest_itemcollected(item): item.add_marker('gpu')",
            },
            "unknown",
        ),
        ("def (\n", {}, "unknown"),
    ],
)
def test_marks_are_never_guessed(repo, source, more, verdict):
    repo.project([step("s", command="pytest -m gpu")]).write({"test_a.py": source + "def test_x(x): pass", **more})
    assert list(verdicts(repo).values()) == [verdict]


def test_described_helpers(repo):
    arguments = {
        "res": {"position": 0, "keys": "{}", "values": "{}", "implies": {"cuda": "gpu"}},
        "cards": {"default": 1, "values": "cards_{}", "per_key_of": "res"},
    }
    source = """
        import pytest
        from nowhere import needs
        SHARED = needs({"cuda": ["L4", "H100"]}, cards=2)
        @needs(res={"cuda": "L4"})
        def test_one_card(): pass
        @needs(res={"cuda": "H100", "rocm": "MI"}, cards={"cuda": 2})
        def test_by_platform(): pass
        @pytest.mark.parametrize("x", [pytest.param(1, marks=[pytest.mark.a, *SHARED], id="big"), 2])
        def test_param(x): pass
        @needs(res=pick())
        def test_computed(): pass
    """
    repo.project(
        [step("s", command="pytest -m 'gpu and H100 and cards_2'")],
        audit={"helpers": {"needs": {"arguments": arguments}}},
    )
    assert {name.split("::")[1]: verdict for name, verdict in verdicts(repo.write({"test_a.py": source})).items()} == {
        "test_one_card": "orphan",
        "test_by_platform[#1]": "runs",
        "test_by_platform[#2]": "orphan",
        "test_param[big]": "runs",
        "test_param[2]": "orphan",
        "test_computed": "unknown",
    }


def test_an_inventory_gives_exact_answers_until_the_file_changes(repo):
    hook = "def pytest_collection_modifyitems(items):\n  for item in items[:1]: item.add_marker('gpu')"
    repo.project([step("s", command="pytest -m gpu")]).write(
        {"conftest.py": hook, "test_a.py": TEST + "def test_y(): pass"}
    )
    words = ["-p", "bk_dynamic.shards.pytest_plugin", "--collect-only", "-m", "none", "--bk-dynamic-inventory=i.json"]
    assert repo.spawn(*words, command=["pytest"]).status == 0
    assert list(verdicts(repo, "--inventory=i.json").values()) == ["runs", "orphan"]
    assert list(verdicts(repo.write({"test_a.py": TEST}), "--inventory=i.json").values()) == ["unknown"]


def test_steps_that_never_run_or_never_fail(repo):
    steps = [
        step("skipped", command="pytest", skip=True),
        step("never", command="pytest", **{"if": "false"}),
        step("rare", command="pytest", optional=True, **{"if": 'build.env("X") == "1"'}),
        step("forgiven", command="pytest || true"),
    ]
    test = audited(repo.project(steps).write({"test_a.py": TEST}))["test_a.py::test_x"]
    assert ({(run["step"], run["status"]) for run in test["steps"]}, test["gating"]) == (
        {("rare", "optional"), ("forgiven", "soft-fail")},
        False,
    )


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tee log",
        "set -o pipefail; pytest | tee log",
        "set -o pipefail; pytest | tee log || true",
        "pytest || exit 0",
        "pytest && echo ok || true",
        "pytest && echo ok",
        "pytest && echo ok; echo next",
        "pytest || { echo failed; true; }",
        "pytest || { echo failed; exit 1; }",
        "pytest || echo failed && exit 1",
        "set +e; pytest; echo done",
        "set +e; pytest; status=$$?; echo done; exit $$status",
        "bash -c 'pytest; echo done'",
        "bash -ec 'pytest; echo done'",
        "(cd . && pytest); echo done",
    ],
)
def test_a_step_gates_if_bash_would_fail_it(repo, program, command):
    program("pytest", "exit 1")
    test = audited(repo.project([step("s", command=command)]).write({"test_a.py": TEST}))["test_a.py::test_x"]
    assert test["gating"] == (run_job({"command": command}, repo.path).returncode != 0)


def test_where_does_this_run(demo):
    said = demo.run("audit", "tests/kernels/test_resize.py::test_half").out
    assert "in ready: kernels on l4 (blocking)" in said
    assert "in merge: rocm-kernels on mi300 (soft-fail)" in said
    assert "test_same_size" not in said
    assert demo.run("audit", "tests/absent").status == 1


@pytest.mark.parametrize(
    ("route", "said"),
    [
        ({"marks": "gpu", "must_run": {"lane": "ready", "hardware": "l4*", "gating": True}}, None),
        (
            {"tests": "./test_b.py", "must_run": {"hardware": "l4"}},
            "1 test must run on l4, and do not: test_b.py::test_x",
        ),
        ({"marks": "gpu", "must_not_run": {"lane": "merge"}}, "must not run in merge"),
        ({"must_not_run": {"lane": "mrege"}}, 'did you mean "merge"'),
        ({"marks": "gone", "must_run": {}}, "applies to no test"),
    ],
)
def test_routes(repo, route, said):
    steps = [step("gpu", command="pytest -m gpu", device="l4"), step("rest", command="pytest -m 'not gpu'")]
    repo.project(steps, hardware={"presets": {"l4": {}}}, audit={"routes": [route]}).write(
        {"test_a.py": marked("gpu"), "test_b.py": TEST}
    )
    result = repo.run("audit")
    assert (result.status, (said or "0 orphans") in result.out) == (int(said is not None), True)


def test_broken_steps_stop_the_audit(repo):
    result = repo.project("steps: [").write({"test_a.py": TEST}).run("audit")
    assert (result.status, result.out, STEPS in result.err) == (1, "", True)


@pytest.mark.parametrize(
    ("words", "sign"),
    [(["audit"], b"Reading tests"), (["replay", "main"], b"Planning with"), (["simulate"], b"\x1b[32m")],
)
def test_a_terminal_gets_a_progress_bar_and_colour(demo, words, sign):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *words], cwd=demo.path, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        seen = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    assert sign in seen
    assert "\x1b" not in "".join(demo.spawn(*words)[1:])
