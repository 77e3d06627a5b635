"""Plans past commits against one config, and adds up what they would have cost."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from bk_dynamic.external.git import Git
from bk_dynamic.model.inputs import Changes, Commit, Inputs, Push
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.stages import LinkedStep
from bk_dynamic.plan.planner import Decided, Sources, decide, prepare, raise_mistakes, trigger
from bk_dynamic.plan.pushes import Pushes, reusing
from bk_dynamic.replay.deferring import DefaultBranch, EarlierCommits, out_of_shadow
from bk_dynamic.replay.edited_steps import Edited, EditedSteps
from bk_dynamic.replay.folders import by_folder
from bk_dynamic.replay.model import Cost, Replay, Replayed
from bk_dynamic.replay.prices import Prices
from bk_dynamic.replay.savings import best_savings
from bk_dynamic.replay.unwatched import unwatched_folders
from bk_dynamic.stages.link.stage import link, running

_CAUSES = {
    "needed": "(needed by another step)",
    "undeclared": "(no paths declared)",
    "all": "(run: all)",
    "own-file": "(a step's own files)",
    "owed": "(deferred from an earlier commit)",
}


def replay(
    name: str,
    inputs: Inputs,
    commits: Iterable[Commit | Push],
    job_minutes: Mapping[str, float] = {},
    git: Git | None = None,
    with_reuse: bool = True,
) -> Replay:
    """Price each commit. Sweeps are left out: they follow a changelog, not paths.

    `job_minutes` are real ones, by key or label. Without `git`, an edit to a CI file selects no step.
    With reuse, a Push leaves out what passed in the earlier pushes of its pull request.
    """
    inputs = inputs._replace(project=out_of_shadow(inputs.project))
    builds, prices = _PastBuilds(inputs, git, with_reuse, job_minutes), Prices(inputs, job_minutes)
    everything = {item.key: prices.of(item) for item in builds.unfiltered()}
    result = Replay(name, list(builds.resolved.lanes), dict(everything), list(everything))
    runs: Counter[tuple[str, str]] = Counter()  # By step and by what selected it.
    codes = []
    for each in commits:
        if isinstance(each, Push):
            commit, items = each.commit, builds.of_push(each)
            result.pull_requests += each.is_first
        else:
            commit, items = each, builds.of_commit(each)
        selected = builds.without_defer() if inputs.project.defer else []
        result.steps |= {item.key: prices.of(item) for item in (*items, *selected) if item.key not in result.steps}
        if inputs.project.defer:
            costs = [result.steps[item.key].cost for item in selected]
            result.without_defer = Cost.sum([result.without_defer or Cost(), *costs])
        keys, triggers = [item.key for item in items], [_cause(item.decision.reason) for item in items]
        codes.append({item.key: item.decision.reason.code for item in items})
        runs.update(zip(keys, triggers, strict=True))
        result.commits.append(Replayed(commit, keys, Cost.sum([result.steps[key].cost for key in keys]), triggers))
    for (key, cause), times in runs.items():
        result.by_step[key].add(result.steps[key].cost, times)
        result.by_trigger[cause].add(result.steps[key].cost, times)
    raise_mistakes(prices.sharder.findings, builds.resolved)
    result.by_folder = by_folder(result, builds.resolved)
    result.unwatched = unwatched_folders(result, inputs.project.tree, builds.selector)
    result.savings = best_savings(result, codes, builds.resolved)
    return result


def _cause(reason: Reason) -> str:
    return reason.trigger or _CAUSES.get(reason.code) or f"({reason.code})"


class _PastBuilds:
    """Gives the command steps that a build would run. The steps are resolved once, for all commits."""

    def __init__(self, inputs: Inputs, git: Git | None, with_reuse: bool, job_minutes: Mapping[str, float]) -> None:
        project = inputs.project
        triggered = trigger(project, inputs.build, inputs.request.lanes)
        by_paths = {lane: each for lane, each in triggered.lanes.items() if lane not in project.sweeps}
        self._inputs, self._with_reuse = inputs, with_reuse
        self._prepared = prepare(inputs, triggered._replace(lanes=by_paths))
        self.resolved, self.selector = self._prepared.resolved, self._prepared.selector
        raise_mistakes(self.selector.findings, self.resolved)
        self._edited_steps = EditedSteps(git, inputs, self.resolved) if git else None
        self._edited_by_request: Edited = {}
        self._earlier = EarlierCommits(git, job_minutes) if project.defer else None
        self._last: Decided | None = None

    def unfiltered(self) -> list[LinkedStep]:
        decided = self._decide(self._inputs, Sources(), Changes(None, "nothing is filtered"), {})
        raise_mistakes(link(self.resolved, decided.remaining.lanes).findings, self.resolved)
        return self._running(decided)

    def of_commit(self, commit: Commit) -> list[LinkedStep]:
        changes, edited = Changes(commit.files, "from its parent", commit=commit.sha), self._edited_by(commit)
        inputs = self._inputs_at(commit)
        if self._earlier and inputs.build.on_default_branch:
            self._default_branch.land(commit, {step.key for steps in edited.values() for step in steps})
            items = self._running(self._decide(inputs, self._default_branch, changes, edited))
            self._default_branch.pass_all(items)
            return items
        items = self._running(self._decide(inputs, Sources(), changes, edited))
        if self._earlier:
            self._earlier.add(commit)
        return items

    def of_push(self, push: Push) -> list[LinkedStep]:
        earlier, now = {} if push.is_first else self._edited_by_request, self._edited_by(push.commit)
        self._edited_by_request = {lane: {**earlier.get(lane, {}), **now.get(lane, {})} for lane in {*earlier, *now}}
        changes = Changes(push.commit.files, "of the pull request", commit=push.commit.sha)
        inputs = self._inputs_at(push.commit)
        if not self._with_reuse:
            return self._running(self._decide(inputs, Sources(), changes, self._edited_by_request))
        if push.is_first:
            self._pushes.start_another_pull_request()
        self._pushes.listing = push.listing
        decided = self._decide(reusing(inputs), self._pushes, changes, self._edited_by_request)
        self._pushes.pass_all(decided, items := self._running(decided))
        return items

    def without_defer(self) -> list[LinkedStep]:
        """List what the last commit's changes selected."""
        assert self._last
        return self._commands(running(self.resolved, self._last.selected.lanes))

    def _inputs_at(self, commit: Commit) -> Inputs:
        if self._earlier:
            self._earlier.begin_at(commit)
        return self._inputs._replace(evidence=self._earlier)

    @cached_property
    def _default_branch(self) -> DefaultBranch:
        return DefaultBranch(self._inputs, self.resolved)

    @cached_property
    def _pushes(self) -> Pushes:
        return Pushes(reusing(self._inputs), self.resolved)

    def _edited_by(self, commit: Commit) -> Edited:
        return self._edited_steps.of(commit) if self._edited_steps else {}

    def _decide(self, inputs: Inputs, sources: Sources, changes: Changes, edited: Edited) -> Decided:
        sources.redefined = edited
        inputs = inputs._replace(changes=dict.fromkeys(self.resolved.lanes, changes))
        self._last = decide(inputs, sources, self._prepared)
        return self._last

    def _running(self, decided: Decided) -> list[LinkedStep]:
        return self._commands(running(self.resolved, decided.remaining.lanes))

    def _commands(self, items: list[LinkedStep]) -> list[LinkedStep]:
        return [item for item in items if item.step.kind == "command" and not item.step.passed_over]
