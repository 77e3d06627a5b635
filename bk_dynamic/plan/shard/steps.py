"""Rewrites each step that asks for automatic sharding."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import as_list, place_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.keys import digest, slug
from bk_dynamic.model.plan import PlannedStep, Shards
from bk_dynamic.model.steps import Step
from bk_dynamic.model.timings import Timings, timings_key
from bk_dynamic.plan.commands import commands_of, job_script, suite_of
from bk_dynamic.plan.resolve.script import assemble
from bk_dynamic.plan.shard.containers import through_containers
from bk_dynamic.plan.shard.safety import obstacle, own_split, runs_tests
from bk_dynamic.plan.shard.split import Budget, Split, by_hash, by_time
from bk_dynamic.plan.shard.weights import weigh
from bk_dynamic.shards.prelude import FINISH, FORWARDED, MOST_CHARACTERS, RECORDS, prelude
from bk_dynamic.suite.selection import selections_of
from bk_dynamic.syntax.shell.commands import Command


def splits_itself(step: Step, commands: Sequence[Command], findings: Findings) -> bool:
    """`commands` are the step's as they run, so that flags in a script count too."""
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


class Sharder:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._timings = inputs, inputs.timings or Timings()
        self.findings = Findings()
        self.suite = suite_of(inputs.project, self.findings)

    def split(self, step: Step, planned: PlannedStep) -> PlannedStep:
        if step.sharding is None:
            return planned
        commands = commands_of(step, self._inputs.build, self.suite)
        if splits_itself(step, commands, self.findings) or planned.body is None or step.passed_over:
            return planned
        return self._shard(step, commands, planned, step.sharding)

    def _shard(self, step: Step, commands: list[Command], planned: PlannedStep, settings: ShardSettings) -> PlannedStep:
        script = job_script(step, self._inputs.build)
        tests = list(filter(runs_tests, commands))
        selections = selections_of(tests, self.suite)
        if why := obstacle(commands, selections, step.body, self.suite):
            return replace(planned, shards=Shards(planned.jobs, (), "not split", why))
        known_as = timings_key(step.key, step.machine and step.machine.name)
        weights = weigh(step, selections, self._timings, self.suite, settings.unknown_file_seconds)
        fixed = planned.jobs if "parallelism" in step.body else None
        budget = Budget(settings, planned.timeout_minutes, weights.setup, fixed)
        file_count = len({file for selection in selections for file in selection.files})

        def opening(split: Split) -> str:
            plan = {
                "step": planned.key,
                "name": f"{slug(planned.key, 40)}-{digest(planned.key)}",
                "count": split.jobs,
                "files": split.files,
                "hash_functions": settings.cut_files and not weights.seconds and 0 < file_count < 4 * split.jobs,
                "container_paths": self._inputs.project.config.container_paths,
            }
            return prelude(plan, _programs(tests, script), sum(not command.conditional for command in tests))

        if weights.seconds:
            split = by_time(weights, budget, lambda split: len(opening(split)) <= MOST_CHARACTERS)
        else:
            split = by_hash(budget)
        source = f"timings from {self._timings.source}" if weights.seconds else "no timings yet, so split by hash"
        shards = Shards(split.jobs, split.minutes, source, "; ".join(split.notes), known_as)
        planned = replace(planned, shards=shards, jobs=split.jobs)
        body = (planned.body or {}) | assemble(step, [opening(split)], [FINISH], FORWARDED)
        return replace(planned, body=_as_shards(body, planned))


def _programs(tests: list[Command], script: str) -> list[str]:
    """Those that start pytest. A `:` marks one that the script looks for, whose stand-in must not answer for it."""
    names = sorted({command.words[0] for command in tests if re.fullmatch(r"[\w.-]+", command.words[0])})
    return [name + ":" * bool(re.search(rf"(which|type|command -v) +{re.escape(name)}\b", script)) for name in names]


def _as_shards(body: dict[str, Any], planned: PlannedStep) -> dict[str, Any]:
    field = "name" if "name" in body and "label" not in body else "label"
    label = str(body.get(field) or planned.key)
    if planned.jobs > 1:
        body["parallelism"] = planned.jobs
        body[field] = label if re.search("%[nN]", label) else f"{label} %N/%t"
    elif "parallelism" not in body:
        body[field] = label.replace("%N", "1").replace("%n", "0").replace("%t", "1")
    body["artifact_paths"] = [*as_list(body.get("artifact_paths")), f"{RECORDS}/*.json"]
    if body.get("plugins"):
        body["plugins"] = through_containers(body["plugins"])
    return body
