"""Many builds of one pipeline, quickly: real git, a real store and the real jobs, around an agent in memory."""

import json
import os
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path
from unittest import mock

from bk_dynamic.external.processes import Finished
from tests.support.buildkite import TOKEN
from tests.support.repo import Plan

CLOSING = "bk-dynamic-close"


def said(build):
    return " ".join(warning["message"] for warning in build.plan.warnings)


class Pipeline:
    def __init__(self, repo, server, store):
        self.repo, self.server, self.store = repo, server, Path(store)
        self.refuses_other_builds, self.asked = False, []
        repo.git("remote", "add", "origin", repo.path)

    def project(self, steps, **config):
        self.repo.project(steps, **{"store": str(self.store), "reuse": "steps"} | config).commit()
        return self

    def checkout(self, branch):
        self.repo.git("checkout", "-q", *([] if self.repo.git("branch", "--list", branch) else ["-b"]), branch)

    def plan(self, files=None, branch=None, token=False, env=None, **variables):
        """Commits any files and plans the branch: main as a push, another as its pull request."""
        if branch:
            self.checkout(branch)
        commit = self.repo.commit(files) if files else self.repo.git("rev-parse", "HEAD")
        branch = self.repo.git("branch", "--show-current") or "main"
        build = self.server.new_build(commit, branch=branch)
        request = {} if branch == "main" else {"PULL_REQUEST": sum(branch.encode()), "PULL_REQUEST_BASE_BRANCH": "main"}
        build.variables = {"BUILD_URL": f"https://ci.example/{build.number}", **request, **variables}
        listing = self.repo.path.parent / f"env-{build.id}.json"
        listing.write_text(json.dumps(env or {}))
        build.env = {
            "BUILDKITE_ENV_JSON_FILE": str(listing),
            **({"BUILDKITE_API_TOKEN": TOKEN} if token else {}),
            **(env or {}),
        }
        build.log = self.job(build, "upload")
        build.plan = Plan(json.loads(build.artifact("bk-dynamic-plan.json")))
        return build

    def finish(self, build, close=True, **outcomes):
        """Every running step passes, unless it is given another outcome, or None for one that never ran."""
        build.outcomes |= dict.fromkeys(build.plan.running, "passed") | outcomes
        return self.close(build) if close else build

    def close(self, build):
        if CLOSING in build.steps:
            self.job(build, "close")
        return build

    def build(self, *args, close=True, outcomes=None, **options):
        return self.finish(self.plan(*args, **options), close, **outcomes or {})

    def job(self, build, command):
        env = self.server.job(build, command, **build.variables) | build.env
        with mock.patch.dict(os.environ, env), mock.patch("bk_dynamic.external.agent.run", self._agent):
            result = self.repo.run(command)
        assert result.status == 0, result.err
        return result

    def _agent(self, words, cwd, env, seconds, stdin, name):
        own = self.server.jobs[env["BUILDKITE_JOB_ID"]]
        options = dict(pairwise(words))
        build = next(each for each in self.server.builds if each.id == options.get("--build", own.id))
        match words[1:]:
            case ["pipeline", "upload"]:
                build.uploads.append(json.loads(stdin))
            case ["meta-data", "exists", key]:
                return Finished(0 if key in build.meta_data else 100, b"", "")
            case ["meta-data", "get", key]:
                return Finished(0, build.meta_data[key].encode(), "")
            case ["meta-data", "set", key, value]:
                build.meta_data[key] = value
            case ["annotate", *_]:
                build.annotations[options["--context"]] = {"body": stdin.decode(), "style": options["--style"]}
            case ["artifact", "upload", _]:
                build.artifacts += [{"path": path.name, "data": path.read_bytes()} for path in Path(cwd).iterdir()]
            case ["artifact", "download", pattern, *_] if "*" in pattern:
                for artifact in (each for each in build.artifacts if fnmatch(each["path"], pattern)):
                    Path(cwd, Path(artifact["path"]).name).write_bytes(artifact["data"])
            case ["artifact", "download", path, *_]:
                Path(cwd, path).write_bytes(build.artifact(path))
            case ["step", "get", "outcome", *_]:
                self.asked += [(build.number, options["--step"])] * (build is not own)
                if options["--step"] not in build.steps or (self.refuses_other_builds and build is not own):
                    return Finished(1, b"", "403 Forbidden")
                return Finished(0, (build.outcomes.get(options["--step"]) or "").encode(), "")
        return Finished(0, b"", "")
