"""A step's definition as single values, under the names that its author knows them by."""

from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import map_text
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.steps import Need, Step
from bk_dynamic.stages.resolve.script import SLOT
from bk_dynamic.stages.select.uploaded import Uploaded

Path = tuple[str | int, ...]
Fields = dict[str, Any]
_SETTINGS = set(ShardSettings.model_fields) - {"files"}  # Those are shown with their registry keys resolved.


def fields_of(step: Step, uploaded: Uploaded, graph: LaneGraph) -> Fields:
    body = map_text(step.body, lambda text: text.replace(SLOT, "{{commands}}"))
    sharding = step.sharding if uploaded.definition.sharding else None
    ours = {
        "setup": list(step.setup),
        "working_dir": step.working_dir,
        "commands": list(step.commands),
        "chain_commands": step.chained or None,
        "depends_on": _keys(step.needs),
        "after": _keys(step.after),
        "unless_changed": [path for each in step.unless for path in _paths(each.paths)],
        "unless_matched": [key for each in step.unless for key in _keys(each.keys)],
        "optional": step.optional or None,
        "group": step.group and {"label": step.group.label, "key": step.group.key or None, **step.group.body},
        "automatic_shard": sharding and {name: value for name, value in sharding.settings.items() if name in _SETTINGS},
        "test files": step.runner and _paths(step.runner.files),
        "container_paths": dict(sorted(uploaded.container_paths)),
        "priority from rules": uploaded.priority,
        "waits ahead": ["wait, continue_on_failure" if lenient else "wait" for lenient in uploaded.waits],
        "approvals": sorted(gate.key for gate in graph.links[step].requires if gate.is_gate),
    }
    values = {name: value for name, value in ours.items() if value not in (None, [], {})}
    if step.wrapped and "commands" in body:
        values["wrapper"] = body.pop("commands")
    if not step.undeclared:
        values["source_file_dependencies"] = _paths(step.paths)
    if step.group_paths is not None:
        values["group.source_file_dependencies"] = _paths(step.group_paths)
    if body.get("plugins"):
        body["plugins"] = _by_name(body["plugins"])
    return {".".join(map(str, path)): value for path, value in leaves(body | values)}


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Flattens a value.

    A list of plain values is one leaf, so that an inserted item does not make all later ones differ.
    """
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from leaves(item, (*path, name))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    elif value is not None:
        yield path, value


def _keys(needs: Sequence[Need]) -> list[str]:
    return sorted({f"{need.key} (allow_failure)" if need.may_fail else need.key for need in needs})


def _paths(entries: Entries) -> list[str]:
    """A list of paths as text. An exclusion that holds for the whole list is said once."""
    excluded = [{each.written for each in entry.unless} for entry in entries]
    everywhere = set.intersection(*excluded) if excluded else set()
    listed = {
        " except ".join([entry.written, *sorted(own - everywhere)])
        for entry, own in zip(entries, excluded, strict=True)
    }
    return [*sorted(listed), *(f"!{written}" for written in sorted(everywhere))]


def _by_name(plugins: Any) -> Fields:
    """Keys a plugin by its name less the version, so that a new version is one edit and not one for each option."""
    named: Fields = {"list": []}
    for plugin in plugin_list(plugins):
        for source, options in plugin.items() if isinstance(plugin, dict) else [(plugin, None)]:
            named["list"].append(source)
            name = plugin_name(source)
            named[f"{name}#{len(named['list'])}" if name in named else name] = options
    return named
