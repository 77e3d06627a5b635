"""Runs an uploaded step as its jobs would run."""

import base64
import gzip
import json
import os
import subprocess

from bk_dynamic.model.documents import as_list
from bk_dynamic.syntax.interpolation import interpolate
from tests.support.buildkite import TOKEN
from tests.support.repo import ROOT

PLUGIN = {"BUILDKITE_PLUGINS": json.dumps([{"acme/bk-dynamic#v1": None}])}  # For a build that the plugin plans.


def script_of(step, interpolated=False):
    text = "\n".join(as_list(step.get("commands") or step["command"]))
    return text if interpolated else interpolate(text, {})


def plan_of(step):
    """The plan that the step's jobs are given."""
    prelude = gzip.decompress(base64.b64decode(step["env"]["BK_DYNAMIC_SHARD"])).decode()
    return json.loads(next(line for line in prelude.splitlines() if line.startswith('{"')))


def run_job(step, folder, index=None, env=None, shell="bash", interpolated=False):
    variables = {
        name: str(value) if interpolated else interpolate(str(value), {}) for name, value in step.get("env", {}).items()
    }
    if "parallelism" in step and index is not None:
        variables |= {"BUILDKITE_PARALLEL_JOB": str(index), "BUILDKITE_PARALLEL_JOB_COUNT": str(step["parallelism"])}
    words = [shell, "-e", "-c", script_of(step, interpolated)]
    return subprocess.run(words, cwd=folder, env=os.environ | (env or {}) | variables, capture_output=True, text=True)


class ShardedBuild:
    """A build on the stand-in server whose step `t` is sharded. Each job starts from a clean checkout."""

    def __init__(self, repo, server, env=None, **fields):
        self.repo, self.server, self.env = repo, server, env or {}
        self.build = server.new_build(repo.commit(), **fields)
        self.statuses = {}
        planned = repo.spawn("upload", env=self.job("planner"))
        assert planned.status == 0, planned.err
        self.step = self.build.steps["t"]

    def job(self, key, **variables):
        return self.server.job(self.build, key, API_TOKEN=TOKEN, STEP_KEY=key, **variables) | self.env

    def shard(self, index=0, attempt=0, **env):
        """The tests that it ran, if they write their names to $RAN."""
        self.repo.git("clean", "-qffxd")
        ran = self.repo.path.parent / "ran"
        ran.write_text("")
        variables = self.job("t", RETRY_COUNT=attempt, PARALLEL_JOB=index) | {"RAN": str(ran)} | env
        self._hook("pre-command", variables)
        self.statuses[index] = run_job(self.step, self.repo.path, index, variables, interpolated=True).returncode
        self._hook("post-command", variables)
        for pattern in self.step.get("artifact_paths", ()):  # As the agent does, it fails the job if it cannot.
            uploaded = self.repo.spawn("artifact", "upload", pattern, command=["buildkite-agent"], env=variables)
            self.statuses[index] = self.statuses[index] or uploaded.status
        self.build.outcomes["t"] = "hard_failed" if any(self.statuses.values()) else "passed"
        return sorted(ran.read_text().split())

    def _hook(self, name, variables):
        ours = (plugin for plugin in self.step.get("plugins", ()) if "bk-dynamic" in next(iter(plugin)))
        for options in (options for plugin in ours for options in plugin.values()):
            hooked = variables | self.step.get("env", {}) | {"BUILDKITE_PLUGIN_CONFIGURATION": json.dumps(options)}
            assert self.repo.spawn(ROOT / "hooks" / name, command=["bash"], env=hooked).status == 0

    def run(self, **env):
        for index in range(self.step.get("parallelism", 1)):
            self.shard(index, **env)
        return self

    def close(self, key="bk-dynamic-close", **env):
        return self.repo.spawn("close", env=self.job(key) | env)

    def annotation(self, context):
        return self.build.annotations[f"bk-dynamic-{context}"]

    @property
    def timings(self):
        return json.loads(self.build.artifact("bk-dynamic-timings.json"))["steps"]["t"]["tests"]
