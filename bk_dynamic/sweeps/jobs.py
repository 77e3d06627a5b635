"""A sweep's job, and what makes two jobs the same."""

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from bk_dynamic.model.documents import dig, texts
from bk_dynamic.model.findings import Place
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.stages.resolve.placeholders import PLACEHOLDER
from bk_dynamic.syntax.scalars import as_number


class Job(NamedTuple):
    step_key: str
    fields: dict[str, Any]  # With the defaults, a value for each axis, and the catalog key as "key".
    row: dict[str, Any]  # As the catalog has it, with what the row inherits.
    place: Place
    variant: str | None = None
    reason: Reason | None = None  # Set once the job is chosen.

    def get(self, name: str) -> Any:
        return dig(self.fields, name)

    def having(self, values: dict[str, Any]) -> "Job":
        return self._replace(fields=self.fields | values)


class Likeness:
    """Gives equal text for jobs that do the same, whichever key and row they come from."""

    def __init__(self, sweep: Sweep) -> None:
        self._compare = sweep.compare
        # A step that is handed its catalog key may do something else for each, so then the key is a field too.
        steps = [sweep.step, *(variant.step for variant in sweep.variants.values())]
        handed = placeholders_in([value for step in steps for name, value in step.items() if name not in _SHOWN])
        self._ignored = set() if "key" in handed else {"key"}

    def apart_from(self, job: Job, names: Collection[str]) -> str:
        return self.in_fields(job, (name for name in job.fields if name not in names and name not in self._ignored))

    def in_fields(self, job: Job, names: Iterable[str]) -> str:
        values = {name: self._compared(job, name) for name in names}
        return as_written({name: value for name, value in values.items() if value is not None})

    def _compared(self, job: Job, name: str) -> Any:
        value, rule = job.get(name), self._compare.get(name)
        if rule is None:
            return value
        if not fields_match(rule.when, job.get):
            return None
        number = as_number(value) if rule.kind == "number" else None
        return value if number is None else float(number)


_SHOWN = ("label", "name")


def as_written(value: Any) -> str:
    """For comparing. Python's own == takes true for 1."""
    return json.dumps(value, sort_keys=True)


def rank(value: Any) -> float:
    """Where a value of an axis stands. Words have no order, so the first written counts as the lowest."""
    return as_number(value) or 0


def placeholders_in(template: Any) -> set[str]:
    return {name for text in texts(template) for name, _ in PLACEHOLDER.findall(text)}
