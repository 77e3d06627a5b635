"""Why a culprit's pull request would not have run the step that it broke."""

import re
import time
from collections.abc import Collection

from bk_dynamic.defer.bisection.misses import LEFT_OUT_BY_PATHS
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
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.stages import Resolved, Selected
from bk_dynamic.plan.planner import Decided, Sources, decide, trigger
from bk_dynamic.reuse.fingerprints import Fingerprinter
from bk_dynamic.reuse_tests.in_store import Head, load_records
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.shards.timings.sources import committed_timings
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.store.store import Store

_MOST_FILES = 20
_MISSED_BY_CODE: dict[str, Missed] = {"deferred": "budget", "reused": "reuse"}
_MISSED_BY_CODE |= dict.fromkeys(LEFT_OUT_BY_PATHS, "paths")
_NOT_KEPT = ("BUILDKITE", "BK_DYNAMIC_")
_LABEL = re.compile(r"""labels\s+includes\s+["']([^"']+)["']""")


def explained(
    result: Result, search: Search, workspace: Workspace, build: Build, names: Collection[str], store: Store
) -> Result:
    """Add to a result what git says of its commit, and why that was missed. `names` are the probe's own variables."""
    if result.commit is None:
        return result
    git, commit, parent = workspace.git, result.commit, search.commits[search.commits.index(result.commit) - 1]
    try:
        fetcher = Fetcher(git, commit)
        fetcher.reaches(parent, fetcher.require(commit), build.branch)
        subject, is_merge = git.message(commit).partition("\n")[0][:200], git.commit(f"{commit}^2") is not None
        result = result.model_copy(update={"subject": subject, "is_merge": is_merge})
        project = load_project(CommitTree(git, commit), workspace.config)
        changes = compare(git, [parent], commit, "the commit's own", project)
        request = _pull_request(git, project, build, names)
        inputs = Inputs(project, request, dict.fromkeys(project.config.lanes, changes))
        decided = decide(inputs, _BeforeTheMerge(git, store, commit))
        missed = _why_missed(decided, search)
        return result.model_copy(update={"missed": missed, "files": _files(changes, decided) if missed else []})
    except UserError as error:
        log.warning("why the commit was missed is not known", cause=str(error))
    return result


def _pull_request(git: Git, project: Project, build: Build, names: Collection[str]) -> Build:
    """Make up the pull request: a plain one, or else one with the first label that lets a lane run."""
    rules = (rule for lane in project.config.lanes.values() for rule in lane.when if rule.run == "changed")
    labels = dict.fromkeys(label for rule in rules for label in _LABEL.findall(rule.condition))
    of_every_build = this_build(build.env).own_variables(names)
    env = {name: value for name, value in build.env.items() if not (name in names or name.startswith(_NOT_KEPT))}
    env |= {
        f"BUILDKITE_{name}": build.get(name)
        for name in ("ORGANIZATION_SLUG", "PIPELINE_SLUG", "PIPELINE_DEFAULT_BRANCH")
    }
    made = []
    for labelled in ([], *([label] for label in labels)):
        values = simulated_build(git, Scenario("pr", "a-change", labelled, env)).env
        known = {name: value for name, value in values.items() if name.startswith("BUILDKITE_")} | of_every_build
        made.append(with_pipeline(Build(values, ServerEnv(known)), project.pipeline))
    return next(
        (each for each in made if any(rule.run != "none" for rule in trigger(project, each).rules.values())), made[0]
    )


class _BeforeTheMerge(Sources):
    """What the pull request would have known: timings and records, and none of the failures that came after it."""

    def __init__(self, git: Git, store: Store, commit: str) -> None:
        self._git, self._store, self._commit = git, store, commit

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        project, git, ignored = inputs.project, self._git, Findings()
        timings = with_stored_timings(committed_timings(project, ignored), self._store, inputs.build, ignored)
        listing = git.tree(self._commit)
        history = History(time.time(), Fingerprinter(inputs, resolved).of(listing))
        if project.reuse and project.reuse.by == "tests":
            history = load_records(
                history, inputs, resolved, self._store, git, Head(self._commit, listing, may_fetch=True)
            )
        return inputs._replace(history=history, timings=timings, evidence=GitEvidence(git))


def _why_missed(decided: Decided, search: Search) -> Missed | None:
    versions = [item.decision for item in decided.stages.link.steps if item.step.key == search.asked]
    verdict, reason = max(versions, key=lambda each: each.verdict == RUN, default=(None, None))
    if reason is None:
        return None
    if verdict != RUN:
        return _MISSED_BY_CODE.get(reason.code)
    left_out = {test.id for test in reason.tests.choice.left_out} if reason.tests and not reason.tests.shadow else set()
    return "reuse" if search.tests and left_out.issuperset(search.tests) else None


def _files(changes: Changes, decided: Decided) -> list[str]:
    """Choose among a large commit's files. Those in `skip_if_only` come last."""
    files = changes.files or []
    ignorable = FileIndex(files).union(decided.prepared.resolved.paths.skip_if_only)
    return sorted(files, key=lambda file: file in ignorable)[:_MOST_FILES]
