"""jest, Playwright and vitest read their arguments as filters, and yet run each file once."""

import json
import os
import re
from pathlib import Path

import pytest

from bk_dynamic.shards.junit.reader import read_junit
from bk_dynamic.shards.junit.step_reports import StepReports
from tests.support.jobs import run_job
from tests.support.repo import step

NAMES = [
    *("app/(shop)/a.spec.js", "app/[id]/a.spec.js", "app/i/a.spec.js", "app/c++ $5 {x}.spec.js"),
    *("src/cart.spec.js", "admin/src/cart.spec.js", "src/Cart.spec.js", "src/cart.spec.jsx", "mysrc/cart.spec.js"),
    *("src/a.b.spec.js", "src/a/b.spec.js"),
]
ESCAPED = r"/app/\(shop\)/a\.spec\.js$"
SCRIPTS = {"test": "tsc && jest --ci", "e2e": "npm run browser --", "browser": "playwright test", "unit": "vitest run"}


def planned(repo, command, files, initial=4):
    settings = {"files": "**/*.spec.js*", "initial": initial, "max_shards": initial}
    repo.project([step("t", command=command, automatic_shard=settings)]).commit(files)
    return repo.plan(["x"]).uploaded["t"]


def arguments(repo, program, command, names=NAMES):
    """What the command's program is given in each shard."""
    program(command.split()[0], "printf '%s\\0' \"$@\" >&2")
    files = dict.fromkeys(names, "") | {"package.json": json.dumps({"scripts": SCRIPTS})}
    uploaded = planned(repo, f"{command} {{{{files}}}}", files, len(names))
    jobs = (run_job(uploaded, repo.path, index) for index in range(uploaded.get("parallelism", 1)))
    return [job.stderr.split("\0")[len(command.split()) - 1 : -1] for job in jobs]


@pytest.mark.parametrize("command", ["npx playwright test", "pnpm exec playwright test", "yarn e2e"])
def test_each_file_matches_the_patterns_of_one_shard(repo, program, command):
    shards = arguments(repo, program, command)
    taken = [name for own in shards for name in NAMES if re.search("|".join(own), f"/ci/{name}", re.IGNORECASE)]
    assert sorted(taken) == sorted(NAMES)
    assert len(shards) == 9


@pytest.mark.parametrize("command", ["yarn vitest run test", "npm run unit --"])
def test_each_file_holds_the_names_of_one_shard(repo, program, command):
    shards = arguments(repo, program, command)
    taken = [name for own in shards for name in NAMES if any(each.lower() in name.lower() for each in own)]
    assert sorted(taken) == sorted(NAMES)
    assert len(shards) == 7


@pytest.mark.parametrize(
    ("command", "given"),
    [
        ("npx jest --ci", ["--runTestsByPath", NAMES[0]]),
        ("npx jest --", [ESCAPED]),
        ("npm test", [ESCAPED]),
        ("npm test -- --runTestsByPath", NAMES[:1]),
        ("npx mocha", NAMES[:1]),
    ],
)
def test_jest_gets_paths_where_a_flag_reaches_it_and_else_patterns(repo, program, command, given):
    assert arguments(repo, program, command, NAMES[:1]) == [given]


def test_only_the_placeholder_that_the_runner_takes_is_escaped(repo, program):
    program("playwright", 'echo "$2"')
    uploaded = planned(repo, ["ls {{files}}", "playwright test {{files}}"], {NAMES[0]: ""})
    assert run_job(uploaded, repo.path).stdout.splitlines()[1:] == [NAMES[0], ESCAPED]


MODULES = os.environ.get("BK_DYNAMIC_TEST_NODE_MODULES")
REAL = {
    "jest": ("jest --reporters jest-junit --ci", ""),
    "vitest": ("vitest run --reporter junit --outputFile junit.xml", "import {test} from 'vitest'"),
    "playwright": ("playwright test --reporter junit", "import {test} from '@playwright/test'"),
}


@pytest.mark.skipif(not MODULES, reason="set BK_DYNAMIC_TEST_NODE_MODULES to a node_modules with these runners")
@pytest.mark.parametrize("runner", ["jest", "vitest", "playwright"])
@pytest.mark.parametrize("by_script", [False, True], ids=["directly", "by a script"])
def test_a_real_runner_runs_each_file_once_and_its_report_says_so(repo, tmp_path, runner, by_script):
    command, head = REAL[runner]
    log = "process.getBuiltinModule('fs').appendFileSync(process.env.RAN, {} + '\\n')"
    files = {name: f"{head}\ntest('works', () => {{ {log.format(json.dumps(name))} }})" for name in NAMES}
    files |= {"package.json": "{}", "run.sh": f'{command} "$@"'}
    uploaded = planned(repo, f"{'sh run.sh' if by_script else command} {{{{files}}}}", files)
    (repo.path / "node_modules").symlink_to(MODULES)
    env = {"PATH": f"{MODULES}/.bin:{os.environ['PATH']}", "RAN": str(tmp_path / "ran")}
    env |= {"JEST_JUNIT_ADD_FILE_ATTRIBUTE": "true", "PLAYWRIGHT_JUNIT_OUTPUT_FILE": "junit.xml"}
    reports = {}
    for index in range(4):
        job = run_job(uploaded, repo.path, index, env)
        assert job.returncode == 0, job.stdout + job.stderr
        reports[str(index)] = [read_junit((repo.path / "junit.xml").read_bytes(), "junit.xml")]
    assert sorted(Path(env["RAN"]).read_text().splitlines()) == sorted(NAMES)
    assert StepReports([], reports, {}).lacking([*NAMES, "never.spec.js"], "") == ["never.spec.js"]
