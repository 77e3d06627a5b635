"""The repositories that are measured."""

import random
import re
import subprocess
from typing import NamedTuple

from tests.support.repo import CONFIG, Repo, step


class Project(NamedTuple):
    repo: Repo
    folders: list[str]  # Those that its steps watch.


def vllm(repo, checkout, copies, config):
    for path in (checkout / ".buildkite").glob("*/*.yaml"):
        text = path.read_text()
        for copy in range(copies):
            suffix = f"-{copy}" * bool(copy)
            renamed = re.sub(r"(?m)^( *key: *\S+)", rf"\1{suffix}", text)
            repo.write({f".buildkite/{path.parent.name}/{path.stem}{suffix}.yaml": renamed.encode()})
    repo.commit({CONFIG: config.read_text() + "limits: {jobs_per_build: 100000}\n"})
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


def add_files(repo, folders, total):
    """Until the repository tracks that many."""
    missing = total - len(repo.git("ls-files").splitlines())
    repo.commit({path: path for path in changed([each for each in folders if "." not in each], missing).split()})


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
