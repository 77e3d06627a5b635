"""Gets a shard's variables into, and its records out of, the containers that plugins start."""

from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.scalars import as_text
from bk_dynamic.shards.prelude import FORWARDED, RECORDS, RECORDS_MOUNT


def through_containers(plugins: Any) -> list[Any]:
    """The Kubernetes stack needs nothing: its command containers get the job's variables and the checkout."""
    return [_opened(plugin) if isinstance(plugin, dict) and plugin else plugin for plugin in plugin_list(plugins)]


def _opened(plugin: dict[str, Any]) -> dict[str, Any]:
    (source, options), name = next(iter(plugin.items())), plugin_name(plugin)
    if not isinstance(options, dict) or not (name == "docker" or (name == "docker-compose" and "run" in options)):
        return plugin
    # docker-compose reads both names, and either may be a mapping, which cannot pass a variable on by its name.
    fields = (
        ("env", "environment") if name == "docker-compose" and "environment" not in options else ("environment", "env")
    )
    field = next((each for each in fields if not isinstance(options.get(each), dict)), fields[0])
    given = options.get(field)
    listed = [f"{key}={as_text(value)}" for key, value in given.items()] if isinstance(given, dict) else as_list(given)
    options = {**options, field: [*listed, *(variable for variable in FORWARDED if variable not in listed)]}
    if options.get("mount-checkout", name == "docker") not in (True, "true"):
        options["volumes"] = [*as_list(options.get("volumes")), f"./{RECORDS}:{RECORDS_MOUNT}"]
    return {source: options}
