"""Where a step of our own runs: where the planning step does, unless the config's `closing` says otherwise."""

from collections.abc import Iterator, Mapping
from typing import Any

from bk_dynamic.model.documents import as_list, dig, map_text, texts
from bk_dynamic.model.inputs import Inputs, Planner
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.syntax.interpolation import escape

_FROM_THE_TOP = ("agents", "image", "secrets", "checkout")  # A top-level `env` reaches every step by itself.
_FROM_THE_STEP = (*_FROM_THE_TOP, "env", "cache")


def own_step(inputs: Inputs, options: Mapping[str, Any] | None = None, command: str = "true") -> dict[str, Any]:
    """The fields of a step that runs our plugin with `options`, or `command` if the plugin does not plan this build.

    Without `options` the step runs no code of ours, and gets only what decides where it runs.
    """
    planner, written = inputs.planner, _planning_step(inputs)
    top = inputs.project.pipeline if isinstance(inputs.project.pipeline, dict) else {}
    body = {name: top[name] for name in _FROM_THE_TOP if name in top}
    body |= {name: written[name] for name in _FROM_THE_STEP if name in written}
    queue = {"queue": escape(planner.queue)} if planner.queue else {}
    body |= {"agents": queue | _tags(top.get("agents")) | _tags(written.get("agents"))}
    given = inputs.project.config.closing.model_dump(exclude_unset=True) if inputs.project.config.closing else {}
    body |= given | {"env": {**(body.get("env") or {}), **given.get("env", {})}}
    plugins = _plugins(planner, written, given, options or {})
    if options is None:
        plugins = [plugin for plugin in plugins if plugin_name(plugin) == "kubernetes"]
        body = {name: body[name] for name in ("agents", "image", "priority") if name in body}
    body |= {"plugins": plugins, "command": "true" if planner.plugins else body.get("command") or command}
    return {name: map_text(value, str) for name, value in body.items() if value not in (None, [], {})}


def own_plugin(planner: Planner, options: Mapping[str, Any]) -> list[Any]:
    """The plugin that plans this build, at the same version; or nothing if the command does."""
    return [{escape(source): dict(options)} for source in _sources(planner)]


def _sources(planner: Planner) -> list[str]:
    return [next(iter(plugin)) for plugin in planner.plugins if _is_ours(plugin)]


def _is_ours(plugin: Any) -> bool:
    return isinstance(plugin, dict) and dig(next(iter(plugin.values()), None), "closing") is True


def _plugins(
    planner: Planner, written: Mapping[str, Any], given: Mapping[str, Any], options: Mapping[str, Any]
) -> list[Any]:
    running = []
    for plugin in map_text(list(planner.plugins), escape):
        if _is_ours(plugin):
            ((source, own),) = plugin.items()
            running.append({source: {name: own[name] for name in own if name != "closing"} | dict(options)})
        elif "plugins" not in given and plugin_name(plugin) != "kubernetes":
            running.append(plugin)
    if "plugins" in given:
        return [*plugin_list(given["plugins"]), *running]
    # The Kubernetes stack takes its own plugin out of the job's list, so that comes from the step as it is written.
    in_file = [p for p in plugin_list(written.get("plugins")) if not planner.plugins or plugin_name(p) == "kubernetes"]
    in_job = [plugin for plugin in map_text(list(planner.plugins), escape) if plugin_name(plugin) == "kubernetes"]
    return [*map(_without_commands, in_file or in_job), *running]


def _without_commands(value: Any, key: str = "") -> Any:
    """A container's own command would plan the build again."""
    if isinstance(value, list):
        return [_without_commands(item, key) for item in value]
    if isinstance(value, dict):
        dropped = ("command", "args") if key == "containers" else ()
        return {name: _without_commands(item, name) for name, item in value.items() if name not in dropped}
    return value


def _tags(agents: Any) -> dict[str, Any]:
    return dict(agents) if isinstance(agents, dict) else dict(str(tag).partition("=")[::2] for tag in as_list(agents))


def _planning_step(inputs: Inputs) -> Mapping[str, Any]:
    """As the pipeline file has it. It is empty for a pipeline that is written in Buildkite's own editor."""
    names = {"bk-dynamic", *map(plugin_name, _sources(inputs.planner))}

    def plans(step: Mapping[str, Any]) -> bool:
        by_plugin = not names.isdisjoint(map(plugin_name, plugin_list(step.get("plugins"))))
        return by_plugin or any("bk-dynamic" in text and " upload" in text for text in texts(step))

    def likeness(step: Mapping[str, Any]) -> tuple[bool, bool, bool]:
        build = inputs.build
        key, label = step.get("key") or step.get("id"), step.get("label") or step.get("name")
        queue = _tags(step.get("agents")).get("queue")
        return key == build.get("STEP_KEY"), label == build.get("LABEL"), queue == inputs.planner.queue

    steps = [step for step in _steps(inputs.project.pipeline) if plans(step) or likeness(step)[0]]
    return max(steps, key=likeness, default={})


def _steps(holder: Any) -> Iterator[Mapping[str, Any]]:
    for step in as_list(holder.get("steps") if isinstance(holder, dict) else holder):
        if isinstance(step, dict):
            yield from _steps(step) if "steps" in step else [step]
