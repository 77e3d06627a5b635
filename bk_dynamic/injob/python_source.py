"""What every reader of Python source needs. It lies here because a job reads source too."""

from __future__ import annotations

import ast
import warnings

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
CHANGING_METHODS = frozenset(
    "append appendleft add extend extendleft insert update setdefault set put put_nowait push store register".split()
)
REMOVING_METHODS = frozenset("pop popitem popleft get_nowait remove discard clear".split())


def parse(source: str | bytes, path: str = "") -> tuple[ast.Module, list[str]]:
    """Return a module's tree and Python's warnings about it. Raises SyntaxError for whatever cannot be parsed."""
    try:
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            return ast.parse(source, path), [str(each.message) for each in heard]
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def parse_quietly(source: str | bytes, path: str = "") -> ast.Module:
    return parse(source, path)[0]


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c` or `c`, and empty text for any other expression."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def called_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c(d)` too, since a decorator may be written either way."""
    return last_name(node.func if isinstance(node, ast.Call) else node)


def chain_of(node: ast.expr) -> list[str]:
    """Return ["a", "b", "c"] for `a.b[0].c()`. The first is empty if the expression starts with no name."""
    names = []
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        names += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return [getattr(node, "id", ""), *reversed(names)]
