"""Rewrites each step that asks for automatic sharding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Protocol

from bk_dynamic.injob.source_ties import ties_its_tests
from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import PlannedStep, Shards
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.model.timings import Timings, timings_key
from bk_dynamic.shards.budget import Budget
from bk_dynamic.shards.pytest.body import ShardedBody
from bk_dynamic.shards.pytest.safety import obstacle, own_split, repeated_work, runs_tests, without_retries
from bk_dynamic.shards.pytest.split import Split, by_hash, by_time
from bk_dynamic.shards.pytest.weights import source_parts, weigh
from bk_dynamic.shards.uploads import with_uploads
from bk_dynamic.stages.commands import commands_of, job_script, suite_of
from bk_dynamic.suite.selection import selections_of
from bk_dynamic.syntax.interpolation import InterpolationError, interpolate
from bk_dynamic.syntax.shell.commands import Command

if TYPE_CHECKING:
    from bk_dynamic.model.runners import Runner
    from bk_dynamic.shards.runners.steps import RunnerSharder

TIMEOUT_RULE = "shard-timeout"
_NO_HOOK = "a retry runs all of a shard's tests, since `retry: failed` needs bk-dynamic to run as a plugin"


def splits_itself(step: Step, commands: Sequence[Command], findings: Findings) -> bool:
    """Whether a step has shard flags of its own, also in a script. If so, report the clash with `automatic_shard`."""
    flag = own_split(
        "\n".join([*step.commands, *(" ".join(command.words) for command in commands if runs_tests(command))])
    )
    place = place_of(step.written.raw, "automatic_shard")
    if flag and "parallelism" in step.body:
        message = f"`parallelism` and {flag} win over `automatic_shard`; remove them to have the step split by time"
        findings.warn(place, "shard-flags", message)
    elif flag:
        message = (
            f'"{step.label}" has automatic_shard, but its commands still use {flag}, which would lose tests; remove it'
        )
        findings.error(place, "shard-flags", message)
    return bool(flag)


def _whole(planned: PlannedStep, why: str) -> PlannedStep:
    """Make a step run all of its tests under `reuse: tests`, and say why."""
    tests = planned.reason.tests
    return replace(planned, reason=planned.reason._replace(tests=tests.overruled(why))) if tests else planned


class SkipList(Protocol):
    """What the reuse of tests adds to a step's jobs, and takes from the work that they share."""

    @property
    def orders(self) -> dict[str, Any]: ...

    @property
    def gone(self) -> set[str]: ...

    @property
    def note(self) -> str: ...

    def remaining(self, seconds: Mapping[str, float]) -> dict[str, float]: ...


class Sharder:
    def __init__(self, inputs: Inputs, skip_list_of: Callable[[PlannedStep], SkipList] | None = None) -> None:
        """`skip_list_of` is given under `reuse: tests`."""
        self._skip_list_of = skip_list_of
        self._inputs, self._timings = inputs, inputs.timings or Timings()
        self.findings = Findings(self._timings.warnings)
        self.suite = suite_of(inputs.project, self.findings)
        self._is_tied = cache(lambda file: ties_its_tests(self.suite.tree.read(file) or b""))

    def split(self, step: Step, planned: PlannedStep) -> PlannedStep:
        """Return the step as it is uploaded: split into jobs, which send the closing step what it needs."""
        split = self._split(step, planned)
        self._warn_of_timeout(step, split)
        return with_uploads(step, split, self._inputs, self.findings)

    def _warn_of_timeout(self, step: Step, planned: PlannedStep) -> None:
        if not (planned.shards and planned.shards.minutes and step.sharding):
            return
        slowest, timeout = max(planned.shards.minutes), self._timeout(step, planned)
        if not timeout or slowest <= timeout:
            return
        if "parallelism" in step.body:
            fix = "raise `parallelism` or the timeout"
        elif planned.shards.jobs >= step.sharding.max_shards:
            fix = "raise `max_shards` or the timeout"
        else:
            fix = "raise the timeout, since more shards would not help"
        message = f'a shard of "{step.label}" is planned at {slowest:.1f} min, past its timeout of {timeout:g}; {fix}'
        self.findings.warn(place_of(step.written.raw, "automatic_shard"), TIMEOUT_RULE, message)

    def _timeout(self, step: Step, planned: PlannedStep) -> float | None:
        return planned.timeout_minutes or self._number(step, "timeout_in_minutes")

    def _split(self, step: Step, planned: PlannedStep) -> PlannedStep:
        if step.runner:
            return self._by_placeholders(step, step.runner, planned) if planned.body else planned
        if step.sharding is None:
            skip_list = self._skip_list(step, planned)
            return self._as_one_job(step, planned, skip_list) if skip_list else planned
        commands = commands_of(step, self._inputs.build, self.suite)
        if splits_itself(step, commands, self.findings) or planned.body is None or step.passed_over:
            return _whole(planned, "it splits its tests by itself") if planned.body else planned
        return self._shard(step, commands, planned, step.sharding)

    def _skip_list(self, step: Step, planned: PlannedStep) -> SkipList | None:
        """Return the step's skip list, or None if `reuse: tests` has no use for what its tests do."""
        has_use = planned.noted and (step.sharding or (step.reusable and not step.deploys))
        return self._skip_list_of(planned) if self._skip_list_of and has_use else None

    def _as_one_job(self, step: Step, planned: PlannedStep, skip_list: SkipList) -> PlannedStep:
        """Give an unsharded step our plugin, to record and leave out tests. What forbids sharding forbids that too."""
        commands = commands_of(step, self._inputs.build, self.suite) if step.kind == "command" else []
        tests = list(filter(runs_tests, commands))
        if not tests or step.passed_over:
            return replace(planned, reason=planned.reason._replace(tests=None))
        script = job_script(step, self._inputs.build)
        own = "parallelism" in step.body or own_split("\n".join([script, *map(str, tests)]))
        if (
            why := "it splits its tests by itself"
            if own
            else obstacle(step, commands, selections_of(tests, self.suite), self.suite)
        ):
            return _whole(planned, why)
        body = ShardedBody(step, planned, tests, script, self._inputs, skip_list.orders)
        known_as = timings_key(step.key, step.machine and step.machine.name)
        return replace(planned, shards=Shards(1, (), "", skip_list.note, known_as), body=body.of(Split(1, {})))

    def _shard(self, step: Step, commands: list[Command], planned: PlannedStep, settings: ShardSettings) -> PlannedStep:
        tests = list(filter(runs_tests, commands))
        selections = selections_of(tests, self.suite)
        if why := obstacle(step, commands, selections, self.suite):
            repeats = "; each job of its `parallelism` runs every test" if "parallelism" in step.body else ""
            return replace(_whole(planned, why), shards=Shards(planned.jobs, (), "not split", why + repeats))
        weights = weigh(step, without_retries(selections), self._timings, self.suite, settings.unknown_file_seconds)
        if weights.mismatch:
            self.findings.warn(self._inputs.project.place("sharding", "timings"), "no-timings", weights.mismatch)
        budget = Budget(settings, self._timeout(step, planned), weights.setup, self._fixed_count(step))
        skip_list = self._skip_list(step, planned)
        script = job_script(step, self._inputs.build)
        body = ShardedBody(step, planned, tests, script, self._inputs, skip_list.orders if skip_list else None)
        source = f"timings from {self._timings.source if weights.seconds else 'its record'}"
        if skip_list and skip_list.gone:
            weights = weights._replace(seconds=skip_list.remaining(weights.seconds))
        if weights.seconds:
            split = by_time(weights, budget, self._is_tied, body.fits)
        elif skip_list and skip_list.gone:
            split = Split(1, {})
        else:
            listing = source_parts(selections, self.suite, budget.without_timings, settings.cut_files, self._is_tied)
            split, source = by_hash(listing, budget.without_timings), "no timings yet, so split by hash"
        notes = [*split.notes, *(repeated_work(commands) if split.jobs > 1 else ())]
        notes += [skip_list.note] if skip_list and skip_list.note else []
        notes += [_NO_HOOK] if settings.retry == "failed" and body.lacks_hook else []
        known_as = timings_key(step.key, step.machine and step.machine.name)
        shards = Shards(split.jobs, split.minutes, source, "; ".join(notes), known_as)
        return replace(planned, shards=shards, jobs=split.jobs, body=body.of(split))

    def _by_placeholders(self, step: Step, runner: "Runner", planned: PlannedStep) -> PlannedStep:
        settings = step.sharding or self._inputs.project.config.sharding
        budget = Budget(settings, self._timeout(step, planned), 0.0, self._fixed_count(step))
        # Its jobs carry no pytest plugin, so under `reuse: tests` they neither record tests nor leave any out.
        whole = replace(planned, reason=planned.reason._replace(tests=None))
        return self._runners.split(step, runner, whole, budget)

    @cached_property
    def _runners(self) -> "RunnerSharder":
        from bk_dynamic.shards.runners.steps import RunnerSharder

        return RunnerSharder(self._inputs, self.suite, self.findings)

    def _fixed_count(self, step: Step) -> int | None:
        """Return the step's own `parallelism`. The jobs' plan holds it, so a variable in it must be known now."""
        number = self._number(step, "parallelism")
        if number is None and step.body.get("parallelism") is not None:
            message = (
                f"`parallelism: {step.body['parallelism']}` is no number while planning, and `automatic_shard` needs "
                "one; give the variable a default, as in ${JOBS:-3}, or remove `parallelism`"
            )
            self.findings.error(place_of(step.written.raw, "parallelism"), "shard-flags", message)
        return None if number is None else max(number, 1)

    def _number(self, step: Step, field: str) -> int | None:
        """Return a field's number as it will be once the agent has filled in its variables."""
        if step.body.get(field) is None:
            return None
        try:
            text = interpolate(as_text(step.body[field]), self._inputs.build.env).strip()
        except InterpolationError:
            return None
        return int(text) if text.isdecimal() and len(text) < 10 else None
