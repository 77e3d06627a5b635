"""A real git repository, and bk-dynamic run on it."""

import io
import json
import os
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
import yaml

from bk_dynamic.cli.main import cli
from bk_dynamic.model.findings import UserError

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "bk_dynamic"]
CONFIG, STEPS = ".buildkite/dynamic.yml", ".buildkite/steps.yml"


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Plan(dict):
    def __getattr__(self, name):
        return self[name]

    def having(self, verdict):
        return {step["key"] for step in self["steps"] if step["verdict"] == verdict}

    @property
    def running(self):
        return self.having("run")

    @property
    def offered(self):
        return self.having("blocked")

    @property
    def uploaded(self):
        return {step["key"]: step for upload in self["uploads"] for step in leaves(upload)}

    def step(self, key):
        return next(step for step in self["steps"] if step["key"] == key)

    def why(self, key):
        return self.step(key)["reason"]["code"]

    def edges(self, key):
        """Key -> whether it may fail."""
        listed = self.uploaded[key].get("depends_on", [])
        return {item["step"] if isinstance(item, dict) else item: isinstance(item, dict) for item in listed}


def leaves(pipeline):
    return [step for top in pipeline["steps"] for step in top.get("steps", [top])]


def step(key, paths=None, **fields):
    watched = {} if paths is None else {"source_file_dependencies": paths}
    return {"key": key, **({} if "commands" in fields else {"command": f"run {key}"}), **watched, **fields}


class Repo:
    def __init__(self, path, new=True):
        self.path = Path(path)
        if new:
            self.path.mkdir(parents=True, exist_ok=True)
            self.git("init", "-qb", "main")

    def git(self, *words):
        done = subprocess.run(["git", *map(str, words)], cwd=self.path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            elif not isinstance(content, bytes):
                content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
            path.write_bytes(content)
        return self

    def project(self, steps, lane=None, **config):
        """One step file, shared by `ready` and `merge`."""
        lanes = {name: {"files": STEPS, **(lane or {})} for name in ("ready", "merge")}
        return self.write(
            {STEPS: {"steps": steps} if isinstance(steps, list) else steps, CONFIG: {"lanes": lanes, **config}}
        )

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", message, "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def branch(self, name="change"):
        self.git("checkout", "-qb", name)
        return self

    def clone(self, path, *options):
        self.git("clone", "-q", *options, f"file://{self.path}", path)
        return Repo(path, new=False)

    def run(self, *words, stdin=""):
        """In this process, which is many times faster than `spawn`."""
        out, err, status = io.StringIO(), io.StringIO(), 0
        given = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", given):
            try:
                cli.main(["-C", str(self.path), *map(str, words)], standalone_mode=False)
            except (UserError, click.UsageError) as error:
                status = 1 if isinstance(error, UserError) else 2
                err.write(str(error))
            except SystemExit as stop:
                status = stop.code
        return Result(status, out.getvalue(), err.getvalue())

    def spawn(self, *words, env=None, stdin="", command=COMMAND):
        env = {**os.environ, **(env or {})}
        done = subprocess.run([*command, *words], cwd=self.path, env=env, input=stdin, capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    def json(self, *words, stdin="", status=0):
        result = self.run(*words, "--format", "json", stdin=stdin)
        assert result.status == status, result.err or result.out
        return json.loads(result.out)

    def plan(self, changed=(), *options):
        """`changed` is a list of paths, or a range."""
        if isinstance(changed, str):
            return Plan(self.json("simulate", "--diff", changed, *options))
        return Plan(self.json("simulate", "--diff", "-", *options, stdin="".join(f"{path}\n" for path in changed)))

    def refusal(self, *options, changed="a.txt\n"):
        result = self.run("simulate", "--diff", "-", *options, stdin=changed)
        assert (result.status, result.out) == (1, "")
        return result.err

    def lint(self, *options):
        result = self.run("lint", "--format", "json", *options)
        findings = json.loads(result.out)["findings"]
        assert result.status == any(finding["severity"] == "error" for finding in findings)
        return findings
