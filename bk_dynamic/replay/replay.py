"""Plans past commits against one config, and adds up what they would have cost."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from bk_dynamic.model.inputs import Changes, Commit, Inputs, Push
from bk_dynamic.model.plan import NO_PRESET, Reason
from bk_dynamic.model.stages import LinkedStep, Selected, SelectedLane
from bk_dynamic.plan.planner import raise_mistakes, resolve, trigger
from bk_dynamic.plan.pushes import Pushes, reusing
from bk_dynamic.plan.reuse_stage import reuse
from bk_dynamic.replay.folders import by_folder
from bk_dynamic.replay.model import Cost, PricedStep, Replay, Replayed
from bk_dynamic.shards.pytest.safety import own_split
from bk_dynamic.shards.pytest.steps import Sharder
from bk_dynamic.shards.pytest.weights import weigh
from bk_dynamic.stages.commands import commands_of
from bk_dynamic.stages.jobs import as_jobs
from bk_dynamic.stages.link.stage import link, running
from bk_dynamic.stages.select.stage import Selector
from bk_dynamic.stages.through_links import changed_index
from bk_dynamic.suite.selection import selections_of

_CAUSES = {"needed": "(needed by another step)", "undeclared": "(no paths declared)", "all": "(run: all)"}


def replay(
    name: str, inputs: Inputs, commits: Iterable[Commit | Push], job_minutes: Mapping[str, float] = {}
) -> Replay:
    """`job_minutes` are real ones, by key or label. Sweeps are left out: they follow a changelog, not paths.

    A Push reuses what passed in the earlier pushes of its pull request.
    """
    project = inputs.project
    triggered = trigger(project, inputs.build, inputs.request.lanes)
    by_paths = {lane: each for lane, each in triggered.lanes.items() if lane not in project.sweeps}
    resolved = resolve(inputs, triggered._replace(lanes=by_paths))
    selector, prices = Selector(inputs, resolved), _Prices(inputs, job_minutes)
    findings = [*project.findings, *triggered.findings, *resolved.findings, *selector.findings]
    raise_mistakes(findings, resolved)

    def selected(changes: Changes) -> dict[str, SelectedLane]:
        index = changed_index(changes, project.tree)
        return selector.lanes(dict.fromkeys(resolved.lanes, changes), dict.fromkeys(resolved.lanes, index))

    def jobs(lanes: Mapping[str, SelectedLane]) -> list[LinkedStep]:
        return [item for item in running(resolved, lanes) if item.step.kind == "command" and not item.step.passed_over]

    unfiltered = selected(Changes(None, "nothing is filtered"))
    raise_mistakes(link(resolved, unfiltered).findings, resolved)
    everything = {item.key: prices.of(item) for item in jobs(unfiltered)}
    result = Replay(name, list(resolved.lanes), dict(everything), list(everything))
    runs: Counter[tuple[str, str]] = Counter()  # By step and by what selected it.
    causes = []
    pushes = cache(lambda: Pushes(reusing(inputs), resolved))

    def jobs_of_push(push: Push) -> list[LinkedStep]:
        if push.is_first:
            pushes().start_another_pull_request()
        history, lanes = pushes().history(push.listing), selected(Changes(push.commit.files, "of the pull request"))
        items = jobs(reuse(reusing(inputs)._replace(history=history), resolved, Selected(lanes, [], ())).lanes)
        pushes().pass_all(history, items)
        return items

    for each in commits:
        commit = each.commit if isinstance(each, Push) else each
        items = (
            jobs_of_push(each) if isinstance(each, Push) else jobs(selected(Changes(commit.files, "from its parent")))
        )
        result.steps |= {item.key: prices.of(item) for item in items if item.key not in result.steps}
        keys = [item.key for item in items]
        causes.append([_cause(item.decision.reason) for item in items])
        runs.update(zip(keys, causes[-1], strict=True))
        result.commits.append(Replayed(commit, keys, Cost.sum([result.steps[key].cost for key in keys])))
    for (key, cause), times in runs.items():
        result.by_step[key].add(result.steps[key].cost, times)
        result.by_trigger[cause].add(result.steps[key].cost, times)
    result.by_folder = by_folder(result, causes, resolved)
    raise_mistakes(prices.sharder.findings, resolved)
    return result


def _cause(reason: Reason) -> str:
    return reason.trigger or _CAUSES.get(reason.code) or f"({reason.code})"


class _Prices:
    def __init__(self, inputs: Inputs, job_minutes: Mapping[str, float]) -> None:
        self._job_minutes = job_minutes
        self._inputs, self.sharder = inputs, Sharder(inputs)
        self._suite = self.sharder.suite

    def of(self, item: LinkedStep) -> PricedStep:
        inputs, step = self._inputs, item.step
        planned = self.sharder.split(step, as_jobs(item, inputs))
        real = self._job_minutes.get(item.key) or self._job_minutes.get(step.label)
        minutes = real or (sum(planned.shards.minutes) if planned.shards else 0.0)
        if not minutes and inputs.timings and (inputs.timings.tests or inputs.timings.steps):
            selections = selections_of(commands_of(step, inputs.build, self._suite), self._suite)
            minutes = sum(weigh(step, selections, inputs.timings, self._suite, None).seconds.values()) / 60
            divided = own_split(text := "\n".join(step.commands)) or "{{matrix" in text
            minutes *= 1 if divided else planned.jobs  # Otherwise each job runs all the tests.
        basis = "jobs" if real else "timings" if minutes else "timeout" if planned.timeout_minutes else "none"
        minutes = minutes or (planned.timeout_minutes or 0) * planned.jobs
        name, devices, price = step.machine or (NO_PRESET, step.written.fields.num_devices or 1, None)
        return PricedStep(step.label, name, Cost(1, planned.jobs, minutes * devices, minutes * (price or 0)), basis)
