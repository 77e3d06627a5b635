"""The config's JSON Schema: that of the models, with the short forms that their validators also take."""

from typing import Any

from pydantic.json_schema import models_json_schema

from bk_dynamic import __version__
from bk_dynamic.model.checks_config import Audit, Lint
from bk_dynamic.model.config import Config
from bk_dynamic.model.defer_config import Defer
from bk_dynamic.model.priority_config import Priority
from bk_dynamic.model.reuse_config import Reuse
from bk_dynamic.model.step_rule_config import StepRule
from bk_dynamic.model.sweep_config import Sweep, Switch


def config_schema() -> dict[str, Any]:
    _, found = models_json_schema(
        [(each, "validation") for each in (Config, Reuse, Defer, Sweep, Switch, Priority, StepRule, Lint, Audit)]
    )
    models = found["$defs"]
    config, lane = models.pop("Config"), models["Lane"]["properties"]
    fields = config["properties"]
    fields |= {name.lower(): _reference(name) for name in ("Priority", "Lint", "Audit")}
    fields["step_rules"] |= {"type": "array", "items": _reference("StepRule")}
    fields["reuse"] = {"anyOf": [models["Reuse"]["properties"]["by"], {"type": "boolean"}, _reference("Reuse")]}
    fields["defer"] = {"anyOf": [{"const": False}, _reference("Defer")]}
    fields["lanes"]["additionalProperties"] = {"anyOf": [{"type": ["string", "array"]}, _reference("Lane")]}
    fields["mirrors"]["additionalProperties"] = {"anyOf": [{"type": "null"}, _reference("MirrorDefaults")]}
    rule = {"anyOf": [{"type": ["string", "boolean"]}, _reference("Rule")]}
    lane["when"] = {"description": lane["when"]["description"], "anyOf": [rule, {"type": "array", "items": rule}]}
    lane["sweep"] = _reference("Sweep")
    for name in ("Rule", "HardwareRule", "StepRule", "PriorityRule"):
        models[name]["properties"]["if"].pop("anyOf", None)
        models[name]["properties"]["if"]["type"] = ["string", "boolean"]
    from_policy = {"type": "object", "properties": {"from": {"type": "string"}}, "required": ["from"]}
    for name in ("Priority", "PriorityRule"):
        models[name]["properties"] = {
            key: {"anyOf": [each, from_policy]} for key, each in models[name]["properties"].items()
        }
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "bk-dynamic config"}
    header["description"] = f"The config as bk-dynamic {__version__} reads it."
    return {**header, **config, **header, "patternProperties": {"^x-": {}}, "$defs": models}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}
