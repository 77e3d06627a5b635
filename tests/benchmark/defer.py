"""What a budget's ranking adds to planning, in a repository with a long history."""

import random
import subprocess
from functools import cache

from tests.benchmark import projects
from tests.benchmark.measuring import Run
from tests.support.repo import COMMAND, CONFIG

FILES = 5339


def simulate(bench, commits, budget):
    """A change of eight files, which selects several times the budget."""
    repo, changed = _repository(bench, commits)
    words = [*COMMAND, "simulate", "--diff", "-", "--format", "json", *(["--budget", "100"] if budget else [])]
    return Run(repo, words, changed)


@cache
def _repository(bench, commits):
    repo, choose = bench.one.repo.clone(bench.folder / f"history-{commits}"), random.Random(0)
    sources = [folder for folder in bench.one.folders if "." not in folder and not folder.startswith("tests/")]
    tests = [folder for folder in bench.one.folders if "." not in folder and folder.startswith("tests/")]
    files = projects.changed(sources, FILES * 3 // 4).split()
    changed = "\n".join(choose.sample(files, 8)) + "\n"
    files += [path.replace("/file", "/test_file") for path in projects.changed(tests or sources, FILES // 4).split()]
    stream = []
    for number in range(commits):
        stream.append(f"commit refs/heads/long\ncommitter T <t@example.invalid> {1700000000 + number} +0000\ndata 0\n")
        stream.append("" if number else "from refs/heads/main\n")
        edited = choose.sample(files, choose.randint(1, 8)) if number else files
        stream += [f"M 100644 inline {path}\ndata {len(str(number))}\n{number}\n" for path in edited]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input="".join(stream), text=True, check=True)
    repo.git("checkout", "-q", "long")
    assert "\ndefer:" not in (repo.path / CONFIG).read_text()
    assert "deferred" in repo.run("simulate", "--diff", "-", "--budget", "100", stdin=changed).out
    return repo, changed
