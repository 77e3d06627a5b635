"""A store that the test writes, as earlier builds of the default branch would have left it."""

import time

from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.history import PASSED, History, Ledger, PastBuild, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.recording import RecordedTest, Recording, Row, StoredRecord
from bk_dynamic.plan.planner import resolve, trigger
from bk_dynamic.reuse.fingerprints import Fingerprinter
from bk_dynamic.reuse.in_store import save_ledger, save_news
from bk_dynamic.reuse_tests.bundles import bundles_in, write_bundle
from bk_dynamic.reuse_tests.record_status import with_records
from bk_dynamic.reuse_tests.records import write_record
from bk_dynamic.store.store import Store

_PART, _DAY = "acme/ci/default-branch", 86400


def at_head(repo, env=None, started=None):
    """What a branch's fingerprints are made from. `started` are the variables that its build was started with."""
    workspace = find_workspace(repo.path, None)
    build = Build({"BUILDKITE_BRANCH": "topic", **(env or {}), **(started or {})})
    build.server = build.server._replace(values=started or {})
    inputs = Inputs(load_project(workspace.tree, workspace.config), build, {})
    return inputs, resolve(inputs, trigger(inputs.project, build)), workspace.git.tree("HEAD")


class Past:
    def __init__(self, repo):
        self.repo, self._folder = repo, str(repo.path.parent / "store")
        self._store = Store(self._folder, repo.path, {})
        self._now, self._builds, self._filed = time.time(), 0, []

    def ran(self, key, outcome=PASSED, days_ago=0.5):
        """One more build ran the step at HEAD."""
        fingerprint, build = self._fingerprint(key), self._build(days_ago)
        save_news(self._store, _PART, Ledger([StepRun(key, key, fingerprint, build, outcome=outcome)]))
        return self

    def recorded(self, key, touched, passed=True, days_ago=1, commit=None):
        """One more build recorded the step at HEAD. `touched` gives each test of tests/test_a.py its dependencies."""
        fingerprint, build = self._fingerprint(key), self._build(days_ago, commit)
        rows = {RecordedTest("c", f"tests/test_a.py::{name}"): Row(PASSED, 1, int(build.planned)) for name in touched}
        dependents = {
            f"test\tc\ttests/test_a.py::{name}": {f"function\ttests/test_a.py\t{name}", *dependencies}
            for name, dependencies in touched.items()
        }
        data = write_record(Recording("3.12.1", ["tests"], ["test_*.py"], rows, dependents))
        self._filed.append(StoredRecord(key, fingerprint.definition, fingerprint.variables, build, passed, data=data))
        bundles_in(self._store, _PART).add(write_bundle(self._filed), build.commit)
        return self

    def lost_something(self):
        save_ledger(self._store, _PART, Ledger(lost_through=self._builds), [])
        return self

    def plan(self, files, *options):
        """Commits the files, and plans that change."""
        self.repo.commit(files)
        return self.repo.plan("HEAD^..HEAD", f"--store={self._folder}", "--pipeline=acme/ci", *options)

    def _build(self, days_ago, commit=None):
        self._builds += 1
        commit = commit or self.repo.git("rev-parse", "HEAD")
        return PastBuild(f"id-{self._builds}", self._builds, "", commit, self._now - days_ago * _DAY)

    def _fingerprint(self, key):
        inputs, resolved, listing = at_head(self.repo)
        history = History(self._now, Fingerprinter(inputs, resolved).of(listing))
        return with_records(history, inputs, resolved, listing, self._filed).fingerprint_of(["ready"], key)
