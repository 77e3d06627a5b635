"""The config's `priority:` section."""

from typing import Any

from bk_dynamic.model.checked import field
from bk_dynamic.model.sections import Section, Text, Words


class PriorityRule(Section):
    by: str | None = field(None, description="event, lane, label, hardware, or a field of the step or sweep job.")
    values: dict[str, float] = field({}, description="What each exact value adds.")
    prefixes: dict[str, float] = field({}, description="The first that equals the value, or begins it up to - or _.")
    match: dict[str, Any] = field({}, description="Only steps with these field values.")
    labels: Words = field([], description="Only pull requests with one of these labels.")
    unless: Words = field([], description="Not pull requests with one of these labels.")
    condition: Text | None = field(None, alias="if", description="Only builds in which this holds.")
    add: float | None = None
    total: float | None = field(None, description="Replaces the whole sum.")

    def check(self) -> None:
        effects = sum(effect is not None for effect in (self.by, self.add, self.total))
        if effects != 1 or (self.by is not None) != bool(self.values or self.prefixes):
            raise ValueError("a rule takes one of `add`, `total`, or `by` with `values` or `prefixes`")


class Priority(Section):
    policy: str | None = field(None, description="A YAML file; any value here may be {from: a.path.in.it}.")
    base: float = 0
    scale: float = field(1, gt=0, description="The sum is multiplied by this, then rounded.")
    rules: list[PriorityRule] = []
