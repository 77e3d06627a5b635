"""Plans past commits against one config, and adds up what they would have cost."""

from collections.abc import Iterable

from bk_dynamic.model.inputs import Changes, Commit, Inputs
from bk_dynamic.model.plan import NO_PRESET, RUN
from bk_dynamic.model.replay import Cost, PricedStep, Replay, Replayed
from bk_dynamic.plan.commands import commands_of, suite_of
from bk_dynamic.plan.decide import Decider
from bk_dynamic.plan.link.merging import Merged
from bk_dynamic.plan.planner import describe
from bk_dynamic.plan.shard.safety import own_split
from bk_dynamic.plan.shard.steps import shard_steps
from bk_dynamic.plan.shard.weights import weigh
from bk_dynamic.suite.selection import selections_of

_CAUSES = {"needed": "(needed by another step)", "undeclared": "(no paths declared)", "all": "(run: all)"}


def replay(name: str, inputs: Inputs, commits: Iterable[Commit]) -> Replay:
    """Sweeps are left out: they follow a changelog, not paths."""
    decider = Decider(inputs.project, inputs.build, inputs.request)
    for lane in inputs.project.sweeps:
        decider.triggers[lane] = decider.triggers[lane]._replace(rule=None)
    prices = _Prices(inputs, decider)

    def running(changes: Changes) -> list[Merged]:
        decided = decider.decide(dict.fromkeys(decider.rules, changes))
        return [
            item
            for item in decided
            if item.decision.verdict == RUN and item.step.kind == "command" and not item.step.passed_over
        ]

    everything = running(Changes(None, "nothing is filtered"))
    result = Replay(
        name, list(decider.rules), {item.key: prices.of(item) for item in everything}, [item.key for item in everything]
    )
    for commit in commits:
        items, total = running(Changes(commit.files, "from its parent")), Cost()
        for item in items:
            if item.key not in result.steps:
                result.steps[item.key] = prices.of(item)
            cost, reason = result.steps[item.key].cost, item.decision.reason
            total.add(cost)
            result.by_step[item.key].add(cost)
            result.by_trigger[reason.trigger or _CAUSES.get(reason.code) or f"({reason.code})"].add(cost)
        result.commits.append(Replayed(commit, [item.key for item in items], total))
    return result


class _Prices:
    def __init__(self, inputs: Inputs, decider: Decider) -> None:
        self._inputs, self._findings = inputs, decider.findings
        self._suite = suite_of(inputs.project, decider.findings)

    def of(self, item: Merged) -> PricedStep:
        inputs, step = self._inputs, item.step
        planned = describe(item, inputs)
        shard_steps([(step, planned)], inputs, self._findings, self._suite)
        minutes = sum(planned.shards.minutes) if planned.shards else 0.0
        if not minutes and inputs.timings and (inputs.timings.tests or inputs.timings.steps):
            selections = selections_of(commands_of(step, inputs.build, self._suite), self._suite)
            minutes = sum(weigh(step, selections, inputs.timings, self._suite, None).seconds.values()) / 60
            divided = own_split(text := "\n".join(step.commands)) or "{{matrix" in text
            minutes *= 1 if divided else planned.jobs  # Otherwise each job runs all the tests.
        basis = "timings" if minutes else "timeout" if planned.timeout_minutes else "none"
        minutes = minutes or (planned.timeout_minutes or 0) * planned.jobs
        name, devices, price = step.machine or (NO_PRESET, step.written.fields.num_devices or 1, None)
        return PricedStep(step.label, name, Cost(1, planned.jobs, minutes * devices, minutes * (price or 0)), basis)
