"""Gets a shard's variables into, and its records out of, the containers that plugins start."""

from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.documents import as_list, dig, texts
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.journal import RECORDS
from bk_dynamic.shards.pytest.prelude import RECORDS_MOUNT
from bk_dynamic.stages.resolve.script import SLOT

_KNOWN = ("docker", "docker-compose", "kubernetes")


def through_containers(plugins: Any, variables: Sequence[str], records: bool = True) -> list[Any]:
    """Tell Docker's plugins to forward the variables. Kubernetes gives its containers the job's by itself."""
    return [_opened(each, variables, records) if _runs_in_docker(each) else each for each in plugin_list(plugins)]


def starts_container(step: Step) -> bool:
    """Whether the agent's host hands the commands to a container or a wrapper, whose user may be anyone."""
    in_docker = any(map(_runs_in_docker, plugin_list(step.body.get("plugins"))))
    return not runs_in_pod(step) and (in_docker or step.wrapped or not passes_variables(step))


def runs_in_pod(step: Step) -> bool:
    """Whether the agent itself runs in the step's image, which may lack the bash that a plugin's hooks need."""
    return "image" in step.body or "kubernetes" in map(plugin_name, plugin_list(step.body.get("plugins")))


def passes_variables(step: Step) -> bool:
    """Whether a variable of the step is sure to reach its commands, as far as its definition shows."""
    if any(
        SLOT in (text := as_text(value)) and not text.startswith(SLOT) for value in step.body.get("env", {}).values()
    ):
        return False
    others = (_options(plugin) for plugin in plugin_list(step.body.get("plugins")) if plugin_name(plugin) not in _KNOWN)
    return not any(
        "image" in text or "BUILDKITE_PARALLEL_JOB" in text or SLOT in text for o in others for text in texts(o)
    )


def why_one_job(step: Step) -> str | None:
    """Return why a step cannot be split, whatever its runner, if it cannot."""
    if step.body.get("matrix"):
        return "it has a matrix, which Buildkite does not combine with parallelism"
    if _has_own_command(step):
        return "a container has a `command` of its own, so the step's commands are not all that the job runs"
    return None


def _has_own_command(step: Step) -> bool:
    """Whether a container runs a command of its own, in place of the step's and so of our prelude."""
    if any(SLOT in text for text in texts(step.body.get("env"))):
        return False  # The container's command is a wrapper, which is handed the step's commands in a variable.
    containers = []
    for plugin in plugin_list(step.body.get("plugins")):
        if plugin_name(plugin) == "kubernetes":
            specs = (dig(_options(plugin), f"{name}.containers") for name in ("podSpec", "podSpecPatch"))
            containers += [container for spec in specs for container in as_list(spec)]
        elif _runs_in_docker(plugin):
            containers.append(_options(plugin))
    own = (each for each in containers if isinstance(each, dict) and each.get("command"))
    return any(not any(SLOT in text or "BUILDKITE_COMMAND" in text for text in texts(each)) for each in own)


def _options(plugin: Any) -> dict[str, Any]:
    options = next(iter(plugin.values()), None) if isinstance(plugin, dict) else None
    return options if isinstance(options, dict) else {}


def _runs_in_docker(plugin: Any) -> bool:
    name, options = plugin_name(plugin), _options(plugin)
    return bool(options) and (name == "docker" or (name == "docker-compose" and "run" in options))


def _mounts_checkout(plugin: Any) -> bool:
    return _options(plugin).get("mount-checkout", plugin_name(plugin) == "docker") in (True, "true")


def _opened(plugin: dict[str, Any], variables: Sequence[str], records: bool) -> dict[str, Any]:
    options, name = _options(plugin), plugin_name(plugin)
    # docker-compose reads both names, and either may be a mapping, which cannot pass a variable on by its name.
    fields = (
        ("env", "environment") if name == "docker-compose" and "environment" not in options else ("environment", "env")
    )
    field = next((each for each in fields if not isinstance(options.get(each), dict)), fields[0])
    given = options.get(field)
    listed = [f"{key}={as_text(value)}" for key, value in given.items()] if isinstance(given, dict) else as_list(given)
    options = {**options, field: [*listed, *(variable for variable in variables if variable not in listed)]}
    if records and not _mounts_checkout(plugin):
        options["volumes"] = [*as_list(options.get("volumes")), f"./{RECORDS}:{RECORDS_MOUNT}"]
    return {next(iter(plugin)): options}
