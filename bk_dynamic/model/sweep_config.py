"""A lane's `sweep:` section."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Section, Text, Words


class Switch(Section):
    flags: Words = Field(default=[], description="Fields of an entry that turn it on for that entry.")
    labels: Words = Field(default=[], description="Labels of a pull request that turn it on for every entry.")

    def is_on(self, flags: Collection[str], labels: Collection[str]) -> bool:
        return any(flag in flags for flag in self.flags) or any(label in labels for label in self.labels)


def _switch(value: Any) -> Any:
    return value if isinstance(value, dict) else {"flags": value}


_SWITCH_FORMS = [{"$ref": "#/$defs/Switch"}, {"items": {"type": "string"}, "type": "array"}, {"type": "string"}]
SwitchOrFlags = Annotated[Switch, BeforeValidator(_switch), WithJsonSchema({"anyOf": _SWITCH_FORMS})]


class Curve(Section):
    match: dict[str, Any] = Field(default={}, description="The new points that this rule is for.")
    per: Words = Field(description="Some job of the base must have the same values in these fields.")
    same: Words = Field(default=[], description="All such jobs must also have the same values in these.")


class Changelog(Section):
    file: str = Field(description="A YAML list of entries. It may be empty.")
    keys: str = Field(description="The field of an entry that lists catalog keys. `*` is any text.")
    filters: Words = Field(
        default=[], description="Fields by which an entry can narrow its jobs, as in `scenario: chat`."
    )
    skip_if: SwitchOrFlags = Field(
        default_factory=Switch, description="A switch that makes an entry start its variants alone."
    )
    new_points_if: Words = Field(default=[], description="Flags that make an entry run only new points.")
    curves: list[Curve] = Field(default=[], description="What a new point must continue.")
    other_fields: Words = Field(default=["description", "pr-link"], description="Remarks, which select nothing.")
    required: Words = Field(default=[], description="Fields that a new entry must fill in.")


class Range(Section):
    start: str = Field(alias="from")
    end: str = Field(alias="to")
    times: int = Field(default=2, ge=2)


class Axis(Section):
    values: str | None = Field(default=None, alias="list", description="The field that lists the values.")
    range: Range | None = None
    one_job_when: dict[str, Any] | None = Field(default=None, description="Rows whose values all go to one job.")
    keep_all_when: dict[str, Any] | None = Field(default=None, description="Rows that `points: lowest` leaves whole.")

    @property
    def sources(self) -> list[str]:
        """The fields in which a row writes this axis."""
        return [*filter(None, [self.values]), *((self.range.start, self.range.end) if self.range else ())]


class Comparison(Section):
    when: dict[str, Any] = Field(default={}, description="The field tells jobs apart only in rows that match this.")
    kind: Literal["text", "number"] = Field(default="text", alias="as", description="As a number, 0.80 equals 0.8.")


_Takes = Annotated[
    list[Literal["all", "highest", "median", "lowest"]],
    BeforeValidator(as_list),
    WithJsonSchema({"type": ["string", "array"]}),
]


class Pick(Section):
    switch: SwitchOrFlags | None = Field(
        default=None,
        alias="if",
        description="A switch: `flags`, or a plain list, are fields that turn it on for one entry; `labels` do so"
        " for a whole pull request.",
    )
    match: dict[str, Any] = Field(default={}, description="The rows that the rule is for.")
    per: Words | None = Field(
        default=None, description="Jobs that agree in these fields share a pool. By default, all but the axis."
    )
    least: float | None = Field(default=None, alias="min", description="Lower points are left out.")
    take: _Takes = Field(
        default=["all"],
        description="`all`, or any of `lowest`, `median` (the upper one) and `highest` of the distinct values.",
    )
    ties: Literal["all", "first"] = Field(
        default="all",
        description="`all` takes every job at such a value; `first` takes one, by the entry's keys and then the rows.",
    )


class Variant(Section):
    step: dict[str, Any] = Field(default={}, description="Laid over the sweep's step.")
    pick: list[Pick] = Field(min_length=1, description="The first rule that matches a row counts.")
    at_least: dict[str, Text] = Field(
        default={}, description="An entry's field -> the job's field that must reach its value."
    )


class Pin(Section):
    fields: Words = Field(description="Set together or not at all: field names, or NAME of NAME=value items.")
    commit: str = Field(description="The one that must be a full commit hash.")


class Sweep(Section):
    catalog: Words = Field(min_length=1, description="The catalog's files.")
    rows: str = Field(
        default="",
        description="The path from a catalog key to its rows. `[]` is a list, and `{name}` is any key, which "
        "becomes the field `name`.",
    )
    changelog: Changelog = Field(description="The file whose new entries select jobs.")
    axes: dict[str, Axis] = Field(
        default={},
        description="The fields that give each axis: a `list`, or a `range` that multiplies by `times` and ends "
        "on `to`.",
    )
    defaults: dict[str, Any] = Field(
        default={},
        description="Values for fields that a row leaves out. `worker.size` fills in rows that have a `worker`.",
    )
    compare: dict[str, Comparison] = Field(default={}, description="Exceptions to when two jobs are alike.")
    step: dict[str, Any] = Field(
        description="Each job's command step. Hardware rules and presets see the job's fields."
    )
    variants: dict[str, Variant] = Field(default={}, description="Further kinds of job, such as evals.")
    group: str = Field(default="{{key}}", description="The group's label.")
    canary: dict[str, Any] = Field(default={}, description="Fields that the canary must have.")
    pins: list[Pin] = Field(default=[], description="Fields that must pin a commit.")

    @property
    def pick_switches(self) -> list[Switch]:
        return [rule.switch for variant in self.variants.values() for rule in variant.pick if rule.switch]

    @property
    def switches(self) -> list[Switch]:
        return [self.changelog.skip_if, *self.pick_switches]

    @property
    def floors(self) -> list[str]:
        """The fields of an entry that set a least value."""
        return [name for variant in self.variants.values() for name in variant.at_least]
