"""What the rows run on. Each part is made when a row first asks for it."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from tests.benchmark import projects, recorded, stores
from tests.benchmark.measuring import Run, measure
from tests.support.buildkite import Buildkite
from tests.support.repo import COMMAND, CONFIG, ROOT, Repo, step

RELEASE = "cad96f1"  # 0.1.0


class Bench:
    def __init__(self, folder, checkout):
        self.folder, self._checkout = folder, checkout
        self._stores, self._recorded = {}, {}

    @cached_property
    def one(self):
        return self._project("one", 1, ROOT)

    @cached_property
    def ten(self):
        return self._project("ten", 10, ROOT)

    @cached_property
    def one_as_released(self):
        """With a config that both versions can read."""
        return self._project("one-as-released", 1, self.release)

    @cached_property
    def ten_as_released(self):
        return self._project("ten-as-released", 10, self.release)

    @cached_property
    def suite(self):
        repo = Repo(self.folder / "suite")
        projects.add_suite(repo)
        return repo

    @cached_property
    def release(self):
        """The source of the first release, from this repository's history."""
        archive, folder = self.folder / "release.tar", self.folder / "release"
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder)
        compileall.compile_dir(folder / "bk_dynamic", quiet=1)
        return folder

    def cold_hook(self, source, project):
        """As on an agent that is made for each job: a new clone of the plugin, and nothing cached by us or by pip."""
        return self._hook(self._new_agent(source), project)

    def warm_hook(self, project):
        if not (self._warm_agent / "cache").exists():
            measure(self._hook(self._warm_agent, project))
        return self._hook(self._warm_agent, project)

    def planning(self, earlier_builds=None):
        """The planning job of a new pull request, for which every step is selected and none has passed."""
        repo = self._with_files
        build = self._server.new_build(repo.git("rev-parse", "HEAD"), branch="change")
        request = {"PULL_REQUEST": build.number, "PULL_REQUEST_BASE_BRANCH": "main"}
        return self._planning(repo, build, earlier_builds and self._store(earlier_builds), **request)

    def busy_main(self, steps, builds, **state):
        """The planning job of a push that selects every step, with a store that many builds have written."""
        name = f"busy-{steps}-{builds}"
        repo, store = Repo(self.folder / name, new=name not in self._stores), self.folder / f"store-{name}"
        if name not in self._stores:
            repo.project([step(f"step-{n}", [f"src/part{n}/"]) for n in range(steps)], reuse="steps")
            repo.commit({f"src/part{n}/a.py": "" for n in range(steps)})
            repo.git("remote", "add", "origin", repo.path)
            (self.folder / "env.json").write_text("{}")
            measure(self._planning(repo, self._server.new_build(repo.git("rev-parse", "HEAD")), store))
            stores.add_builds(store, builds, **state)
            self._stores[name] = set(store.rglob("*.json"))
        for path in set(store.rglob("*.json")) - self._stores[name]:  # What the last round added.
            path.unlink()
        build = self._server.new_build(repo.git("rev-parse", "HEAD"))
        run = self._planning(repo, build, store, BUILD_NUMBER=builds + 2)
        return run._replace(largest_object=lambda: stores.largest_object(store))

    def choosing_tests(self, tests):
        """`simulate` for a pull request, with a store that holds the records of this many tests."""
        if tests not in self._recorded:
            repo, store = Repo(self.folder / f"recorded-{tests}"), self.folder / f"records-{tests}"
            recorded.add_project(repo, tests)
            repo.git("remote", "add", "origin", repo.path)
            (self.folder / "env.json").write_text("{}")
            measure(self._planning(repo, self._server.new_build(repo.git("rev-parse", "HEAD")), store))
            recorded.add_records(store, tests)
            repo.branch().commit(recorded.twenty_edits())
            self._recorded[tests] = Run(repo, [*COMMAND, "simulate", "--store", str(store), "--pipeline", "acme/ci"])
            shown = repo.spawn(*self._recorded[tests].command[len(COMMAND) :]).out
            assert f"of {tests // recorded.STEPS:,} tests" in shown and "all tests" not in shown, shown[:2000]
        return self._recorded[tests]

    def _planning(self, repo, build, store, **variables):
        env = self._server.job(build, ENV_JSON_FILE=self.folder / "env.json", **variables)
        env |= {"PATH": str(self._small_programs), "BK_DYNAMIC_STORE": str(store or "")}
        return Run(repo, [*COMMAND, "upload"], env=env)

    def _store(self, builds):
        if builds not in self._stores:
            folder = self._stores[builds] = self.folder / f"store-{builds}"
            main = Repo(self.folder / "with-files", new=False)
            measure(self._planning(main, self._server.new_build(main.git("rev-parse", "HEAD")), folder))
            stores.add_builds(folder, builds)
        return self._stores[builds]

    @cached_property
    def _with_files(self):
        """A pull request's checkout. Its config asks for reuse, which does nothing without a store."""
        main = self.one.repo.clone(self.folder / "with-files")
        main.git("remote", "set-url", "origin", main.path)
        config = (main.path / CONFIG).read_text()
        if "\nreuse:" not in config:
            main.write({CONFIG: f"{config}reuse: steps\n".encode()})
        else:  # vLLM's has its own settings.
            main.write({CONFIG: config.replace("by: tests", "by: steps").encode()})
        projects.add_files(main, self.one.folders, 5339)
        (self.folder / "env.json").write_text("{}")
        checkout = main.clone(self.folder / "pull-request").branch()
        checkout.commit({f"{folder}/edited.py": "" for folder in self.one.folders if "." not in folder})
        return checkout

    def _project(self, name, copies, source):
        repo = Repo(self.folder / name)
        if self._checkout:
            folders = projects.vllm(repo, self._checkout, copies, source / "fixtures/configs/vllm.yml")
        else:
            folders = projects.invented(repo, copies)
        projects.add_history(repo, folders, 1000)
        return projects.Project(repo, folders)

    def _new_agent(self, source):
        agent = Path(tempfile.mkdtemp(dir=self.folder))
        for name in ("hooks", "bk_dynamic"):
            shutil.copytree(source / name, agent / "plugin" / name, ignore=shutil.ignore_patterns("__pycache__"))
        return agent

    def _hook(self, agent, project):
        """The planning job of a pull request that changes one file."""
        checkout = project.repo.clone(tempfile.mkdtemp(dir=self.folder))
        commit = checkout.branch().commit({projects.changed(project.folders, 1).strip(): ""})
        build = self._server.new_build(commit, branch="change")
        env = self._server.job(build, PULL_REQUEST="1", PULL_REQUEST_BASE_BRANCH="main")
        env |= {"PATH": str(self._programs), "BK_DYNAMIC_CACHE": str(agent / "cache"), "PIP_NO_CACHE_DIR": "1"}
        return Run(checkout, ["bash", agent / "plugin/hooks/pre-command"], env=env)

    @cached_property
    def _warm_agent(self):
        return self._new_agent(ROOT)

    @cached_property
    def _server(self):
        return Buildkite()

    @cached_property
    def _programs(self):
        if not (real := shutil.which("buildkite-agent")):
            print("buildkite-agent is not on PATH, so the tests' stand-in is measured in its place")
        return _bare_path(self.folder / "bin", real)

    @cached_property
    def _small_programs(self):
        """The real agent takes more memory than the planner, and would hide what the planner gains."""
        return _bare_path(self.folder / "small-bin", None)


def _bare_path(folder, real_agent):
    """A PATH with no uv and no bk-dynamic."""
    folder.mkdir()
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in ("bash", "sh", "sed", "dirname", "git"):
        (folder / name).symlink_to(shutil.which(name))
    agent = folder / "buildkite-agent"
    if real_agent:
        agent.symlink_to(real_agent)
    else:
        agent.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec python3 -S "{ROOT}/tests/support/agent.py" "$@"\n')
        agent.chmod(0o755)
    return folder
