"""A step as it is uploaded once it is split: its own commands between ours, and the plan that its jobs are given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.containers import passes_variables, through_containers
from bk_dynamic.shards.job_code import inline
from bk_dynamic.shards.journal import records_name
from bk_dynamic.shards.pytest import prelude
from bk_dynamic.shards.pytest.split import Split
from bk_dynamic.stages.commands import INHERITED
from bk_dynamic.stages.resolve.script import assemble, script_of
from bk_dynamic.syntax.shell.commands import Command


@dataclass(frozen=True)
class ShardedBody:
    step: Step
    planned: PlannedStep
    tests: Sequence[Command]  # The step's pytest commands.
    script: str  # All of its commands, as the job sees them.
    inputs: Inputs
    reuse: dict[str, Any] | None = None  # What the jobs are told under `reuse: tests`.

    def fits(self, split: Split) -> bool:
        return len(self._packed(split)) <= (prelude.MOST_WITH_REUSE if self.reuse else prelude.MOST_CHARACTERS)

    @property
    def lacks_hook(self) -> bool:
        """Whether this build is planned by the command rather than the plugin. A simulated one has no job at all."""
        return bool(self.inputs.build.get("JOB_ID")) and not self.inputs.planner.plugins

    def of(self, split: Split) -> dict[str, Any]:
        packed, by_variable = self._packed(split), passes_variables(self.step)
        opening = prelude.FROM_VARIABLE if by_variable else inline(packed)
        forwarded = [*prelude.FORWARDED, *([prelude.VARIABLE] if by_variable else [])]
        body = (self.planned.body or {}) | assemble(self.step, [opening], [prelude.FINISH], forwarded)
        if by_variable:
            body["env"] = {**body.get("env", {}), prelude.VARIABLE: packed}
        if body.get("plugins"):
            body["plugins"] = through_containers(body["plugins"], forwarded)
        return counted(body, split.jobs, self.planned.key)

    @property
    def _name(self) -> str:
        return records_name(self.planned.key)

    @property
    def _retry(self) -> str:
        return self.step.sharding.retry if self.step.sharding else "all"

    def _packed(self, split: Split) -> str:
        literals = self._literals()
        plan = {
            **split.ownership(),
            "step": self.planned.key,
            "name": self._name,
            "container_paths": self.inputs.project.config.container_paths,
            "retry": self._retry,
            "variables": sorted(literals),
            "literals": {name: sorted(values) for name, values in literals.items() if values},
            **({"reuse": self.reuse} if self.reuse else {}),
        }
        return prelude.packed(plan, self._programs(), sum(not command.conditional for command in self.tests))

    def _literals(self) -> dict[str, set[str]]:
        """Return each variable that the commands set for pytest, with its written-out values, which are no secrets."""
        written = "\n".join(script_of(self.step))
        literals: dict[str, set[str]] = {}
        for command in self.tests:
            for name, parts in command.variables.items():
                if name not in ("PATH", "PWD") and re.search(rf"\b{re.escape(name)}=", written):
                    value = " ".join(part.text for part in parts)
                    plain = INHERITED not in value and re.search(rf"""\b{name}=["']?{re.escape(value)}""", written)
                    literals.setdefault(name, set()).update([value] if plain else [])
        return literals

    def _programs(self) -> list[str]:
        """List the programs that start pytest. A `:` marks one that the script looks for, and that may be absent."""
        names = sorted({command.words[0] for command in self.tests if re.fullmatch(r"[\w.-]+", command.words[0])})
        sought = (re.search(rf"(which|type|command -v) +{re.escape(name)}\b", self.script) for name in names)
        return [f"{name}:" if found else name for name, found in zip(names, sought, strict=True)]


def counted(body: dict[str, Any], jobs: int, key: str) -> dict[str, Any]:
    field = "name" if "name" in body and "label" not in body else "label"
    label = str(body.get(field) or key)
    if jobs > 1:
        return body | {"parallelism": jobs, field: label if re.search("%[nN]", label) else f"{label} %N/%t"}
    alone = {name: value for name, value in body.items() if name != "parallelism"}
    return alone | {field: label.replace("%N", "1").replace("%n", "0").replace("%t", "1")}
