"""The plugin's options, and the planning job that they belong to."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from bk_dynamic.model.documents import Map
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Planner
from bk_dynamic.model.plugins import plugin_name
from bk_dynamic.model.sections import Section, Words
from bk_dynamic.syntax.validation import validate

_PREFIX = "BUILDKITE_PLUGIN_BK_DYNAMIC_"


class PluginOptions(Section):
    config: str | None = None
    lanes: Words = []
    dry_run: bool = False
    checks: Literal["off", "annotate", "gate"] = "off"
    closing: bool = False
    shard: str | None = None  # The hook acts on this one by itself, in hooks/prepare-shard.


def plugin_options(env: Mapping[str, str]) -> PluginOptions:
    given = _given(env)
    given = {
        name: "off" if (name, value) == ("checks", False) else value
        for name, value in given.items()
        if value is not None
    }
    findings = Findings()
    options = validate(PluginOptions, Map("plugin options").changed(given), findings)
    if findings.errors or options is None:
        raise UserError("\n".join(f"in the plugin's options: {error.message}" for error in findings.errors))
    return options


def planning_job(env: Mapping[str, str]) -> Planner:
    """The closing step gets the same plugins, so that it finds the same version, secrets and container."""
    plugins, queue = _plugins(env), env.get("BUILDKITE_AGENT_META_DATA_QUEUE", "")
    ours = _find_ours(plugins, env)
    if ours is None:
        return Planner((), queue)
    source, options = plugins[ours]
    kept = {name: value for name, value in (options or {}).items() if name == "config" and value}
    plugins[ours] = source, kept | {"closing": True}
    return Planner([{source: options} for source, options in plugins], queue)


def _given(env: Mapping[str, str]) -> dict[str, Any]:
    if isinstance(configuration := _json(env, "BUILDKITE_PLUGIN_CONFIGURATION"), dict):
        return configuration
    flat: dict[str, Any] = {
        name.removeprefix(_PREFIX).lower(): env[name] for name in sorted(env) if name.startswith(_PREFIX)
    }
    if lanes := [flat.pop(name) for name in list(flat) if re.fullmatch(r"lanes_\d+", name)]:
        flat["lanes"] = lanes
    plugins = _plugins(env)  # One null among the options makes the agent drop all the variables above, but not this.
    ours = _find_ours(plugins, env)
    return flat or (plugins[ours][1] if ours is not None else None) or {}


def _plugins(env: Mapping[str, str]) -> list[tuple[str, Any]]:
    listed = _json(env, "BUILDKITE_PLUGINS")
    items = [{item: None} if isinstance(item, str) else item for item in listed] if isinstance(listed, list) else []
    return [pair for item in items if isinstance(item, dict) for pair in item.items()]


def _find_ours(plugins: list[tuple[str, Any]], env: Mapping[str, str]) -> int | None:
    """By its name; or, in a fork or a folder of another name, as the plugin whose hook is running."""
    named = [index for index, (source, _) in enumerate(plugins) if plugin_name(source).startswith("bk-dynamic")]
    if named or not (env.get("BK_DYNAMIC_HOOK") or "BUILDKITE_PLUGIN_CONFIGURATION" in env):
        return named[0] if named else None
    running = _json(env, "BUILDKITE_PLUGIN_CONFIGURATION")
    for index in range(len(plugins) - 1, -1, -1):
        options = plugins[index][1] or {}
        if options == running or (
            running is None and isinstance(options, dict) and options.keys() <= PluginOptions.model_fields.keys()
        ):
            return index
    return None


def _json(env: Mapping[str, str], name: str) -> Any:
    try:
        return json.loads(env.get(name) or "null")
    except ValueError:
        raise UserError(f"{name} is not JSON; it is the agent's to set") from None
