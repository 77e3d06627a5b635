"""Random suites and commands: the static verdict must be real pytest's. BK_DYNAMIC_TEST_SEEDS asks for more."""

import json
import os
import random
import shlex
import subprocess
import sys

import pytest

from tests.support.repo import step

MARKS = ["gpu", "slow", "core"]
FOLDERS = ["tests", "tests/a", "tests/a/deep", "tests/b", "tests/build"]
# One process for all of a seed's commands, forked for each, since pytest takes longer to import than to collect.
COLLECT = """
import json, os, sys, pytest
class Note:
    def pytest_collection_finish(self, session):
        for item in session.items:
            print("TEST", number, os.path.relpath(item.path, root) + "::" + item.nodeid.partition("::")[2], file=out, flush=True)
root, out = os.getcwd(), os.fdopen(os.dup(1), "w")
for number, (folder, words) in enumerate(json.load(sys.stdin)):
    if not os.fork():
        os.chdir(folder)
        os._exit(pytest.main(["--collect-only", "-qqq", "-p", "no:cacheprovider", *words], [Note()]))
    print("STATUS", number, os.waitstatus_to_exitcode(os.wait()[1]), file=out, flush=True)
"""


def mark(choose):
    return choose.choice(["pytest.mark.{}", "pytest.mark.{}()", "mark.{}", "M_{}", "shared.{}"]).format(
        choose.choice(MARKS)
    )


def decorators(choose, indent, name):
    lines = [f"@{mark(choose)}" for _ in range(choose.randint(0, 2))]
    if name and choose.random() < 0.5:
        values = [
            "1",
            "'two'",
            f"pytest.param(3, marks={mark(choose)})",
            f"pytest.param(4, marks=[{mark(choose)}], id='slowest')",
            "[5]",
            "None",
        ]
        lines.append(f"@pytest.mark.parametrize({name!r}, [{', '.join(choose.sample(values, choose.randint(1, 3)))}])")
    choose.shuffle(lines)
    return "".join(f"{indent}{line}\n" for line in lines), f"{name}, " if any(
        "parametrize" in line for line in lines
    ) else ""


def function(choose, name, indent="", first=""):
    (one, x), (two, y) = decorators(choose, indent, "x"), decorators(choose, indent, "y" * (choose.random() < 0.3))
    return f"{one}{two}{indent}def {name}({first}{x}{y}): pass\n"


def module(choose):
    text = "import unittest, pytest, shared\nfrom pytest import mark\n" + "".join(
        f"M_{name} = pytest.mark.{name}\n" for name in MARKS
    )
    text += choose.choice(["", f"pytestmark = {mark(choose)}\n", f"pytestmark = [{mark(choose)}] + [{mark(choose)}]\n"])
    text += "".join(
        function(choose, name) for name in choose.sample(["test_one", "test_one_more", "check_two", "helper"], 2)
    )
    base = choose.choice(["Base", "TestBase"])
    text += f"{decorators(choose, '', '')[0]}class {base}:\n{function(choose, 'test_inherited', '    ', 'self, ')}"
    text += f"{decorators(choose, '', '')[0]}class TestChild({choose.choice([base, ''])}):\n"
    text += choose.choice(
        ["", f"    pytestmark = [{mark(choose)}]\n", "    def __init__(self): pass\n", "    __test__ = False\n"]
    )
    text += function(choose, "test_method", "    ", "self, ")
    return text + choose.choice(["", "class Old(unittest.TestCase):\n    def test_old(self): pass\n"])


def expression(choose, words, depth=2):
    if not depth or choose.random() < 0.35:
        return choose.choice(["", "", "not "]) + choose.choice(words)
    return f"({expression(choose, words, depth - 1)} {choose.choice(['and', 'or'])} {expression(choose, words, depth - 1)})"


def command(choose, files):
    folder = choose.choice([".", ".", "tests"])
    places = [*files, *{os.path.dirname(file) for file in files}]
    targets = [*sorted(places), f"{choose.choice(files)}::TestChild", f"{choose.choice(files)}::test_one"]
    words = [os.path.relpath(target, folder) for target in choose.sample(targets, choose.choice([0, 1, 1, 2]))]
    options = [
        ["-m", expression(choose, MARKS)],
        ["-k", expression(choose, ["one", "SLOW", "child", "two", "deep", "test_1"], 1)],
        [f"--ignore={os.path.relpath(choose.choice(sorted(places)), folder)}"],
        ["--ignore-glob", "*_1*"],
        ["--deselect", choose.choice(files) + choose.choice(["", "::test_one", "::test_one[1", "::TestChild::"])],
    ]
    return folder, words + [word for option in options if choose.random() < 0.35 for word in option]


@pytest.mark.parametrize("seed", range(int(os.environ.get("BK_DYNAMIC_TEST_SEEDS", "6"))))
def test_the_static_verdict_is_pytests(repo, seed):
    choose = random.Random(seed)
    files = [
        f"{choose.choice(FOLDERS)}/{choose.choice(['test_{}.py', 'test_{}.py', 'x_{}_test.py']).format(n)}"
        for n in range(5)
    ]
    settings = [
        "addopts = -m 'not core'",
        "python_functions = test check_*",
        "testpaths = tests/a",
        "python_files = test_*.py",
    ]
    repo.write({"pytest.ini": "\n".join(["[pytest]", "pythonpath = .", *choose.sample(settings, 2)])})
    repo.write({"shared.py": "import pytest\n" + "".join(f"{name} = pytest.mark.{name}\n" for name in MARKS)})
    repo.write({file: module(choose) for file in files})
    commands = [command(choose, files) for _ in range(12)]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-c", COLLECT],
        input=json.dumps(commands),
        cwd=repo.path,
        env=env,
        capture_output=True,
        text=True,
    )
    rows = [line.split(" ", 2) for line in done.stdout.splitlines() if line.startswith(("TEST ", "STATUS "))]
    sound = [int(number) for kind, number, status in rows if kind == "STATUS" and status in "05"]
    assert len(sound) > 3, done.stdout
    for number in sound:
        folder, words = commands[number]
        repo.project([step("s", command=f"cd {folder} && pytest {shlex.join(words)}")], audit={"tests": "tests/"})
        static = {test["id"]: test for test in json.loads(repo.run("audit", "--format=json").out)["tests"]}
        real = {name for kind, which, name in rows if kind == "TEST" and int(which) == number}
        for name in real:
            verdict = (static.get(name) or static.get(name.partition("[")[0]) or {"verdict": "missing"})["verdict"]
            assert verdict in ("runs", "unknown"), (name, commands[number])
        for name, test in static.items():
            collected = name in real or any(each.startswith(f"{name}[") for each in real)
            if test["verdict"] == "unknown":  # The one form generated here that docs/audit.md lists as unknown.
                assert "lies within another" in test["cause"], (name, commands[number])
            else:
                assert collected == (test["verdict"] == "runs"), (name, commands[number])
