"""Where a step of our own runs: where the planning step does, unless the config's `closing` says otherwise."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from bk_dynamic.model.config import Closing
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
    top = inputs.project.pipeline if written and isinstance(inputs.project.pipeline, dict) else {}
    body = {name: top[name] for name in _FROM_THE_TOP if name in top}
    body |= {name: written[name] for name in _FROM_THE_STEP if name in written}
    queue = {"queue": escape(planner.queue)} if planner.queue else {}
    body |= {"agents": queue | _tags(top.get("agents")) | _tags(written.get("agents"))}
    closing = inputs.project.config.closing or Closing()
    given = closing.model_dump(exclude_unset=True)
    body |= given | {"env": {**(body.get("env") or {}), **given.get("env", {})}}
    plugins = _plugins(planner, written, given, options or {})
    if options is None:
        plugins = list(filter(_is_kubernetes, plugins))
        body = {name: body[name] for name in ("agents", "image", "priority") if name in body}
    body |= {"plugins": plugins, "command": "true" if planner.plugins else body.get("command") or command}
    return {name: map_text(value, str) for name, value in body.items() if value not in (None, [], {})}


def own_plugin(planner: Planner, options: Mapping[str, Any]) -> list[Any]:
    """The plugin that plans this build, at the same version; or nothing if the command does."""
    return [{escape(source): dict(options)} for source in _sources(planner)]


def _sources(planner: Planner) -> list[str]:
    return [next(iter(plugin)) for plugin in planner.plugins if _is_ours(plugin)]


def _is_ours(plugin: Any) -> bool:
    """Whether a plugin is bk-dynamic. It may have any name, but `planning_job` has set it to close."""
    return isinstance(plugin, dict) and dig(next(iter(plugin.values()), None), "closing") is True


def _plugins(
    planner: Planner, written: Mapping[str, Any], given: Mapping[str, Any], options: Mapping[str, Any]
) -> list[Any]:
    running = map_text(list(planner.plugins), escape)
    if "plugins" in given:
        return [*plugin_list(given["plugins"]), *(_with_options(ours, options) for ours in filter(_is_ours, running))]
    running = [_with_options(plugin, options) if _is_ours(plugin) else plugin for plugin in running]
    in_file = plugin_list(written.get("plugins"))
    if not running:
        return list(map(_without_commands, in_file))
    # The Kubernetes stack takes its own plugin out of the job's list, so that comes from the step as it is written.
    pods = list(filter(_is_kubernetes, in_file)) or list(filter(_is_kubernetes, running))
    return [*map(_without_commands, pods), *(plugin for plugin in running if not _is_kubernetes(plugin))]


def _with_options(ours: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    ((source, kept),) = ours.items()
    return {source: {name: value for name, value in kept.items() if name != "closing"} | dict(options)}


def _is_kubernetes(plugin: Any) -> bool:
    return plugin_name(plugin) == "kubernetes"


def _without_commands(value: Any, key: str = "") -> Any:
    """Takes the commands out of a plugin's options. A container's own command would plan the build again."""
    if isinstance(value, list):
        return [_without_commands(item, key) for item in value]
    if isinstance(value, dict):
        dropped = ("command", "args") if key == "containers" else ()
        return {name: _without_commands(item, name) for name, item in value.items() if name not in dropped}
    return value


def _tags(agents: Any) -> dict[str, Any]:
    return dict(agents) if isinstance(agents, dict) else dict(str(tag).partition("=")[::2] for tag in as_list(agents))


def plans_the_build(step: Mapping[str, Any], other_names: Collection[str] = ()) -> bool:
    """Whether a step of the pipeline file runs our plugin, also under one of these names, or our command."""
    by_plugin = not {"bk-dynamic", *other_names}.isdisjoint(map(plugin_name, plugin_list(step.get("plugins"))))
    return by_plugin or any("bk-dynamic" in text and " upload" in text for text in texts(step))


def _planning_step(inputs: Inputs) -> Mapping[str, Any]:
    """The planning step as the pipeline file has it. It is empty if the pipeline is written in Buildkite's editor."""
    names = list(map(plugin_name, _sources(inputs.planner)))

    def likeness(step: Mapping[str, Any]) -> tuple[bool, bool, bool]:
        build = inputs.build
        key, label = step.get("key") or step.get("id"), step.get("label") or step.get("name")
        queue = _tags(step.get("agents")).get("queue")
        return key == build.get("STEP_KEY"), label == build.get("LABEL"), queue == inputs.planner.queue

    steps = [step for step in _steps(inputs.project.pipeline) if plans_the_build(step, names) or likeness(step)[0]]
    return max(steps, key=likeness, default={})


def _steps(holder: Any) -> Iterator[Mapping[str, Any]]:
    for step in as_list(holder.get("steps") if isinstance(holder, dict) else holder):
        if isinstance(step, dict):
            yield from _steps(step) if "steps" in step else [step]
