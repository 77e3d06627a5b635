"""The config's `defer:` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bk_dynamic.model.sections import Section

MOST_COMMITS = 1000


def _not_a_switch(value: Any) -> Any:
    """pydantic would read `true` as 1, and an empty value as no setting at all."""
    if value is None or isinstance(value, bool):
        raise ValueError("expected a number; write one, or remove the line")
    return value


def _batch(value: Any) -> Any:
    if not isinstance(value, dict):
        commits = value if type(value) is int else 12
        raise ValueError(f"expected a mapping; write `batch: {{commits: {commits}}}`, or remove the line")
    return value


class Batch(Section):
    commits: Annotated[int, BeforeValidator(_not_a_switch)] = Field(
        ge=1, le=MOST_COMMITS, description="A step waits until this many commits have landed since its last run."
    )
    hours: Annotated[float, BeforeValidator(_not_a_switch)] = Field(
        default=4, gt=0, description="Or until this many hours have passed."
    )


class Defer(Section):
    budget: Annotated[float | None, BeforeValidator(_not_a_switch)] = Field(
        default=None, ge=0, description="Device-minutes for one build of a pull request."
    )
    batch: Annotated[Batch | None, BeforeValidator(_batch)] = Field(
        default=None, description="How often the default branch runs each step."
    )
    shadow: bool = Field(default=False, description="Run everything, and report the failures that would be late.")
