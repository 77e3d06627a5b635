"""A lane's `sweep:` section."""

from typing import Any

from pydantic import Field

from bk_dynamic.model.sections import Section, Words


class Changelog(Section):
    file: str
    keys: str = Field(description="The field of an entry that lists catalog keys.")
    filters: Words = Field([], description="Fields of an entry that narrow it to jobs with those values.")
    skip_if: Words = Field([], description="Flags that make an entry select nothing.")
    other_fields: Words = Field(["description", "pr-link"], description="Fields that an entry may also have.")


class Range(Section):
    start: str = Field(alias="from")
    end: str = Field(alias="to")
    times: int = Field(2, ge=2)


class Axis(Section):
    values: str | None = Field(None, alias="list", description="The field that lists the values.")
    range: Range | None = None
    one_job_when: dict[str, Any] | None = Field(None, description="Rows whose values all go to one job.")
    keep_all_when: dict[str, Any] | None = Field(None, description="Rows that `points: lowest` leaves whole.")


class Pin(Section):
    fields: Words = Field(description="Set together or not at all: field names, or NAME of NAME=value items.")
    commit: str = Field(description="The one that must be a full commit hash.")


class Sweep(Section):
    catalog: Words = Field(min_length=1)
    rows: str = Field("", description="The path from a catalog entry to its rows.")
    changelog: Changelog
    axes: dict[str, Axis] = {}
    defaults: dict[str, Any] = Field({}, description="Values for the fields that a row leaves out.")
    step: dict[str, Any] = Field(description="A command step, with {{field}} and {{field|default}}.")
    group: str = "{{key}}"
    canary: dict[str, Any] = Field({}, description="The jobs that may serve as the canary.")
    pins: list[Pin] = []
