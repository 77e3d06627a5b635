"""The config's `priority:` section."""

from typing import Any

from pydantic import Field, model_validator
from typing_extensions import Self

from bk_dynamic.model.sections import Section, Text, Words


class PriorityRule(Section):
    by: str | None = Field(
        default=None,
        description="`event`, `lane`, the pull request's `label`, `hardware`, or a field of the step or job.",
    )
    values: dict[str, float] = Field(default={}, description="What each exact value adds.")
    prefixes: dict[str, float] = Field(
        default={},
        description="What the first matching prefix adds. `g5` matches `g5_4` and `g5-large`, but not `g50`.",
    )
    match: dict[str, Any] = Field(default={}, description="Only steps with these field values.")
    labels: Words = Field(default=[], description="Only pull requests with one of these labels.")
    unless: Words = Field(default=[], description="Not pull requests with one of these labels.")
    condition: Text | None = Field(default=None, alias="if", description="Only builds in which this holds.")
    add: float | None = Field(default=None, description="Adds this, without `by`.")
    total: float | None = Field(default=None, description="Replaces the whole sum.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        effects = sum(effect is not None for effect in (self.by, self.add, self.total))
        if effects != 1 or (self.by is not None) != bool(self.values or self.prefixes):
            raise ValueError("a rule takes one of `add`, `total`, or `by` with `values` or `prefixes`")
        return self


class Priority(Section):
    policy: str | None = Field(default=None, description="A YAML file; any value here may be {from: a.path.in.it}.")
    base: float = 0
    scale: float = Field(default=1, gt=0, description="The sum is multiplied by this, then rounded.")
    rules: list[PriorityRule] = []
