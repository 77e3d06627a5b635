"""Fills a step's presets with its fields. Steps that give the same values share the result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bk_dynamic.model.documents import dig, texts
from bk_dynamic.model.plan import Machine, Reason
from bk_dynamic.model.step_files import Written
from bk_dynamic.stages.matching import Lookup
from bk_dynamic.stages.resolve.overlay import overlay
from bk_dynamic.stages.resolve.placeholders import Verbatim, fill
from bk_dynamic.stages.resolve.presets import ReadPreset
from bk_dynamic.stages.resolve.script import SLOT

DEVICES_IN_NAME = re.compile(r"_(\d{1,4})$")


@dataclass(frozen=True, eq=False)
class Fitted:
    """A step's hardware: its presets' fields, with the placeholders filled."""

    machine: Machine | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    sources: Sequence[str] = ()
    wrapped: bool = False
    device: str | None = None  # As the step named it, or as it was inferred.
    ruled_out: Reason | None = None


NO_HARDWARE = Fitted()


def field_lookup(step: Written, known: Mapping[str, Any]) -> Lookup:
    """What a rule matches: `known`, the step's own fields, and then those of its sweep job."""
    raw, values = step.all_fields, step.values
    if step.shadowing:
        known = {**known, **step.shadowing}

    def lookup(name: str) -> Any:
        value = known[name] if name in known else dig(raw, name) if "." in name else raw.get(name)
        return dig(values, name) if values and value is None and name != "device" else value

    return lookup


def placeholder_lookup(step: Written, own: Mapping[str, Any], lookup: Lookup) -> Lookup:
    """Gives each placeholder's value.

    A step's own text is already written for the agent. A catalog's values are not.
    """

    def value(name: str) -> Any:
        if name in step.shadowing:
            return Verbatim(step.shadowing[name])
        if name not in own and dig(step.all_fields, name) is None and dig(step.values, name) is not None:
            return dig(step.values, name)
        return Verbatim(own[name] if name in own else lookup(name))

    return value


class Filler:
    def __init__(self, extra_fields: Sequence[str]) -> None:
        self._not_uploaded = {"num_devices", "price_per_minute", *extra_fields}
        self._fitted: dict[str, Fitted] = {}

    def fitted(self, step: Written, name: str, presets: list[ReadPreset], lookup: Lookup) -> Fitted:
        stated = next((p.fields["num_devices"] for p in presets[::-1] if p.fields.get("num_devices") is not None), None)
        suffix = DEVICES_IN_NAME.search(name)
        devices = int(next(n for n in (step.fields.num_devices, stated, suffix and suffix[1], 1) if n is not None))
        device = lookup("device")
        value = placeholder_lookup(step, {"commands": SLOT, "num_devices": devices, "device": device or name}, lookup)
        given = [(preset.name, *map(value, preset.placeholders)) for preset in presets]
        known_as = repr((name, device, devices, given))
        if known_as not in self._fitted:
            fields: dict[str, Any] = {}
            for preset in presets:
                fields = overlay(fields, fill(preset.fields, value) if preset.placeholders else preset.fields)
            price = fields.get("price_per_minute")
            has_slot = any("commands" in preset.placeholders for preset in presets)
            self._fitted[known_as] = Fitted(
                Machine(name, devices, None if price is None else float(price)),
                {name: each for name, each in fields.items() if name not in self._not_uploaded},
                [preset.place.file for preset in presets],
                has_slot and any(SLOT in text for text in texts(fields)),
                device,
            )
        return self._fitted[known_as]
