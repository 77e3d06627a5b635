"""The config's `step_rules:` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Section, Text, Words

_Mappings = Annotated[list[dict[str, Any]], BeforeValidator(as_list), WithJsonSchema({"type": ["object", "array"]})]


class StepRule(Section):
    match: dict[str, Any] = Field(default={}, description="Step fields and their values, as in a hardware rule.")
    exceptions: _Mappings = Field(default=[], alias="except", description="Not the steps that match any of these.")
    condition: Text | None = Field(default=None, alias="if")
    fields: dict[str, Any] = Field(default={}, alias="set", description="Laid over the step; null removes a field.")
    retry_also: _Mappings = Field(
        default=[], description="Automatic retry rules, for causes that the step has none for."
    )
    max_timeout: int | None = Field(
        default=None, ge=1, description="In minutes. A step without a timeout gets this one."
    )
    before_commands: Words = Field(default=[], description="They run in the step's working_dir.")
    each_command: Words = Field(default=[], description="What each command becomes; {{command}} stands for it.")
    after_commands: Words = []
    chain_commands: bool | None = Field(default=None, description="Join even compound commands by && in {{commands}}.")
    refuse: Text | None = Field(default=None, description="Planning fails with this message.")
