"""Each thing that is measured, with its baseline and its bounds. docs/benchmarks.md has the figures."""

import sys

from tests.benchmark import defer, history
from tests.benchmark.measuring import Row, Run
from tests.benchmark.packages import what_entries_add
from tests.benchmark.projects import changed
from tests.support.repo import COMMAND, ROOT

REPLAY = [*COMMAND, "replay", "past", "--format", "json"]


def the_floor(bench):
    script = "import yaml, pydantic\nclass Model(pydantic.BaseModel):\n    number: int"
    return Run(bench.one.repo, [sys.executable, "-c", script])


def parsing_the_tests(bench):
    script = "import ast, glob\nfor path in glob.glob('tests/*/*.py'): ast.parse(open(path, 'rb').read())"
    return Run(bench.suite, [sys.executable, "-c", script])


def the_released_replay(bench):
    return Run(bench.ten_as_released.repo, REPLAY, env={"PYTHONPATH": str(bench.release)})


def the_released_hook(bench):
    return bench.cold_hook(bench.release, bench.one_as_released)


def simulate(project, files):
    return Run(project.repo, [*COMMAND, "simulate", "--diff", "-", "--format", "json"], changed(project.folders, files))


def what_reuse_adds(builds):
    about = f"what a folder store with {builds:,} builds adds to the planning job, with 5,339 files"
    return Row(about, lambda bench: bench.planning(builds), the_floor, 1, 20, beyond=lambda bench: bench.planning())


def what_ranking_adds(commits, most_memory):
    return Row(
        f"what a budget adds to `simulate`, with {commits:,} commits and {defer.FILES:,} files",
        lambda bench: defer.simulate(bench, commits, budget=True),
        the_floor,
        1.5,
        most_memory,
        rounds=15,
        beyond=lambda bench: defer.simulate(bench, commits, budget=False),
    )


ROWS = {
    "simulate-small": Row("1 x steps, 1 changed file", lambda bench: simulate(bench.one, 1), the_floor, 2, 50),
    "simulate-files": Row("1 x steps, 100,000 changed files", lambda bench: simulate(bench.one, 100_000), the_floor),
    "simulate-steps": Row("10 x steps, 5,000 changed files", lambda bench: simulate(bench.ten, 5000), the_floor, 5, 90),
    "simulate-both": Row("10 x steps, 100,000 changed files", lambda bench: simulate(bench.ten, 100_000), the_floor),
    "packages-go": what_entries_add("go", 2000, the_floor, 2),
    "packages-go-large": what_entries_add("go", 8000, the_floor, 8),
    "packages-workspace": what_entries_add("workspace", 2000, the_floor, 2),
    "packages-workspace-large": what_entries_add("workspace", 8000, the_floor, 8),
    "replay-small": Row("1,000 commits, 1 x steps", lambda bench: Run(bench.one.repo, REPLAY), the_floor, 40),
    "replay-steps": Row(
        "1,000 commits, 10 x steps",
        lambda bench: Run(bench.ten_as_released.repo, REPLAY),
        the_released_replay,
        0.33,
        rounds=3,
    ),
    "audit": Row(
        "1,000 files, 200 steps", lambda bench: Run(bench.suite, [*COMMAND, "audit"]), parsing_the_tests, 3, 300
    ),
    "reuse-steps-1000": what_reuse_adds(1000),
    "reuse-steps-10000": what_reuse_adds(10_000),
    "ledger-month": Row(
        "planning 2,000 steps after 3,000 builds in a month, with 10 in flight",
        lambda bench: bench.busy_main(2000, 3000, in_flight=10),
        the_floor,
        most_memory=150,
        most_stored=4,
        rounds=1,
    ),
    "ledger-in-flight": Row(
        "planning 200 steps with 500 builds in flight, and 500 more that have ended since the last plan",
        lambda bench: bench.busy_main(200, 1200, in_flight=500, ended=500),
        the_floor,
        most_memory=150,
        most_stored=4,
        rounds=1,
    ),
    "reuse-tests-small": Row(
        "50,000 recorded tests in 200 steps, 20 changed files",
        lambda bench: bench.choosing_tests(50_000),
        the_floor,
        10,
        300,
    ),
    "reuse-tests-large": Row(
        "ten times the tests", lambda bench: bench.choosing_tests(500_000), the_floor, 100, rounds=1
    ),
    "ranking-small": what_ranking_adds(20_000, 30),
    # Here the peak is git's, which maps the index of its pack. That grows with the history, and the planner does not.
    "ranking-large": what_ranking_adds(200_000, None),
    **history.rows(the_floor),
    "hook-warm": Row("with its calls to git and the agent", lambda bench: bench.warm_hook(bench.one), the_floor),
    "hook-cold": Row(
        "the same with an empty cache and pip alone",
        lambda bench: bench.cold_hook(ROOT, bench.one_as_released),
        the_released_hook,
        0.6,
        rounds=3,
    ),
}
