"""Keeps functions as text until they are looked into. A syntax tree is some thirty times the size of its source."""

import ast
from collections.abc import Iterator, Sequence
from typing import TypeVar

from bk_dynamic.injob.python_source import parse_quietly

_Node = TypeVar("_Node", bound=ast.AST)
_NO_ARGUMENTS = ast.arguments([], [], None, [], [], None, [])


class _Folded(ast.Pass):
    source = ""


def fold_functions(body: Sequence[ast.stmt], lines: Sequence[str]) -> None:
    """Each keeps its name and its decorators."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            fold_functions(node.body, lines)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            folded = _Folded()
            folded.source = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            node.body, node.args, node.returns = [folded], _NO_ARGUMENTS, None


def unfolded(node: _Node) -> _Node:
    if not (isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and isinstance(node.body[0], _Folded)):
        return node
    source = node.body[0].source
    module = parse_quietly(f"if 1:\n{source}" if node.col_offset else source)
    whole = next(each for each in ast.walk(module) if isinstance(each, type(node)))
    whole.decorator_list = node.decorator_list
    return whole


def walk_unfolded(top: ast.AST) -> Iterator[ast.AST]:
    waiting = [top]
    for node in map(unfolded, waiting):
        waiting += ast.iter_child_nodes(node)
        yield node
