"""pydantic's errors as findings with a place, a cause and a suggestion."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    ValidationError,
)

from bk_dynamic.model.documents import Map, Seq, place_of
from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.scalars import as_text

_Model = TypeVar("_Model", bound=BaseModel)
_WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "text",
    "list": "a list",
    "dict": "a mapping",
    "model": "a mapping",
}
_NO_DEFAULT_BRANCH = (
    "remove it, as a build takes the default branch from the pipeline's settings, and simulate from origin/HEAD "
    "or --env BUILDKITE_PIPELINE_DEFAULT_BRANCH=NAME"
)


def validate(model: type[_Model], raw: Map, findings: Findings) -> _Model | None:
    """The model, less any field that is wrong, so that the checks that follow can report their mistakes too."""
    for attempt in range(5):
        try:
            return model.model_validate(raw)
        except ValidationError as error:
            for problem in error.errors(include_url=False):
                if attempt == 0:
                    findings.error(place_of(raw, *problem["loc"]), *_describe(model, problem))
                raw = _without(raw, problem["loc"])
    return None


def validate_section(model: type[_Model], config: Map, path: tuple[str, ...], findings: Findings) -> _Model | None:
    """A part of the config that has a model of its own. None if it is absent or beyond use."""
    written: Any = config
    for name in path:
        written = written.get(name) if isinstance(written, Map) else None
    if written is not None and not isinstance(written, Map):
        findings.error(place_of(config, *path), "bad-value", f"`{path[-1]}` must be a mapping")
    return validate(model, written, findings) if isinstance(written, Map) else None


def _describe(model: type[BaseModel], problem: Any) -> tuple[str, str]:
    kind, value = problem["type"], problem["input"]
    names = [part for part in problem["loc"] if isinstance(part, str)]
    name = f"`{'.'.join(names)}`" if names else "this"
    if kind == "extra_forbidden" and names == ["default_branch"]:
        return "bad-field", f'unknown field "default_branch"; {_NO_DEFAULT_BRANCH}'
    if names[-1:] == ["automatic_shard"] and type(value) is int:
        fix = (
            f"for exactly {value} jobs write `parallelism: {value}`, or for at most {value}, `{{max_shards: {value}}}`"
        )
        return "bad-value", f"{name} picks the number of shards itself; {fix}"
    if kind == "extra_forbidden":
        return "bad-field", f'unknown field "{names[-1]}"{suggest(names[-1], _fields_at(model, names[:-1]))}'
    if kind == "missing":
        return "bad-field", f"{name} is missing; add it"
    if kind == "value_error":
        return "bad-value", f"{name}: {problem['ctx']['error']}"
    got = (
        "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else f'"{as_text(value)[:60]}"'
    )
    if kind == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return "bad-value", f"{name} cannot be {got}{suggest(as_text(value), choices)}"
    if wanted := _WANTED.get(kind.split("_")[0]):
        quote = '; quote text that holds ": "' if wanted == "text" and isinstance(value, dict) else ""
        return "bad-value", f"{name} must be {wanted}, not {'empty' if value is None else got}{quote}"
    return "bad-value", f"{name} {problem['msg'].split(' ', 1)[-1]}; it is {got}"


def _fields_at(model: type[BaseModel], names: list[str]) -> list[str]:
    for name in names:
        fields = {field.alias or key: field for key, field in model.model_fields.items()}
        if name in fields:
            model = next(_models_in(fields[name].annotation), model)
    return [field.alias or key for key, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _without(value: Any, path: tuple[str | int, ...]) -> Any:
    """A copy that lacks the deepest field on `path`."""
    if isinstance(value, Seq) and path and isinstance(index := path[0], int) and index < len(value):
        inner = _without(value[index], path[1:])
        return value if inner is value[index] else value.changed([*value[:index], inner, *value[index + 1 :]])
    if isinstance(value, Map) and path and isinstance(key := path[0], str) and key in value:
        inner = _without(value[key], path[1:])
        if inner is value[key]:
            return value.changed({name: item for name, item in value.items() if name != key})
        return value.changed({**value, key: inner})
    return value
