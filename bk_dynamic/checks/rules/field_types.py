"""A value of the wrong type in one of Buildkite's own fields. The fields that planning reads are checked there."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bk_dynamic.checks.outline import Outline
from bk_dynamic.checks.rules.field_shapes import ANYTHING, STEP, ListOf, OneOf, Record, Scalar, Shape
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import Map, dig, place_of
from bk_dynamic.model.findings import nearest
from bk_dynamic.model.scalars import as_text

_VARIABLE = re.compile(r"\$(\w+|\{[^}]*\})")
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")
_Route = tuple[str | int, ...]


class _Misfit(NamedTuple):
    route: _Route
    problem: str
    rule: str = "refused"


def check(survey: Survey, outline: Outline) -> None:
    """Check steps with all that they inherit; groups, waits, sweeps and the tops of files as written."""
    bodies: list[tuple[Map, dict[str, Any]]] = [(step.written.raw, step.body) for step in survey.steps]
    bodies += [(item.raw, item.raw) for item in outline.items if item.raw.keys() & {"steps", "wait"}]
    templates = (dig(survey.project.written["lanes"][lane], "sweep.step") for lane in survey.project.sweeps)
    bodies += [(template, template) for template in templates if isinstance(template, Map)]
    for raw, body in bodies:
        for field in body.keys() & STEP.keys():
            if isinstance(body[field], str) and _PLACEHOLDER.fullmatch(body[field]):
                continue  # A sweep may fill in a list or a mapping.
            for misfit in _misfits(body[field], STEP[field], (field,)):
                name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in misfit.route)[1:]
                place, message = place_of(raw, *misfit.route), f"`{name}` {misfit.problem}"
                if misfit.rule == "unknown-field":
                    survey.findings.warn(place, misfit.rule, message, name)
                else:
                    survey.findings.error(place, misfit.rule, message)


def _misfits(value: Any, shape: Shape, route: _Route) -> Iterator[_Misfit]:
    if value is None or shape is ANYTHING:
        return
    choices = shape.choices if isinstance(shape, OneOf) else (shape,)
    fitting = next((choice for choice in choices if _is_of_kind(value, choice)), None)
    if fitting is None:
        given = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else as_text(value)[:40]
        yield _Misfit(route, f"is {given or 'empty'}; give {shape.wanted}")
    elif isinstance(fitting, ListOf):
        for index, item in enumerate(value):
            yield from _misfits(item, fitting.item, (*route, index))
    elif isinstance(fitting, Record):
        yield from _of_record(value, fitting, route)
    elif isinstance(fitting, Scalar) and fitting.longest and len(_VARIABLE.sub("", as_text(value))) > fitting.longest:
        yield _Misfit(route, f"is longer than Buildkite's {fitting.longest} characters; shorten it", "limit")


def _of_record(value: dict[str, Any], record: Record, route: _Route) -> Iterator[_Misfit]:
    for name in record.required:
        if value.get(name) is None:
            yield _Misfit(route, f"has no `{name}`; add it")
    for name, item in value.items():
        if shape := record.fields.get(name, record.others):
            yield from _misfits(item, shape, (*route, name))
        else:
            close = nearest(name, record.fields)
            fix = f'did you mean "{close}"?' if close else f"use {', '.join(record.fields)}"
            yield _Misfit((*route, name), f"is no field that Buildkite documents; {fix}", "unknown-field")


def _is_of_kind(value: Any, shape: Shape) -> bool:
    if not isinstance(shape, Scalar):
        return isinstance(value, list if isinstance(shape, ListOf) else dict)
    if isinstance(value, list | dict):
        return False
    text = as_text(value)
    return "$" in text or "{{" in text or shape.takes(text)  # The agent or the matrix fills those in.
