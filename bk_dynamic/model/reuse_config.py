"""The config's `reuse:` section."""

from typing import Literal

from pydantic import Field, field_validator

from bk_dynamic.model.sections import Section, Words


class Reuse(Section):
    by: Literal["off", "steps", "tests"] = Field(default="steps", description="`steps`, `tests` or `off`.")
    shadow: bool = Field(
        default=False, description="`true` runs everything, and reports what reuse would have saved and missed."
    )
    max_age_days: float = Field(
        default=7, ge=0, le=90, description="How long a pass serves, from when the step really ran; at most 90."
    )
    ignore_variables: Words = Field(
        default=[], description="Variables that are no inputs, also where another is built from them."
    )
    ignore_steps: Words = Field(
        default=[], description="Prerequisites whose files and definitions are no inputs. `*` is any text."
    )
    ignore_programs: Words = Field(
        default=[], description="Programs that tests start, and that read nothing of the repository. `*` is any text."
    )

    @field_validator("ignore_steps")
    @classmethod
    def _keys(cls, keys: list[str]) -> list[str]:
        if wrong := [key for key in keys if key.split() != [key] or "," in key]:
            raise ValueError(f'"{wrong[0]}" is no step\'s key; write a list of keys, as in [image, "lint-*"]')
        return keys

    @field_validator("ignore_programs")
    @classmethod
    def _programs(cls, names: list[str]) -> list[str]:
        if wrong := [name for name in names if name.split() != [name] or "/" in name or "," in name]:
            fix = "write a list of names without folders or arguments, as in [git, ffmpeg]"
            raise ValueError(f'"{wrong[0]}" is no program\'s name; {fix}')
        return names
