"""Whole-process CPU time and memory, against a floor measured in the same run.

    python -m tests.benchmark [VLLM_CHECKOUT]

VLLM_CHECKOUT is a folder with vLLM's .buildkite/. Without one, invented steps of about the same size stand in.
Exits 1 if a figure misses its bound.
"""

import compileall
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.repo import COMMAND, CONFIG, ROOT, Repo, step

FLOOR = [sys.executable, "-c", "import yaml, pydantic\nclass Model(pydantic.BaseModel):\n    number: int"]
PARSE = "import ast, glob\nfor path in glob.glob('tests/*/*.py'): ast.parse(open(path, 'rb').read())"
SIMULATE = [*COMMAND, "simulate", "--diff", "-", "--format", "json"]
ROUNDS = 7
# Memory is read by a small process in between, since a child starts out with its parent's peak.
MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def measure(repo, command, stdin=""):
    status, seconds, memory = repo.spawn(
        "-S", "-c", MEASURE, *command, command=[sys.executable], stdin=stdin
    ).out.split()
    assert status == "0", repo.spawn(command=command, stdin=stdin).err[-2000:]
    return float(seconds), float(memory)


def report(name, repo, command, stdin="", bound=None, most_memory=None, floor=FLOOR):
    """The two take turns, so that a busy moment slows both."""
    rounds = [(measure(repo, floor)[0], *measure(repo, command, stdin)) for _ in range(ROUNDS)]
    base, seconds, memory = (statistics.median(column) for column in zip(*rounds, strict=True))
    missed = seconds / base > (bound or 1e9) or memory > (most_memory or 1e9)
    bounds = f"  (at most {bound} x{f', {most_memory} MiB' if most_memory else ''})" if bound else ""
    print(
        f"{name:44} {seconds:5.2f} s = {seconds / base:4.1f} x {base:.2f} s, {memory:3.0f} MiB{bounds}{'  MISSED' * missed}"
    )
    return missed


def vllm(repo, checkout, copies):
    for path in (checkout / ".buildkite").glob("*/*.yaml"):
        text = path.read_text()
        for copy in range(copies):
            suffix = f"-{copy}" * bool(copy)
            renamed = re.sub(r"(?m)^( *key: *\S+)", rf"\1{suffix}", text)
            repo.write({f".buildkite/{path.parent.name}/{path.stem}{suffix}.yaml": renamed.encode()})
    config = (ROOT / "fixtures/configs/vllm.yml").read_text() + "limits: {jobs_per_build: 100000}\n"
    repo.commit({CONFIG: config})
    paths = sorted(
        {
            path
            for file in repo.path.glob(".buildkite/*/*.yaml")
            for path in re.findall(r"- ((?:vllm|tests)/\S+)", file.read_text())
        }
    )
    return [path.rstrip("/") for path in paths if not path.endswith(".py")]


def invented(repo, copies):
    choose = random.Random(0)
    folders = [f"src/area{area}/part{part}" for area in range(20) for part in range(15)]
    for file in range(40 * copies):
        steps = [
            step(f"s{file}-{n}", choose.sample(folders, 8), commands=["pytest -v tests"] * 4, timeout_in_minutes=30)
            for n in range(5)
        ]
        repo.write({f".buildkite/areas/{file}.yml": {"group": f"Area {file}", "steps": steps}})
    repo.commit({CONFIG: {"lanes": {"ready": ".buildkite/areas/"}, "skip_if_only": ["docs/", "**/*.md"]}})
    return folders


def changed(folders, number):
    return "".join(f"{folders[n % len(folders)]}/file{n}.py\n" for n in range(number))


def add_history(repo, folders, number):
    choose, stream = random.Random(0), []
    for n in range(number):
        stream.append(
            f"commit refs/heads/past\ncommitter T <t@example.invalid> {1700000000 + n * 9000} +0000\ndata 1\nx\n"
        )
        stream += [
            f"M 100644 inline {folder}/file.py\ndata {len(str(n))}\n{n}\n"
            for folder in choose.sample(folders, choose.randint(1, 6))
        ]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input="".join(stream), text=True, check=True)


def add_suite(repo):
    """1,000 files of 12 tests in 50 folders. Each of 200 steps takes a folder, or every tenth the whole tree."""
    body = "".join(
        f"    result{n} = engine.run(prompt={{'text': 'sample', 'n': {n}}}, size=size)\n    assert result{n}.shape == (1, size)\n"
        for n in range(2)
    )
    for file in range(1000):
        tests = [
            f"@pytest.mark.kind{n % 4}\n@pytest.mark.parametrize('size', [1, 2, 4])\ndef test_{n}(engine, size):\n{body}\n"
            for n in range(12)
        ]
        repo.write(
            {
                f"tests/area{file % 50}/test_{file}.py": "import pytest\n\npytestmark = [pytest.mark.gpu]\n\n"
                + "".join(tests)
            }
        )
    commands = [f"pytest tests/area{n // 4} -m 'gpu and kind{n % 4}'" for n in range(200)]
    commands += [f"pytest tests --ignore tests/area{n} -m 'kind{n % 4} and not gpu'" for n in range(20)]
    steps = [
        step(f"s{n}", commands=[commands[n], *(commands[200 + n // 10 : 201 + n // 10] if n % 10 == 0 else [])])
        for n in range(200)
    ]
    repo.commit({".buildkite/steps.yml": steps, CONFIG: {"lanes": {"ready": ".buildkite/steps.yml"}}})


def main(folder, checkout):
    os.environ |= {
        f"GIT_{who}_{what}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    compileall.compile_dir(ROOT / "bk_dynamic", quiet=1)  # As an install does.
    one, ten, suite = (Repo(folder / name) for name in ("one", "ten", "suite"))
    folders, _ = (
        vllm(repo, checkout, copies) if checkout else invented(repo, copies) for repo, copies in ((one, 1), (ten, 10))
    )
    add_history(one, folders, 1000)
    add_suite(suite)
    misses = [
        report("simulate: 1 x steps, 1 changed file", one, SIMULATE, changed(folders, 1), 2, 50),
        report("simulate: 1 x steps, 100,000 changed files", one, SIMULATE, changed(folders, 100_000)),
        report("simulate: 10 x steps, 5,000 changed files", ten, SIMULATE, changed(folders, 5000), 6, 130),
        report("simulate: 10 x steps, 100,000 changed files", ten, SIMULATE, changed(folders, 100_000)),
        report("replay: 1,000 commits", one, [*COMMAND, "replay", "past", "--format", "json"], bound=40),
        report(
            "audit: 1,000 files, 200 steps (x ast.parse)",
            suite,
            [*COMMAND, "audit"],
            "",
            3,
            300,
            [sys.executable, "-c", PARSE],
        ),
    ]
    return any(misses)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else None))
