"""Picks a step's hardware preset and lays it under the step."""

from functools import cache
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_files import Written
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.stages.resolve.filling import DEVICES_IN_NAME, NO_HARDWARE, Filler, Fitted, field_lookup
from bk_dynamic.stages.resolve.inference import Chips, InferenceError, NoHardwareError
from bk_dynamic.stages.resolve.placeholders import PLACEHOLDER, PlaceholderError, fill
from bk_dynamic.stages.resolve.presets import ReadPreset, read_preset
from bk_dynamic.stages.resolve.rule_index import RuleIndex, positions, rule_holds
from bk_dynamic.syntax.globs import GlobError, glob_matches, is_glob, parse_glob

_BY_DEMAND = {"device", "num_devices", "commands"}  # Placeholders that are the same for all steps with one demand.


class _Demand(NamedTuple):
    """What a step asks for. For most steps, this alone decides the hardware."""

    rules: int  # Those that match, as `RuleIndex` gives them.
    device: str | None
    num_devices: int | None


class Presets:
    def __init__(self, project: Project, build: Build, findings: Findings) -> None:
        hardware = project.config.hardware
        self._findings = findings
        self._presets = {
            name: read_preset(name, raw, place, project.config.extra_fields, findings)
            for name, (raw, place) in project.presets.items()
        }
        self._families = [name for name in self._presets if is_glob(name) and self._is_sound_glob(name)]
        self._find = cache(self._look_for)
        self._chips = Chips(hardware.infer, build, project, findings) if hardware.infer else None
        self._rules = []
        self._device_rules = [rule for rule in hardware.rules if {"device", "mirror_hardwares"} & rule.match.keys()]
        for index, rule in enumerate(hardware.rules):
            place = project.place("hardware", "rules", index, "use")
            for name in rule.use:
                if "{{" not in name and not self._find(name):
                    self._report_unknown(name, place)
            if rule_holds(rule.condition, build, place, findings):
                self._rules.append(rule)
        self._index = RuleIndex([rule.match for rule in self._rules])
        self._filler = Filler(project.config.extra_fields)
        self._settled: dict[_Demand, Fitted] = {}

    def fit(self, step: Written, context: dict[str, Any]) -> Fitted:
        """Chooses a step's hardware.

        `context` holds what rules may match beside the step's fields: its group, file and mirror.
        """
        place = place_of(step.raw, "mirror_hardwares" if step.fields.mirror_hardwares else "device")
        named = step.fields.mirror_hardwares or step.fields.device
        try:
            if self._chips:
                named = self._chips.device(step, named)
            return self._fit(step, {**context, "device": named, "key": step.key, "label": step.label}, place)
        except NoHardwareError as error:
            self._findings.warn(place, "no-hardware", f'"{step.label}" does not run: {error}')
            return Fitted(ruled_out=Reason("no-hardware", str(error)))
        except (InferenceError, PlaceholderError) as error:
            self._findings.error(place, "unknown-device", f'no hardware for "{step.label}": {error}')
            return NO_HARDWARE

    def _fit(self, step: Written, known: dict[str, Any], place: Place) -> Fitted:
        lookup = field_lookup(step, known)
        named, count = known["device"], step.fields.num_devices
        demand = _Demand(self._index.matching(lookup), named, count)
        if demand in self._settled:
            return self._settled[demand]
        rule = next((self._rules[index] for index in positions(demand.rules)), None)
        if (
            named
            and not self._find(named, count)
            and not any(fields_match(r.match, lookup) for r in self._device_rules)
        ):
            self._report_unknown(named, place)
            return NO_HARDWARE
        names = [as_text(fill(name, lookup)) for name in rule.use] if rule else [named] if named else []
        if not names:
            if count and not step.raw.get("agents"):
                message = "`num_devices` picks no preset, so the step goes to the default queue; add `device` or a rule"
                self._findings.warn(place_of(step.raw, "num_devices"), "no-hardware", message)
            return NO_HARDWARE
        found, is_plain = [], not named or bool(self._find(named, count))
        for name in names:
            if not (preset := self._find(name, count if name == named else None)):
                self._report_unknown(name, place)
                return NO_HARDWARE
            if count and (size := DEVICES_IN_NAME.search(preset[0])) and int(size[1]) < count:
                message = f"`num_devices` is {count}, but the preset is {preset[0]}; correct one of the two"
                self._findings.warn(place_of(step.raw, "num_devices"), "no-hardware", message)
                is_plain = False  # Each such step gets its own warning.
            found.append(preset)
        presets = [preset for _, preset in found]
        fitted = self._filler.fitted(step, named if named and named not in names else found[0][0], presets, lookup)
        read = {name for use in (rule.use if rule else ()) for name, _ in PLACEHOLDER.findall(use)}
        if is_plain and read <= {"device"} and all(preset.placeholders <= _BY_DEMAND for preset in presets):
            self._settled[demand] = fitted
        return fitted

    def _look_for(self, name: str, count: int | None = None) -> tuple[str, ReadPreset] | None:
        names = [f"{name}_{count}", name] if count else [name, f"{name}_1"]
        for candidate in names:
            if candidate in self._presets:
                return candidate, self._presets[candidate]
        for candidate in sorted(names):
            for family in self._families:
                if glob_matches(family, candidate):
                    return candidate, self._presets[family]
        return None

    def _is_sound_glob(self, name: str) -> bool:
        try:
            return bool(parse_glob(name))
        except GlobError as error:
            self._findings.error(self._presets[name].place, "bad-value", str(error))
            return False

    def _report_unknown(self, name: str, place: Place) -> None:
        members = [glob.sample.replace("\0", "*") for family in self._families for glob in parse_glob(family)]
        known = [*(self._presets.keys() - self._families), *members]
        hint = suggest(name, known, "" if known else "add it under `hardware.presets`")
        self._findings.error(place, "unknown-device", f'no hardware preset is named "{name}"{hint}')
