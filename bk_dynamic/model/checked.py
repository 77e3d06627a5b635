"""Records whose fields are checked against their annotations when they are read from a file.

pydantic's core does the checking. pydantic's own models are not used, since importing and defining them would be a
third of the time that planning takes.
"""

from collections.abc import Callable, KeysView, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin

from pydantic_core import SchemaValidator, core_schema
from typing_extensions import Self

from bk_dynamic.model.frozen import Frozen

REQUIRED: Any = ...
_PLAIN: dict[Any, Callable[..., core_schema.CoreSchema]] = {
    Any: core_schema.any_schema,
    bool: core_schema.bool_schema,
    int: core_schema.int_schema,
    str: core_schema.str_schema,
}


class Before:
    """In `Annotated`: turns a short form into the full one. It raises ValueError for a value that it refuses."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function


class After:
    """In `Annotated`: checks a value that has the right type. It raises ValueError for one that it refuses."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function


class Field(NamedTuple):
    default: Any = REQUIRED
    alias: str | None = None  # Its name in the file, if that is another.
    description: str | None = None
    bounds: Mapping[str, float] = {}  # By pydantic's names: ge, gt, le and min_length.
    annotation: Any = None


def field(default: Any = REQUIRED, *, alias: str | None = None, description: str | None = None, **bounds: float) -> Any:
    return Field(default, alias, description, bounds)


class Checked(Frozen):
    FIELDS: ClassVar[Mapping[str, Field]] = {}
    OTHER_FIELDS: ClassVar[core_schema.ExtraBehavior] = "ignore"
    FINITE: ClassVar[bool] = True  # Whether NaN and infinity are refused.

    def __init_subclass__(cls) -> None:
        own = {}
        for name, annotation in cls.__annotations__.items():
            written = vars(cls).get(name, REQUIRED)
            own[name] = (written if isinstance(written, Field) else Field(written))._replace(annotation=annotation)
            setattr(cls, name, own[name].default)
        cls.FIELDS = {**cls.FIELDS, **own}

    @classmethod
    def read(cls, value: Any) -> Self:
        """Raises pydantic's ValidationError, which is a ValueError."""
        record: Self = cls._validator().validate_python(value)
        return record

    @classmethod
    def read_json(cls, data: bytes) -> Self:
        record: Self = cls._validator().validate_json(data)
        return record

    @classmethod
    @cache
    def _validator(cls) -> SchemaValidator:
        return SchemaValidator(_record_schema(cls))

    def check(self) -> None:
        """Raises ValueError if fields that are sound alone do not go together."""

    @property
    def given(self) -> KeysView[str]:
        return vars(self).keys()

    def as_data(self) -> dict[str, Any]:
        return {name: _as_data(getattr(self, name)) for name in self.FIELDS}

    def unusual(self) -> dict[str, Any]:
        """The fields that differ from their defaults, by their names in the file."""
        values = ((name, field, getattr(self, name)) for name, field in self.FIELDS.items())
        return {field.alias or name: _as_data(value) for name, field, value in values if value != field.default}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _values(self) == _values(other)


def _values(record: Checked) -> dict[str, Any]:
    return {name: field.default for name, field in record.FIELDS.items()} | vars(record)


def _as_data(value: Any) -> Any:
    if isinstance(value, Checked):
        return value.as_data()
    if isinstance(value, dict):
        return {name: _as_data(item) for name, item in value.items()}
    return list(map(_as_data, value)) if isinstance(value, list) else value


def _record_schema(kind: type[Checked]) -> core_schema.CoreSchema:
    def record(given: dict[str, Any]) -> Checked:
        made = kind(**given)
        kind.check(made)
        return made

    fields = {
        name: core_schema.typed_dict_field(
            _schema(field.annotation, kind.FINITE, field.bounds),
            required=field.default is REQUIRED,
            validation_alias=field.alias,
        )
        for name, field in kind.FIELDS.items()
    }
    mapping = core_schema.typed_dict_schema(fields, extra_behavior=kind.OTHER_FIELDS)
    return core_schema.no_info_after_validator_function(record, mapping)


def _schema(annotation: Any, finite: bool, bounds: Mapping[str, Any]) -> core_schema.CoreSchema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        schema = _schema(arguments[0], finite, bounds)
        for note in arguments[1:]:
            if isinstance(note, Before):
                schema = core_schema.no_info_before_validator_function(note.function, schema)
            elif isinstance(note, After):
                schema = core_schema.no_info_after_validator_function(note.function, schema)
        return schema
    if origin in (Union, UnionType):
        choices: list[Any] = [_schema(each, finite, bounds) for each in arguments if each is not NoneType]
        schema = core_schema.union_schema(choices) if len(choices) > 1 else choices[0]
        return core_schema.nullable_schema(schema) if NoneType in arguments else schema
    if origin is Literal:
        return core_schema.literal_schema(list(arguments))
    items = [_schema(each, finite, {}) for each in arguments]
    if origin is list:
        return core_schema.list_schema(*items, **bounds)
    if origin is dict:
        return core_schema.dict_schema(*items, **bounds)
    if origin is tuple:
        return core_schema.tuple_schema(items)
    if annotation is float:
        return core_schema.float_schema(allow_inf_nan=not finite, **bounds)
    return _PLAIN[annotation](**bounds) if annotation in _PLAIN else _record_schema(annotation)
