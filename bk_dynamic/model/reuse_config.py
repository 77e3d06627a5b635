"""The config's `reuse:` section."""

from typing import Literal

from pydantic import Field

from bk_dynamic.model.sections import Section, Words


class Reuse(Section):
    by: Literal["off", "steps", "tests"] = "steps"
    shadow: bool = Field(
        default=False, description="Run everything, and report what reuse would have saved and missed."
    )
    max_age_days: float = Field(
        default=7, ge=0, le=90, description="How long a pass serves, from when the step really ran."
    )
    ignore_variables: Words = Field(default=[], description="Variables whose values make no difference to any result.")
    ignore_steps: Words = Field(
        default=[], description="Keys of prerequisites whose files and definitions are no inputs; * is any text."
    )
    ignore_programs: Words = Field(
        default=[], description="Programs that tests start, and that read nothing of the repository."
    )
