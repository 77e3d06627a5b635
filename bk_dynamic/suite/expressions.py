"""pytest's `-m` and `-k` expressions, judged with three values: true, false, and None for not known."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from bk_dynamic.model import limits

_TOKEN = re.compile(r"(?:and|or|not)(?=[\s(])|[\w:+\-.\[\]\\/]+(?:\(\w+=[^()]*\))?|\S")


class ExpressionError(ValueError):
    pass


class Expression(NamedTuple):
    operator: str  # and, or, not, or name.
    operands: "tuple[Expression, ...]" = ()
    name: str = ""


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise ExpressionError(f"it is longer than {limits.EXPRESSION_CHARACTERS:,} characters")
    tokens = _TOKEN.findall(text)[::-1]
    if not tokens:
        return Expression("and")
    expression = _chain("or", tokens, 0)
    if tokens:
        raise ExpressionError(f"`{tokens[-1]}` is out of place")
    return expression


def _chain(operator: str, tokens: list[str], depth: int) -> Expression:
    operands: list[Expression] = []
    while not operands or (tokens[-1:] == [operator] and tokens.pop()):
        operands.append(_chain("and", tokens, depth) if operator == "or" else _operand(tokens, depth))
    return operands[0] if len(operands) == 1 else Expression(operator, tuple(operands))


def _operand(tokens: list[str], depth: int) -> Expression:
    if not tokens or depth > limits.NESTING:
        raise ExpressionError("it nests too deeply" if tokens else "it ends too early")
    token = tokens.pop()
    if token == "not":
        return Expression("not", (_operand(tokens, depth + 1),))
    if token == "(":
        inner = _chain("or", tokens, depth + 1)
        if not tokens or tokens.pop() != ")":
            raise ExpressionError("a `(` is never closed")
        return inner
    if token in ("and", "or") or not re.match(r"[\w:+\-.\[\]\\/]", token):
        raise ExpressionError(f"`{token}` is out of place")
    return Expression("name", name=token)


def evaluate(expression: Expression, holds: Callable[[str], bool | None]) -> bool | None:
    if expression.operator == "name":
        return holds(expression.name)
    values = [evaluate(operand, holds) for operand in expression.operands]
    if expression.operator == "not":
        return None if values[0] is None else not values[0]
    return any_of(*values) if expression.operator == "or" else all_of(*values)


def all_of(*values: bool | None) -> bool | None:
    return False if False in values else None if None in values else True


def any_of(*values: bool | None) -> bool | None:
    return True if True in values else None if None in values else False


def polarity(text: str) -> tuple[set[str], set[str]]:
    """The names that an expression asks for, and those that it rules out."""
    names: tuple[set[str], set[str]] = set(), set()

    def visit(expression: Expression, negated: bool) -> None:
        if expression.operator == "name":
            names[negated].add(expression.name)
        for operand in expression.operands:
            visit(operand, negated != (expression.operator == "not"))

    try:
        visit(parse_expression(text), False)
    except ExpressionError:
        for negation, name in re.findall(r"(\bnot\s+)?(\w+)", text):
            names[bool(negation)].add(name)
    return names
