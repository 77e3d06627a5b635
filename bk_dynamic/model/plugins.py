"""A step's `plugins`, however they are written."""

from typing import Any

from bk_dynamic.model.documents import as_list, dig
from bk_dynamic.model.scalars import as_text


def plugin_list(plugins: Any) -> list[Any]:
    return [{name: options} for name, options in plugins.items()] if isinstance(plugins, dict) else as_list(plugins)


def plugin_name(plugin: Any) -> str:
    """`docker` for `docker#v5` as for its full URL."""
    source = as_text(next(iter(plugin), "") if isinstance(plugin, dict) else plugin)
    return source.split("#")[0].rstrip("/").split("/")[-1].removesuffix(".git").removesuffix("-buildkite-plugin")


def option_values(plugins: Any, option: str) -> list[Any]:
    """What each plugin with options gives for this one, or None."""
    with_options = (plugin for plugin in plugin_list(plugins) if isinstance(plugin, dict))
    return [dig(options, option) for plugin in with_options for options in plugin.values()]
