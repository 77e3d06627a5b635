"""What lint and the audit need to know of a step's sharding: its whole list, and whether it can ever be split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import Inputs, Project, Request
from bk_dynamic.model.plan import RUN, PlannedStep, Reason
from bk_dynamic.model.runners import FOLDERS, PACKAGES, Runner
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.containers import why_one_job
from bk_dynamic.shards.pytest.safety import obstacle, own_split, runs_tests
from bk_dynamic.shards.pytest.steps import TIMEOUT_RULE, Sharder
from bk_dynamic.shards.runners.body import written_out
from bk_dynamic.shards.runners.division import parts_of
from bk_dynamic.shards.runners.listing import Lister
from bk_dynamic.shards.runners.steps import warn_of_unseen
from bk_dynamic.shards.timings.sources import committed_timings
from bk_dynamic.stages.commands import commands_of
from bk_dynamic.stages.resolve.runners import report_globs
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.suite.selection import selections_of
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command

_NO_PYTEST = "none of its commands is pytest or has a placeholder; use {{files}}, {{packages}} or {{shard}}/{{shards}}"


class ShardLint:
    def __init__(self, project: Project, build: Build, suite: Suite) -> None:
        self._project, self._build, self._suite = project, build, suite
        self._lister = Lister(suite, build)

    def whole_commands(self, step: Step, runner: Runner) -> list[Command]:
        """Return the commands as one job would run them, with every file in its list."""
        listing = self._lister.of(step, runner)
        lists = {kind: listing.names(kind, listing.files) for kind in runner.lists}
        return commands_of(replace(step, commands=written_out(step.commands, lists)), self._build, self._suite)

    def files_of(self, step: Step) -> list[str]:
        """Return the test files that a step's `files` names, which no command may spell out."""
        return self._lister.of(step, step.runner).files if step.runner else []

    def check(self, step: Step, commands: Sequence[Command], findings: Findings) -> None:
        place = place_of(step.written.raw, "automatic_shard")
        report_globs(step.written.fields.junit or (), step.written, findings)
        if step.sharding and step.body.get("timeout_in_minutes") and self._project.config.sharding.timings:
            findings.extend(self._past_timeout(step))
        if step.runner:
            listing = self._lister.of(step, step.runner)
            warn_of_unseen(step, listing, findings)
            if listing.fault:
                findings.warn(place, "shard-files", f'in "{step.label}", {listing.fault}')
                return
        elif (own := step.written.fields.automatic_shard) and (own.files or own.junit) and not step.mirror:
            message = "`files` and `junit` have no effect, since no command has a placeholder; add one, or remove them"
            findings.warn(place, "shard-files", message)
        # The config's default reaches every step, and `max_shards: 1` asks for one job.
        if not step.sharding or "automatic_shard" not in step.written.raw or step.sharding.max_shards == 1:
            return
        why = self._of_runner(step, step.runner, step.sharding) if step.runner else self._of_pytest(step, commands)
        if why:
            name = (step.parent or step).label
            findings.warn(place, "never-split", f'`automatic_shard` will never split "{name}": {why}')

    @cached_property
    def _sharder(self) -> Sharder:
        timings = committed_timings(self._project, Findings())
        return Sharder(Inputs(self._project, self._build, {}, Request(), timings=timings))

    def _past_timeout(self, step: Step) -> list[Finding]:
        """Plan the step's shards by the committed timings, and return the warning if one would time out."""
        planned = PlannedStep(
            step.key, step.label, step.kind, step.place, [], RUN, Reason("all", ""), body=assemble(step)
        )
        self._sharder.findings = Findings()
        self._sharder.split(step, planned)
        return [finding for finding in self._sharder.findings if finding.rule == TIMEOUT_RULE]

    def _of_pytest(self, step: Step, commands: Sequence[Command]) -> str | None:
        tests = list(filter(runs_tests, commands))
        if own_split("\n".join([*step.commands, *map(str, tests)])):
            return None  # The rule `shard-flags` says so.
        if not tests and not any(command.fault for command in commands):
            return _NO_PYTEST
        why = obstacle(step, commands, selections_of(tests, self._suite), self._suite)
        return why and f"{why}; change that, or remove `automatic_shard`"

    def _of_runner(self, step: Step, runner: Runner, settings: ShardSettings) -> str | None:
        if why := why_one_job(step):
            return f"{why}; change that, or say `max_shards: 1`"
        by_folder = FOLDERS in runner.lists
        if PACKAGES not in runner.lists and len(parts_of(self._lister.of(step, runner).files, by_folder)) == 1:
            return f"`files` matches one {'folder' if by_folder else 'file'}; widen it, or say `max_shards: 1`"
        has_timings = runner.reports or self._project.config.sharding.timings
        if settings.initial == 1 and "parallelism" not in step.body and not has_timings:
            return "it has no source of timings; name its reports in `junit`, or set `initial` to a number of shards"
        return None
