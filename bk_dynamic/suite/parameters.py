"""The cases that `parametrize` makes of a test."""

from collections.abc import Sequence
from typing import Any

from bk_dynamic.suite.cases import NO_MARKS, Case, Marks
from bk_dynamic.suite.value_kinds import Mark, Param
from bk_dynamic.suite.values import Evaluator

_MOST_CASES = 512  # Past this, cases with the same marks are no longer told apart.


def cases_of(marks: Sequence[Mark], evaluator: Evaluator) -> list[Case]:
    """The cases that a test's marks give it.

    `marks` are in pytest's order: the decorator nearest to the function first, the module's last.
    """
    cases = [Case("", total(marks))]
    for mark in marks:
        options = mark.cases if mark.parameters is None else _options(mark.parameters, evaluator)
        if options and len(cases) * len(options) > _MOST_CASES:
            cases, options = without_ids(cases), without_ids(options)
        if options:
            cases = [
                Case(_joined(case.id, option.id), case.marks.plus(option.marks)) for case in cases for option in options
            ]
    return cases if None not in {case.id for case in cases} else [case._replace(id=None) for case in cases]


def total(marks: Sequence[Mark]) -> Marks:
    result = NO_MARKS
    for mark in marks:
        result = result.plus(mark.marks)
    return result


def without_ids(cases: Sequence[Case]) -> list[Case]:
    return list(dict.fromkeys(Case(None, case.marks) for case in cases))


def parameter_names(parameters: dict[str, Any]) -> list[Any]:
    names = parameters.get("argnames")
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return names if isinstance(names, list) else []


def _joined(first: str | None, second: str | None) -> str | None:
    return None if first is None or second is None else f"{first}-{second}" if first else second


def _options(parameters: dict[str, Any], evaluator: Evaluator) -> list[Case]:
    values, names = parameters.get("argvalues"), parameter_names(parameters)
    if not isinstance(values, list):
        return [Case(None, total(evaluator.marks(values)))]
    if not values:
        return [Case(None, Marks(frozenset(["skip"]), skipped=True))]
    bare = isinstance(parameters.get("argnames"), str) and len(names) == 1 and "," not in parameters["argnames"]
    given = parameters.get("ids")
    cases = []
    for index, value in enumerate(values):
        if bare and given is None and isinstance(value, str | int | float):  # By far the commonest form.
            cases.append(Case(_plain_id(value), NO_MARKS))
            continue
        row = value.values if isinstance(value, Param) else [value] if bare else value
        own = value.id if isinstance(value, Param) else None
        if own is None and given is not None:
            own = given[index] if isinstance(given, list) and index < len(given) else given
        text = _plain_id(own) if own is not None else _row_id(row, names, index)
        hidden = [] if isinstance(value, list | dict) else value  # An unknown value may be a pytest.param.
        cases.append(Case(text, total(value.marks if isinstance(value, Param) else evaluator.marks(hidden))))
    distinct = len({case.id for case in cases}) == len(cases)
    return cases if distinct else [case._replace(id=None) for case in cases]


def _row_id(row: Any, names: list[Any], index: int) -> str | None:
    if not isinstance(row, list) or len(row) != len(names):
        return None
    pairs = zip(names, row, strict=True)
    parts = [f"{name}{index}" if isinstance(value, list | dict) else _plain_id(value) for name, value in pairs]
    return None if None in parts else "-".join(filter(None, parts))


def _plain_id(value: Any) -> str | None:
    if isinstance(value, str):
        return value if value and value.isascii() and value.isprintable() and "\\" not in value else None
    return str(value) if value is None or isinstance(value, int | float) else None
