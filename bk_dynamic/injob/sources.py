"""Whether a test file's source shows that its tests need each other. The planner asks the same question."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator

# Of pytest-dependency, pytest-depends, pytest-order, pytest-ordering and the incremental recipe in pytest's manual.
ORDERING_MARKS = frozenset(["order", "run", "first", "second", "second_to_last", "last"])
TYING_MARKS = ORDERING_MARKS | {"dependency", "depends", "incremental"}
_CHANGING_METHODS = frozenset(["append", "add", "extend", "insert", "update", "setdefault"])
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def ties_its_tests(source: bytes) -> bool:
    """By a mark, as steps of pytest-steps, or because a test leaves something behind where another can read it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return True
    shared = {"pytest", "__class__", *_shared_names(module)}
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and node.attr in TYING_MARKS and _last_name(node.value) == "mark":
            return True
        if isinstance(node, ast.Call) and _last_name(node.func) == "test_steps":
            return True
        if isinstance(node, _FUNCTIONS) and node.name.startswith("test") and _leaves_state(node, shared):
            return True
    return False


def _shared_names(module: ast.Module) -> Iterator[str]:
    """The module's variables and classes, its classes' variables, and its fixtures that outlive a test."""
    classes = [("self.", node.body) for node in module.body if isinstance(node, ast.ClassDef)]
    for prefix, body in [("", module.body), *classes]:
        for node in body:
            if isinstance(node, (ast.Assign, ast.AnnAssign)):
                yield from (prefix + name for name in _bound_names(node))
            elif isinstance(node, ast.ClassDef) or (isinstance(node, _FUNCTIONS) and _has_wide_scope(node)):
                yield node.name


def _has_wide_scope(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    keywords = [keyword for call in function.decorator_list for keyword in getattr(call, "keywords", ())]
    return any(each.arg == "scope" and getattr(each.value, "value", None) != "function" for each in keywords)


def _leaves_state(test: ast.AST, shared: set[str]) -> bool:
    shared = shared - set(_bound_names(test))
    for node in ast.walk(test):
        if isinstance(node, ast.Global):
            return True
        changed = None
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            changed = node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            changed = node.func.value if node.func.attr in _CHANGING_METHODS else None
        if changed is not None and _holder(changed) in shared:
            return True
    return False


def _holder(node: ast.expr) -> str:
    """`STATE` for `STATE.a[1]`, `self.seen` for `self.seen[1]`, and `__class__` for the test's own class."""
    if isinstance(node, ast.Call):
        return "__class__" if _last_name(node.func) == "type" else ""
    if isinstance(node, ast.Attribute) and node.attr in ("__class__", "cls"):
        return "__class__"
    if isinstance(node, ast.Attribute) and _last_name(node.value) == "self":
        return f"self.{node.attr}"
    return _holder(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else _last_name(node)


def _bound_names(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
