"""Why a culprit's pull request would not have run the step that it broke."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bk_dynamic.defer.bisection.in_store import misses_of
from bk_dynamic.defer.bisection.search import Result, Search
from bk_dynamic.defer.in_git import GitEvidence
from bk_dynamic.external import log
from bk_dynamic.external.git import Git
from bk_dynamic.gather.comparison import compare
from bk_dynamic.gather.fetching import Fetcher
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.this_build import this_build, with_pipeline
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build, ServerEnv
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.history import History
from bk_dynamic.model.inputs import Changes, Inputs, Missed, Project
from bk_dynamic.model.plan import LEFT_OUT_BY_PATHS, RUN
from bk_dynamic.model.stages import Resolved, Selected
from bk_dynamic.plan.planner import Decided, Sources, decide, trigger
from bk_dynamic.reuse.fingerprints import Fingerprinter
from bk_dynamic.reuse.in_store import load_ledger
from bk_dynamic.reuse_tests.in_store import Head, load_records
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.shards.timings.sources import committed_timings
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.store import Store

_MOST_FILES = 20
_LONGEST_SUBJECT = 200
_ANCESTORS = 2000
_MISSED_BY_CODE: dict[str, Missed] = {"deferred": "budget", "reused": "reuse"}
_MISSED_BY_CODE |= dict.fromkeys(LEFT_OUT_BY_PATHS, "paths")
_OF_THE_PIPELINE = ("BUILDKITE_ORGANIZATION_SLUG", "BUILDKITE_PIPELINE_SLUG", "BUILDKITE_PIPELINE_DEFAULT_BRANCH")
_LABEL = re.compile(r"""labels\s+includes\s+["']([^"']+)["']""")


@dataclass(frozen=True)
class Hindsight:
    """Plans a culprit's pull request as it would have been planned before the merge."""

    workspace: Workspace
    build: Build
    names: Collection[str]  # Of the failed build's own variables, which a pull request lacks.
    store: Store

    def explained(self, result: Result, search: Search, others: Sequence[Search]) -> Result:
        """Add to a result what git says of its commit, and why that was missed."""
        if result.commit is None:
            return result
        git, commit = self.workspace.git, result.commit
        parent = search.commits[search.commits.index(commit) - 1]
        try:
            fetcher = Fetcher(git, commit)
            fetcher.reaches(parent, fetcher.require(commit), self.build.branch)
            subject = git.message(commit).partition("\n")[0][:_LONGEST_SUBJECT]
            result = result.model_copy(update={"subject": subject, "is_merge": git.commit(f"{commit}^2") is not None})
            project = load_project(CommitTree(git, commit), self.workspace.config)
            changes = compare(git, [parent], commit, "the commit's own", project)
            inputs = Inputs(project, self._pull_request(project), dict.fromkeys(project.config.lanes, changes))
            decided = decide(inputs, _BeforeTheMerge(git, self.store, commit, parent, others))
            if missed := _why_missed(decided, search):
                result = result.model_copy(update={"missed": missed, "files": _files(changes, decided)})
        except UserError as error:
            log.warning("why the commit was missed is not known", cause=str(error))
        return result

    def _pull_request(self, project: Project) -> Build:
        """Make up a plain pull request, or else one with the first label that lets a lane run."""
        rules = (rule for lane in project.config.lanes.values() for rule in lane.when if rule.run == "changed")
        labels = dict.fromkeys(label for rule in rules for label in _LABEL.findall(rule.condition))
        plain = self._labelled(project, [])
        for request in (plain, *(self._labelled(project, [label]) for label in labels)):
            if any(rule.run != "none" for rule in trigger(project, request).rules.values()):
                return request
        return plain

    def _labelled(self, project: Project, labels: list[str]) -> Build:
        env = {name: value for name, value in self.build.env.items() if self._is_in_every_build(name)}
        values = simulated_build(self.workspace.git, Scenario("pr", "a-change", labels, env)).env
        on_server = {name: value for name, value in values.items() if name.startswith("BUILDKITE_")}
        on_server |= this_build(self.build.env).own_variables(ignored=self.names)
        return with_pipeline(Build(values, ServerEnv(on_server)), project.pipeline)

    def _is_in_every_build(self, name: str) -> bool:
        return name in _OF_THE_PIPELINE or not (name in self.names or name.startswith(("BUILDKITE", "BK_DYNAMIC_")))


class _BeforeTheMerge(Sources):
    """The timings, and the passes, records and misses of the commits up to the culprit's parent."""

    def __init__(self, git: Git, store: Store, commit: str, parent: str, searches: Sequence[Search]) -> None:
        self._git, self._store, self._commit, self._parent, self._searches = git, store, commit, parent, searches

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        git, store, now, ignored = self._git, self._store, time.time(), Findings()
        earlier = set(git.ancestors(self._parent, _ANCESTORS))
        misses = misses_of([search for search in self._searches if search.commits[-1] in earlier], now)
        timings = with_stored_timings(committed_timings(inputs.project, ignored), store, inputs.build, ignored)
        inputs = inputs._replace(misses=misses, timings=timings, evidence=GitEvidence(git))
        ledger = load_ledger(store, default_part(inputs.build), 0).ledger
        ledger = replace(ledger, runs=[run for run in ledger.runs if run.build.commit in earlier])
        listing = git.tree(self._commit)
        history = History(now, Fingerprinter(inputs, resolved).of(listing), shared=ledger)
        if inputs.project.reuse and inputs.project.reuse.by == "tests":
            head = Head(self._commit, listing, may_fetch=True, base=self._parent)
            history = load_records(history, inputs, resolved, store, git, head)
        return inputs._replace(history=history)


def _why_missed(decided: Decided, search: Search) -> Missed | None:
    versions = [item.decision for item in decided.stages.link.steps if item.step.key == search.asked]
    if not versions:
        return None
    verdict, reason = next((each for each in versions if each.verdict == RUN), versions[0])
    if verdict != RUN:
        return _MISSED_BY_CODE.get(reason.code)
    if reason.tests is None or reason.tests.shadow or not search.tests:
        return None
    left_out = {test.id for test in reason.tests.choice.left_out}
    return "reuse" if left_out.issuperset(search.tests) else None


def _files(changes: Changes, decided: Decided) -> list[str]:
    """Choose among a large commit's files. Those in `skip_if_only` come last."""
    files = changes.files or []
    ignorable = FileIndex(files).union(decided.prepared.resolved.paths.skip_if_only)
    return sorted(files, key=lambda file: file in ignorable)[:_MOST_FILES]
