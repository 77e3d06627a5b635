"""The things, other than literals, that an expression in a test file can stand for."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.suite.cases import Case, Marks
from bk_dynamic.suite.modules import Scope


class Opaque(NamedTuple):
    why: str  # Why it could hold marks; empty if it cannot.


class External(NamedTuple):
    name: str  # Dotted.


class Defined(NamedTuple):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    scope: Scope


class Mark(NamedTuple):
    marks: Marks
    parameters: dict[str, Any] | None = None  # The arguments of `parametrize`.
    cases: Sequence[Case] = ()  # From a helper that makes several.


class Param(NamedTuple):
    values: list[Any]
    marks: list[Mark]
    id: Any
