"""Lays one set of step fields over another: a step over its preset, a preset over its file."""

from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import ListedEnv


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Lays one set of fields over another.

    `over` wins, field by field. Variables, agent tags, plugins, secrets, setup and prerequisites add up.
    """
    merged = {**over, **under, **over}
    for name in under.keys() & over.keys():
        low, high = under[name], over[name]
        if high is None and name not in ("env", "depends_on"):
            del merged[name]
        elif name in ("env", "agents") or (name == "secrets" and (isinstance(low, dict) or isinstance(high, dict))):
            merged[name] = {**_as_mapping(low, name), **_as_mapping(high, name)}
        elif name == "plugins":
            named = {plugin_name(plugin) for plugin in plugin_list(high)}
            merged[name] = [plugin for plugin in plugin_list(low) if plugin_name(plugin) not in named] + plugin_list(
                high
            )
        elif name in ("setup", "depends_on", "secrets"):
            merged[name] = [*as_list(low), *(item for item in as_list(high) if item not in as_list(low))]
    return merged


def joined_caches(of_file: Any, own: Any) -> Any:
    """Joins two caches as Buildkite does: a step adds paths to the file's volume, unless it names another."""
    if of_file == own:
        return own
    low, high = (cache if isinstance(cache, dict) else {"paths": cache} for cache in (of_file, own))
    if high.get("name", low.get("name")) != low.get("name"):
        return own
    shared = as_list(low.get("paths"))
    return {**low, **high, "paths": [*shared, *(path for path in as_list(high.get("paths")) if path not in shared)]}


def _as_mapping(value: Any, field: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if field == "env" and isinstance(value, list):
        return ListedEnv(value)
    items = [as_text(item) for item in as_list(value)]
    return {item: item for item in items} if field == "secrets" else dict(item.partition("=")[::2] for item in items)
