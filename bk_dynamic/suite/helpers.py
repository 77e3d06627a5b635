"""Marks from a project's own helper, as the config describes it."""

from typing import Any

from bk_dynamic.model.checks_config import Helper, HelperArgument
from bk_dynamic.suite.cases import Case, Marks, unsure
from bk_dynamic.suite.value_kinds import Mark


def helper_marks(name: str, helper: Helper, positional: list[Any], named: dict[str, Any]) -> Mark:
    given = {}
    for argument, form in helper.arguments.items():
        by_position = form.position is not None and form.position < len(positional)
        given[argument] = named.get(argument, positional[form.position or 0] if by_position else form.default)
    always = Marks(frozenset(helper.marks), frozenset(helper.may_add), f"{name} may add it" if helper.may_add else "")
    if not _is_literal(given):
        return Mark(always.plus(unsure(f"an argument of {name} is not a literal")))
    for argument, form in helper.arguments.items():
        owner = given.get(form.per_key_of or "")
        if isinstance(owner, dict) and isinstance(given[argument], dict):
            per_key = {key: given[argument].get(key, form.default) for key in owner}
            if len(set(map(repr, per_key.values()))) > 1:
                each = [given | {form.per_key_of or "": {key: owner[key]}, argument: per_key[key]} for key in owner]
                return Mark(always, cases=[Case(None, _marks(helper, values)) for values in each])
            given[argument] = list(per_key.values())
    return Mark(always.plus(_marks(helper, given)))


def _marks(helper: Helper, given: dict[str, Any]) -> Marks:
    marks = {mark for name, form in helper.arguments.items() for mark in _of_argument(form, given[name])}
    counts = [leaf for name, form in helper.arguments.items() if form.devices for leaf in _leaves(given[name])]
    bare = {mark.partition("(")[0] for mark in marks}
    return Marks(frozenset(marks | bare), devices=min((int(each) for each in counts if each.isdecimal()), default=0))


def _of_argument(form: HelperArgument, value: Any) -> list[str]:
    keys = [str(key) for key in value] if isinstance(value, dict) else []
    values = _leaves(value)
    marks = [pattern.replace("{}", key) for pattern in form.keys for key in keys]
    marks += [pattern.replace("{}", item) for pattern in form.values for item in values]
    return marks + [mark for item in (*keys, *values) for mark in form.implies.get(item, ())]


def _leaves(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [] if value is None else [str(value)]


def _is_literal(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_literal, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
