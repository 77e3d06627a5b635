"""Keeps the bodies of functions as text until they are needed. A syntax tree is some thirty times its source."""

import ast
import warnings
from collections.abc import Iterator, Sequence


class _Folded(ast.Pass):
    source = b""


def fold_bodies(body: Sequence[ast.stmt], lines: Sequence[bytes]) -> None:
    for node in body:
        if isinstance(node, ast.ClassDef):
            fold_bodies(node.body, lines)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            folded = _Folded()
            folded.source = b"if 1:\n" * bool(node.col_offset) + b"\n".join(lines[node.lineno - 1 : node.end_lineno])
            node.body = [folded]


def walk_unfolded(top: ast.AST) -> Iterator[ast.AST]:
    for node in ast.walk(top):
        if isinstance(node, _Folded):
            yield from ast.walk(parse_quietly(node.source.decode(errors="replace")))
        else:
            yield node


def parse_quietly(source: str | bytes, path: str = "") -> ast.Module:
    """Raises SyntaxError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source, path)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None
