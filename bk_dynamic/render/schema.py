"""The config's JSON Schema: that of the models, with the short forms that their validators also take."""

import operator
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import pydantic
from pydantic.json_schema import models_json_schema

from bk_dynamic import __version__
from bk_dynamic.model.checked import Checked
from bk_dynamic.model.checks_config import Audit, Lint
from bk_dynamic.model.config import Config
from bk_dynamic.model.priority_config import Priority
from bk_dynamic.model.reuse_config import Reuse
from bk_dynamic.model.sections import Shown
from bk_dynamic.model.step_rule_config import StepRule
from bk_dynamic.model.sweep_config import Sweep, Switch


def config_schema() -> dict[str, Any]:
    _, found = models_json_schema(
        [(_model(each), "validation") for each in (Config, Reuse, Sweep, Switch, Priority, StepRule, Lint, Audit)]
    )
    models = found["$defs"]
    config, lane = models.pop("Config"), models["Lane"]["properties"]
    fields = config["properties"]
    fields |= {name.lower(): _reference(name) for name in ("Priority", "Lint", "Audit")}
    fields["step_rules"] |= {"type": "array", "items": _reference("StepRule")}
    fields["reuse"] = {"anyOf": [models["Reuse"]["properties"]["by"], {"type": "boolean"}, _reference("Reuse")]}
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


@cache
def _model(section: Any) -> type[pydantic.BaseModel]:
    """The same fields as a model of pydantic's, which can write its schema."""
    fields: dict[str, Any] = {}
    for name, field in section.FIELDS.items():
        default = {"default_factory": dict} if isinstance(field.default, Checked) else {"default": field.default}
        options = {**default, "alias": field.alias, "description": field.description, **field.bounds}
        fields[name] = _annotation(field.annotation), pydantic.Field(**options)
    config = pydantic.ConfigDict(extra=section.OTHER_FIELDS)
    return pydantic.create_model(section.__name__, __doc__=section.__doc__, __config__=config, **fields)


def _annotation(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        shown = next((note.schema for note in arguments if isinstance(note, Shown)), None)
        return Annotated[Any, pydantic.WithJsonSchema(shown)] if shown else _annotation(arguments[0])
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_annotation, arguments))
    if origin in (list, dict):
        return origin[tuple(map(_annotation, arguments))]
    return _model(annotation) if Checked in getattr(annotation, "__mro__", ()) else annotation
