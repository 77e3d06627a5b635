"""Reads and checks one hardware preset."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.config import Preset
from bk_dynamic.model.documents import Map, as_list, place_of, texts
from bk_dynamic.model.findings import Findings, Place, nearest
from bk_dynamic.model.step_fields import BUILDKITE_FIELDS, OUR_FIELDS
from bk_dynamic.stages.resolve.placeholders import PLACEHOLDER
from bk_dynamic.syntax.validation import validate


class ReadPreset(NamedTuple):
    name: str
    fields: dict[str, Any]
    place: Place
    placeholders: frozenset[str]


def read_preset(name: str, raw: Any, place: Place, extra_fields: Sequence[str], findings: Findings) -> ReadPreset:
    if not isinstance(raw, Map):
        findings.error(place, "bad-value", f'the preset "{name}" must be a mapping of step fields')
        return ReadPreset(name, {}, place, frozenset())
    sound = validate(Preset, raw, findings)
    wrong = Preset.model_fields.keys() - (sound.model_fields_set if sound else set())
    fields = {"commands" if key == "command" else key: value for key, value in raw.items() if key not in wrong}
    for field in fields.keys() - BUILDKITE_FIELDS - Preset.model_fields.keys() - set(extra_fields):
        close = nearest(field, {*BUILDKITE_FIELDS, *Preset.model_fields}, 0.8)
        if field in OUR_FIELDS or close:
            fix = "move it to the steps" if field in OUR_FIELDS else f'did you mean "{close}"?'
            findings.error(place_of(raw, field), "bad-field", f'a preset has no field "{field}"; {fix}')
        else:
            message = f'unknown field "{field}" is uploaded as written; if it is your own, list it in `extra_fields`'
            findings.warn(place_of(raw, field), "unknown-field", message, field)
    for field in fields.keys() & {"if_changed", "key", "id", "identifier"}:
        findings.error(place_of(raw, field), "bad-field", f'a preset has no field "{field}"; move it to the steps')
    placeholders = frozenset(name for text in texts(fields) for name, _ in PLACEHOLDER.findall(text))
    if "commands" in fields and "commands" not in placeholders:
        fields["setup"] = [*as_list(fields.get("setup")), *as_list(fields.pop("commands"))]  # Never lose the tests.
    return ReadPreset(name, fields, place, placeholders)
