"""A step's mirrors: the same commands on other hardware, as steps of their own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from bk_dynamic.model.config import MirrorDefaults
from bk_dynamic.model.documents import Map, as_list, dig, place_of
from bk_dynamic.model.findings import Findings, nearest, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.keys import fit
from bk_dynamic.model.step_fields import BUILDKITE_FIELDS
from bk_dynamic.model.step_files import Written
from bk_dynamic.stages.resolve.overlay import overlay
from bk_dynamic.stages.resolve.placeholders import PlaceholderError, Verbatim, fill
from bk_dynamic.stages.resolve.step_files import read_step

# These belong to the parent's identity or its hardware. The paths are joined to the mirror's later.
_NOT_INHERITED = frozenset(
    "key id identifier label name depends_on after timeout_in_minutes retry device mirror_hardwares agents image "
    "mirror signature source_file_dependencies if_changed".split()
)


class Mirror(NamedTuple):
    name: str
    step: Written
    group: str | None


def mirrors_of(parent: Written, has_preset: bool, project: Project, findings: Findings) -> Iterator[Mirror]:
    config = project.config
    for name in parent.fields.mirror or {}:
        place = place_of(parent.raw, "mirror", name)
        if name not in config.mirrors:
            hint = _hint(name, tuple(config.mirrors))
            message = f'the mirror "{name}" is not configured, so it does not run{hint}'
            findings.warn(place, "unknown-mirror", message, name)
            continue
        defaults = config.mirrors[name]
        own = parent.raw["mirror"][name] or Map(*place)
        dropped = {*_NOT_INHERITED, *config.extra_fields, *(() if has_preset else ("plugins",))}
        fields = {field: value for field, value in parent.raw.items() if field not in dropped}
        for layer in (defaults.others, own):
            fields = _with_layer(fields, layer)
        try:
            fields["label"] = fill(defaults.label, _names(name, parent, fields).get, "label")
            group = fill(defaults.group, _names(name, parent, fields).get, "label")
        except PlaceholderError as error:
            findings.error(place, "bad-placeholder", f'in the label of the mirror "{name}", {error}')
            continue
        if fields.pop("mirror", None):
            findings.error(place, "bad-field", "a mirror cannot have mirrors; list them all on the step")
        raw = Map(*place).changed({**fields, "key": dig(own, "key") or fit(f"{name}-{parent.key}")})
        raw.lines = {**parent.raw.lines, "key": place.line, "device": place.line, **own.lines}
        if step := read_step(raw, place, config, findings):
            keyed = parent.keyed or "key" in own
            yield Mirror(name, replace(step, keyed=keyed, values=parent.values, chosen=parent.chosen), group)


@lru_cache(maxsize=64)
def _hint(name: str, known: tuple[str, ...]) -> str:
    """Suggests a mirror's name, once for each.

    A retired mirror is often named by many steps, and looking for a near name is slow.
    """
    return suggest(name, known, "add it under `mirrors` in the config")


def check_defaults(project: Project, findings: Findings) -> None:
    """Finds misspelt keys in the config's `mirrors`.

    Any step field may be a mirror's default, so a misspelt key of the section itself would pass for one.
    """
    for name, defaults in project.config.mirrors.items():
        for field in defaults.others.keys() - BUILDKITE_FIELDS - set(project.config.extra_fields):
            if close := nearest(field, MirrorDefaults.model_fields, 0.8):
                message = f'unknown field "{field}"; did you mean "{close}"?'
                findings.error(project.place("mirrors", name, field), "bad-field", message)


def _with_layer(fields: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    if layer.keys() & {"command", "commands"}:
        fields = {name: value for name, value in fields.items() if name not in ("command", "commands")}
    if "depends_on" in layer:
        layer = {**layer, "depends_on": as_list(layer["depends_on"])}
    switch, inherited = layer.get("automatic_shard"), fields.get("automatic_shard")
    if isinstance(switch, bool) and dig(inherited, "files") and not layer.keys() & {"command", "commands"}:
        # The parent's commands still need their files, whether or not the mirror is split.
        kept = {name: dig(inherited, name) for name in ("files", "junit") if dig(inherited, name)}
        return overlay(fields, layer) | {"automatic_shard": kept | ({} if switch else {"max_shards": 1})}
    return overlay(fields, layer)


def _names(name: str, parent: Written, fields: dict[str, Any]) -> dict[str, Verbatim]:
    device = fields.get("device") or fields.get("mirror_hardwares")
    known = {"key": parent.key, "label": parent.label, **fields, "mirror": name, "device": device}
    return {field: Verbatim(value) for field, value in known.items()}
