"""The config's `step_rules:` section."""

from typing import Annotated, Any

from bk_dynamic.model.checked import Before, field
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Section, Shown, Text, Words

_Mappings = Annotated[list[dict[str, Any]], Before(as_list), Shown({"type": ["object", "array"]})]


class StepRule(Section):
    match: dict[str, Any] = field({}, description="Step fields and their values, as in a hardware rule.")
    exceptions: _Mappings = field([], alias="except", description="Not the steps that match any of these.")
    condition: Text | None = field(None, alias="if")
    fields: dict[str, Any] = field({}, alias="set", description="Laid over the step; null removes a field.")
    retry_also: _Mappings = field([], description="Automatic retry rules, for causes that the step has none for.")
    max_timeout: int | None = field(None, ge=1, description="In minutes. A step without a timeout gets this one.")
    before_commands: Words = field([], description="They run in the step's working_dir.")
    each_command: Words = field([], description="What each command becomes; {{command}} stands for it.")
    after_commands: Words = []
    chain_commands: bool | None = field(None, description="Join even compound commands by && in {{commands}}.")
    refuse: Text | None = field(None, description="Planning fails with this message.")
