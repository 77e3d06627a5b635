"""Seeded property tests. Each compares with a slow and obvious model, or with the real tool."""

import json
import os
import random
import re
import shlex
import subprocess

import pytest

from bk_dynamic.gather.patches import patched_files
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Place
from bk_dynamic.model.paths import Entry
from bk_dynamic.stages.conditions import judge
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.syntax.interpolation import InterpolationError, escape, expand, interpolate
from bk_dynamic.syntax.shell.walk import walk
from tests.support.repo import step


@pytest.fixture(params=range(int(os.environ.get("BK_DYNAMIC_TEST_SEEDS", "8"))))
def choose(request):
    return random.Random(request.param)


def text_from(choose, pieces, most):
    return "".join(choose.choices(pieces, k=choose.randint(1, most)))


def slowly_matches(parts, path, at_start=True):
    if not parts:
        return not path
    part, rest = parts[0], parts[1:]
    if part.startswith("**"):
        if part == "**/" and at_start and slowly_matches(rest, path):
            return True
        return any(slowly_matches([*part[2:], *rest], path[n:], False) for n in range(len(path) + 1))
    if part == "*":
        return any("/" not in path[:n] and slowly_matches(rest, path[n:], False) for n in range(len(path) + 1))
    fits = {"?": "ab.", "[ab]": "ab", "{a,.}": "a."}.get(part, part)
    return path[:1] in list(fits) and slowly_matches(rest, path[1:], part == "/")


def test_the_index_finds_what_a_slow_matcher_does(choose):
    files = {"/".join(text_from(choose, "ab.", 3) for _ in range(choose.randint(1, 3))) for _ in range(300)}
    index = FileIndex(files)
    for _ in range(60):
        parts = [
            part
            for _ in range(choose.randint(1, 5))
            for part in (choose.choice(["*", "**/", "*", "a"]), choose.choice(["a", "b", "/", "?", "[ab]", "{a,.}"]))
        ]
        entry = Entry("".join(parts), True, "".join(parts), Place(""))
        assert set(index.matching(entry)) == {file for file in files if slowly_matches(parts, file)}, entry.pattern
        path = choose.choice(sorted(files)).rpartition("/")[0] or "a"
        both = Entry(path, False, path, Place(""), unless=(entry,))
        assert set(index.matching(both)) == {
            file for file in files if f"{file}/".startswith(f"{path}/") and not slowly_matches(parts, file)
        }


def test_a_condition_that_is_judged_holds_whatever_the_unknown_is(choose):
    atoms = {
        'build.branch == "b"': "True",
        "build.tag != null": "False",
        "build.branch =~ /^x/": "False",
        "build.creator.verified": "unknown",
    }

    def condition(depth):
        if not depth:
            return choose.choice(list(atoms.items()))
        (a, x), (b, y) = condition(depth - 1), condition(choose.randrange(depth))
        return choose.choice(
            [
                (f"{a} && {b}", f"{x} and {y}"),
                (f"{a} || {b}", f"{x} or {y}"),
                (f"!({a})", f"(not ({x}))"),
                (f"({a} ? {b} : false)", f"(({y}) if ({x}) else False)"),
            ]
        )

    for _ in range(100):
        text, python = condition(choose.randint(0, 4))
        verdict, truths = (
            judge(text, Build({"BUILDKITE_BRANCH": "b"})),
            {eval(python, {"unknown": value}) for value in (True, False)},
        )
        assert truths == {verdict} or (verdict is None and "unknown" in python), text


PIECES = [
    "$A",
    "${A}",
    "$B",
    "${B:-$A}",
    "${C:-$A}",
    "${A-x}",
    "${A:1:2}",
    "$$",
    "\\$",
    "\\",
    "$",
    "x",
    "{",
    "}",
    " ",
    "$(",
    "_",
]


def interpolable(choose, most):
    while True:
        try:
            interpolate(text := text_from(choose, PIECES, most), {})
            return text
        except InterpolationError:
            pass


def test_expanding_our_names_first_changes_nothing(choose):
    for _ in range(400):
        text, value, env = (
            interpolable(choose, 6),
            interpolable(choose, 3).replace("A", "B"),
            {"B": choose.choice(["", "b$"])},
        )
        assert interpolate(expand(text, {"A": value}, env), env) == interpolate(
            text, env | {"A": interpolate(value, env)}
        ), (text, value)
        assert interpolate(escape(text), env) == text


def test_our_interpolation_is_the_real_agents(real_agent):
    choose = random.Random(0)
    texts = [interpolable(choose, 6) for _ in range(1500)]
    texts += list(map(escape, texts))
    env = {"A": "alpha", "B": "", "BUILDKITE_AGENT_ACCESS_TOKEN": "not-a-token"}
    pipeline = json.dumps({"steps": [{"command": "x", "texts": texts}]})
    done = subprocess.run(
        [real_agent, "pipeline", "upload", "--dry-run"],
        input=pipeline,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["steps"][0]["texts"] == [interpolate(text, env) for text in texts]


def test_the_patch_reader_agrees_with_git(repo, choose):
    def files():
        names = [
            "d/" * choose.randint(0, 1)
            + "f"
            + text_from(choose, ["a", " b", "é", '"', "\\", "\t", " b/x", "\n"], 3)
            + "."
            for _ in range(6)
        ]
        return {
            name: text_from(
                choose, ["diff --git a/x b/x\n", "-- a/y\n", "++ b/y\n", "rename to z\n", "\0", "line\n"], 9
            ).encode()
            for name in names
        }

    first = files()
    repo.commit(first)
    for name in choose.sample(sorted(first), 3):
        (repo.path / name).rename(repo.path / f"moved {choose.random()}")
    repo.commit(files())
    names = repo.git("diff", "--name-only", "--no-renames", "-z", "HEAD^").split("\0")
    assert set(patched_files(repo.git("diff", choose.choice(["--no-prefix", "-M"]), "HEAD^"))) == set(
        filter(None, names)
    )


def test_the_command_reader_splits_words_as_bash_does(choose):
    pieces = ["a", " ", "'b c'", '"d $V"', "$V", "${E}", '""', "\\ ", "\\\n", '"\\""', "{x,y}", "=", "-m", "'\"'"]
    lines = [f"show first {text_from(choose, pieces, 7)}" for _ in range(40)]
    lines = [line for line in lines if not re.search(r"\$Va*[{\\]", line)]  # Bash builds another name from those.
    lines = [
        choose.choice([line, f"bash -c {shlex.quote(line)}", f"for V in p 'q r'; do {line}; done; V='v w'"])
        for line in lines
    ]
    script = "export V='v w' E= Va= Vaa= Vaaa=\n" + "\n".join(lines)
    real = subprocess.run(
        ["bash", "-c", "show() { printf '%s|' \"$@\"; echo; }; export -f show\n" + script],
        capture_output=True,
        text=True,
    )
    assert [
        "".join(f"{word.text}|" for word in command.arguments[1:]) for command in walk(script, {})
    ] == real.stdout.splitlines()


def random_steps(choose, keys, grouped=False):
    steps = []
    for _ in range(choose.randint(2, 6)):
        key, kind = (
            f"k{len(keys)}",
            choose.choices(["step", "wait", "block", "group"], [8, 1, 1, 0 if grouped else 2])[0],
        )
        fields = (
            {"depends_on": choose.sample(keys, min(len(keys), choose.randint(0, 2)))} if choose.random() < 0.3 else {}
        )
        if kind == "group":
            inner = random_steps(choose, keys, True)
            steps.append({"group": key, "key": (key := f"k{len(keys)}"), "steps": inner, **fields})
        elif kind == "step":
            fields |= choose.choice(
                [{}, {}, {"optional": True}, {"if": "false"}, {"after": keys[-1:]}, {"parallelism": 2}]
            )
            steps.append(step(key, [f"{choose.randrange(6)}/", "!**.txt"], **fields))
        else:
            steps.append({kind: "x", "key": key})
        keys.append(key)
    return steps


def test_any_graph_uploads_soundly_and_more_files_never_run_less(repo, choose):
    for _ in range(12):
        config = {
            "limits": {"jobs_per_upload": choose.choice([4, 500])},
            "run_all": ["5/", "!**.txt"],
            "skip_if_only": ["**.md"],
        }
        repo.project(random_steps(choose, []), {"unselected": choose.choice(["drop", "block"])}, **config)
        files, ran = [], set()
        for _ in range(3):
            files.append(f"{choose.randrange(6)}/{choose.choice(['a.py', 'a.md', 'a.txt'])}")
            plan, seen = repo.plan(files, "--label=merge-test"), set()
            for upload in plan.uploads:
                keys = [each["key"] for top in upload["steps"] for each in top.get("steps", [top])]
                assert len(seen | set(keys)) == len(seen) + len(keys)
                seen |= set(keys)
                assert all(plan.edges(key).keys() <= seen for key in keys)
            assert ran <= plan.running <= seen
            assert all(plan.edges(key).keys() <= plan.running for key in plan.running)
            ran = plan.running
