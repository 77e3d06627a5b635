"""What one run of a step costs."""

from collections.abc import Mapping

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import NO_PRESET, Machine, PlannedStep
from bk_dynamic.model.stages import LinkedStep
from bk_dynamic.model.steps import Step
from bk_dynamic.replay.model import Basis, Cost, PricedStep
from bk_dynamic.shards.pytest.safety import own_split
from bk_dynamic.shards.pytest.steps import Sharder
from bk_dynamic.shards.pytest.weights import weigh
from bk_dynamic.stages.commands import commands_of
from bk_dynamic.stages.jobs import as_jobs
from bk_dynamic.suite.selection import selections_of


class Prices:
    def __init__(self, inputs: Inputs, job_minutes: Mapping[str, float]) -> None:
        """`job_minutes` are those of real builds, by a step's key or label."""
        self._inputs, self._job_minutes = inputs, job_minutes
        self.sharder = Sharder(inputs)

    def of(self, item: LinkedStep) -> PricedStep:
        step = item.step
        planned = self.sharder.split(step, as_jobs(item, self._inputs))
        minutes, basis = self._minutes(step, planned)
        machine = step.machine or Machine(NO_PRESET, step.written.fields.num_devices or 1)
        cost = Cost(1, planned.jobs, minutes * machine.devices, minutes * (machine.price_per_minute or 0))
        return PricedStep(step.label, machine.name, cost, basis, bool(step.machine) or machine.devices > 1)

    def _minutes(self, step: Step, planned: PlannedStep) -> tuple[float, Basis]:
        """Find the minutes of all its jobs together, from the best source that has any."""
        if real := self._job_minutes.get(planned.key) or self._job_minutes.get(step.label):
            return real, "jobs"
        if timed := (planned.shards and sum(planned.shards.minutes)) or self._from_timings(step, planned.jobs):
            return timed, "timings"
        if planned.timeout_minutes:
            return planned.timeout_minutes * planned.jobs, "timeout"
        return 0.0, "none"

    def _from_timings(self, step: Step, jobs: int) -> float:
        timings, suite = self._inputs.timings, self.sharder.suite
        if not timings or not (timings.tests or timings.steps):
            return 0.0
        selections = selections_of(commands_of(step, self._inputs.build, suite), suite)
        minutes = weigh(step, selections, timings, suite, None).total / 60
        script = "\n".join(step.commands)
        jobs_share_the_tests = own_split(script) or "{{matrix" in script
        return minutes if jobs_share_the_tests else minutes * jobs
