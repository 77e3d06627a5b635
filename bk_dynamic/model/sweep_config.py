"""A lane's `sweep:` section."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from bk_dynamic.model.checked import Before, field
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Section, Shown, Text, Words


class Switch(Section):
    flags: Words = field([], description="Fields of an entry that turn it on for that entry.")
    labels: Words = field([], description="Labels of a pull request that turn it on for every entry.")

    def is_on(self, flags: Collection[str], labels: Collection[str]) -> bool:
        return any(flag in flags for flag in self.flags) or any(label in labels for label in self.labels)


def _switch(value: Any) -> Any:
    return value if isinstance(value, dict) else {"flags": value}


_SWITCH_FORMS = [{"$ref": "#/$defs/Switch"}, {"items": {"type": "string"}, "type": "array"}, {"type": "string"}]
SwitchOrFlags = Annotated[Switch, Before(_switch), Shown({"anyOf": _SWITCH_FORMS})]


class Curve(Section):
    match: dict[str, Any] = field({}, description="The new points that this rule is for.")
    per: Words = field(description="Some job of the base must have the same values in these fields.")
    same: Words = field([], description="All such jobs must also have the same values in these.")


class Changelog(Section):
    file: str
    keys: str = field(description="The field of an entry that lists catalog keys.")
    filters: Words = field([], description="Fields of an entry that narrow it to jobs with those values.")
    skip_if: SwitchOrFlags = field(Switch(), description="Makes an entry start its variants alone.")
    new_points_if: Words = field([], description="Flags that make an entry run only the points that the base lacks.")
    curves: list[Curve] = field([], description="What a new point must extend. The first rule that matches counts.")
    other_fields: Words = field(["description", "pr-link"], description="Fields that an entry may also have.")
    required: Words = field([], description="Fields that a new entry must fill in.")


class Range(Section):
    start: str = field(alias="from")
    end: str = field(alias="to")
    times: int = field(2, ge=2)


class Axis(Section):
    values: str | None = field(None, alias="list", description="The field that lists the values.")
    range: Range | None = None
    one_job_when: dict[str, Any] | None = field(None, description="Rows whose values all go to one job.")
    keep_all_when: dict[str, Any] | None = field(None, description="Rows that `points: lowest` leaves whole.")

    @property
    def sources(self) -> list[str]:
        """The fields in which a row writes this axis."""
        return [*filter(None, [self.values]), *((self.range.start, self.range.end) if self.range else ())]


class Comparison(Section):
    when: dict[str, Any] = field({}, description="The field tells jobs apart only in rows that match this.")
    kind: Literal["text", "number"] = field("text", alias="as", description="As a number, 0.80 equals 0.8.")


_Takes = Annotated[
    list[Literal["all", "highest", "median", "lowest"]],
    Before(as_list),
    Shown({"type": ["string", "array"]}),
]


class Pick(Section):
    switch: SwitchOrFlags | None = field(None, alias="if", description="The rule counts only when this is on.")
    match: dict[str, Any] = field({}, description="The rows that this rule is for.")
    per: Words | None = field(None, description="The fields on which a pool agrees. Default: all but the first axis.")
    least: float | None = field(None, alias="min", description="Lower values of the first axis are left out.")
    take: _Takes = field(["all"], description="Which of a pool's distinct values of the first axis.")
    ties: Literal["all", "first"] = field("all", description="Every job at a value that is taken, or the first.")


class Variant(Section):
    step: dict[str, Any] = field({}, description="Laid over the sweep's step.")
    pick: list[Pick] = field(min_length=1, description="The first rule that matches a row counts.")
    at_least: dict[str, Text] = field({}, description="An entry's field -> the job's field that must reach its value.")


class Pin(Section):
    fields: Words = field(description="Set together or not at all: field names, or NAME of NAME=value items.")
    commit: str = field(description="The one that must be a full commit hash.")


class Sweep(Section):
    catalog: Words = field(min_length=1)
    rows: str = field("", description="The path from a catalog entry to its rows.")
    changelog: Changelog
    axes: dict[str, Axis] = {}
    defaults: dict[str, Any] = field({}, description="Values for the fields that a row leaves out.")
    compare: dict[str, Comparison] = field({}, description="Fields that do not simply tell jobs apart as written.")
    step: dict[str, Any] = field(description="A command step, with {{field}} and {{field|default}}.")
    variants: dict[str, Variant] = field({}, description="Further kinds of job, picked from the same rows.")
    group: str = "{{key}}"
    canary: dict[str, Any] = field({}, description="The jobs that may serve as the canary.")
    pins: list[Pin] = []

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
