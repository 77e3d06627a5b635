"""The config's `step_rules:` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Section, Text, Words

_Mappings = Annotated[list[dict[str, Any]], BeforeValidator(as_list), WithJsonSchema({"type": ["object", "array"]})]


class StepRule(Section):
    match: dict[str, Any] = Field(default={}, description="The steps that it is for, as in a hardware rule.")
    exceptions: _Mappings = Field(
        default=[], alias="except", description="Steps that it is not for: one mapping like `match`, or a list."
    )
    condition: Text | None = Field(default=None, alias="if", description="The builds that it is for.")
    fields: dict[str, Any] = Field(
        default={},
        alias="set",
        description="Overrides `working_dir` and Buildkite's fields, except the key, label and commands. `null` "
        "removes one.",
    )
    retry_also: _Mappings = Field(
        default=[],
        description="Adds automatic retry rules, unless the step has one for that cause or says `automatic: true`.",
    )
    max_timeout: int | None = Field(
        default=None,
        ge=1,
        description="Caps the timeout in minutes, or supplies one. A later `set` of the timeout lifts the cap.",
    )
    before_commands: Words = Field(
        default=[], description="Commands before the step's. Unlike a preset's `setup`, they run in its `working_dir`."
    )
    each_command: Words = Field(default=[], description="What each command becomes.")
    after_commands: Words = Field(default=[], description="Commands after the step's.")
    chain_commands: bool | None = Field(
        default=None, description="`true` joins even the compound commands in a preset's `{{commands}}` with `&&`."
    )
    refuse: Text | None = Field(
        default=None, description="Fails planning with this message, also if the `if` cannot be judged."
    )
