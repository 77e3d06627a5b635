"""Step files as written: each step's kind, label and checked fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bk_dynamic.model.documents import Map, place_of
from bk_dynamic.model.findings import Place
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.step_fields import StepFields


@dataclass(frozen=True, eq=False, slots=True)
class Written:
    kind: str  # command, trigger, block, input, wait or group.
    raw: Map
    fields: StepFields
    label: str
    key: str  # Empty until one is derived, if the step has none.
    keyed: bool
    children: "Sequence[Written]" = ()
    values: Mapping[str, Any] = field(default_factory=dict)  # A sweep job's.
    chosen: Reason | None = None  # Why a sweep job runs.
    # The project's own fields that have a name of ours. `raw` lacks them, so only rules and placeholders see them.
    shadowing: Mapping[str, Any] = field(default_factory=dict)

    @property
    def all_fields(self) -> Mapping[str, Any]:
        return {**self.raw, **self.shadowing} if self.shadowing else self.raw

    @property
    def place(self) -> Place:
        return Place(self.raw.file, self.raw.line)

    @property
    def commands_place(self) -> Place:
        return place_of(self.raw, "commands" if "commands" in self.raw else "command")

    @property
    def commands(self) -> list[str]:
        return self.fields.commands or self.fields.command or []


@dataclass(frozen=True, eq=False)
class StepFile:
    """One YAML document of steps."""

    path: str
    top: Map
    fields: StepFields
    steps: Sequence[Written]

    def walk(self) -> Iterator[Written]:
        for step in self.steps:
            yield step
            yield from step.children
