"""The names by which a piece of code may reach other code.

`name` is a variable of its own module. `.name` may be anything's: it follows a dot, or is written in a string.
`self.name` is a member of an object or a class, and so no module's.
With `?` after it, a name is passed to a call. With `!`, it is used for more than one of its attributes.

A name that is worked out, as in `getattr(owner, name)`, needs no rule: whoever supplied the owner has mentioned its
class or its module.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from bk_dynamic.injob.python_source import last_name
from bk_dynamic.injob.recording.log import AS_A_VALUE

PASSED = "?"
# Each is mentioned by code that would notice such a change without naming what changed.
NEW_SUBCLASS, NEW_MODULE = ".__subclasses__", ".import_module"
READS_TYPES, READS_DOCSTRINGS = ".__annotations__", ".__doc__"
OWN_NAMES, ANY_MODULE = "globals()", "sys.modules"
_SYNONYMS = {
    **dict.fromkeys(["__import__", "importorskip", "import_module"], NEW_MODULE),
    **dict.fromkeys(["get_type_hints", "get_annotations"], READS_TYPES),
    **dict.fromkeys(["getdoc", "pydoc", "doctest", "testmod", "DocTestSuite", "render_doc"], READS_DOCSTRINGS),
    **dict.fromkeys(["getmodule", "__globals__", "f_globals"], ANY_MODULE),
    "getenv": ".environ",
}
_OTHER_SPELLINGS = {
    OWN_NAMES: ["globals", "locals", "vars", "dir", "modules"],
    READS_DOCSTRINGS: ["help"],
}
_LIKE_CODE = re.compile(r"^\S*$|import |[{(=]")
_DOTTED = re.compile(r"(?:\w+\.)*(\w+\.\w+)")
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Scope:
    """What the names in a function stand for."""

    local: Collection[str]
    selves: Collection[str]  # A method's names for its own object or class.


def mentions(nodes: Iterable[ast.AST], scope: Scope | None = None) -> frozenset[str]:
    """Find the names in some code. Outside a function it has no `scope`."""
    return frozenset(_Reader(list(nodes), scope).names())


class _Reader:
    def __init__(self, nodes: list[ast.AST], scope: Scope | None) -> None:
        self._nodes, self._in_a_function, self._scope = nodes, scope is not None, scope or Scope((), ())
        calls = [node for node in nodes if type(node) is ast.Call]
        self._passed = {each for call in calls for each in (*call.args, *(word.value for word in call.keywords))}
        self._dotted = {node.value for node in nodes if type(node) is ast.Attribute and node.attr != "__dict__"}
        self._dotted |= {node.value for node in nodes if type(node) is ast.Expr}

    def names(self) -> Iterator[str]:
        for node in self._nodes:
            if type(node) is ast.Name:
                yield from () if node.id in self._scope.local else self._of_name(node)
            elif type(node) is ast.Attribute:
                yield from self._of_attribute(node)
            elif type(node) is ast.Constant:
                yield from _of_text(node.value) if isinstance(node.value, str) and node not in self._dotted else ()
            elif type(node) is ast.Call:
                yield from self._of_call(node)
            elif type(node) is ast.Subscript:
                yield from _of_a_lookup(node.value, node.slice) if isinstance(node.ctx, ast.Load) else ()
            elif type(node) is ast.Import or type(node) is ast.ImportFrom:
                yield from (f".{word}" for word in imported_words(node))
                yield from (f".{each.name.rpartition('.')[2]}{AS_A_VALUE}" for each in node.names)
                yield from (f".{each.name}{PASSED}" for each in node.names if each.asname)
            elif type(node) is ast.MatchClass:
                yield from (f".{name}" for name in node.kwd_attrs)

    def _of_name(self, node: ast.Name) -> Iterator[str]:
        yield node.id
        if node.id in _SYNONYMS:
            yield _SYNONYMS[node.id]
        if node not in self._dotted:
            yield node.id + AS_A_VALUE
        if node in self._passed:
            yield node.id + PASSED
            yield f".{node.id}{PASSED}"  # It may have been imported within this function.

    def _of_attribute(self, node: ast.Attribute) -> Iterator[str]:
        owner = getattr(node.value, "id", "")
        if node.attr == "__doc__":
            yield from [READS_DOCSTRINGS] if isinstance(node.ctx, ast.Load) else []
            return
        yield as_a_member(node.attr) if owner in self._scope.selves else f".{node.attr}"
        if node.attr in _SYNONYMS:
            yield _SYNONYMS[node.attr]
        if node in self._passed:
            yield f".{node.attr}{PASSED}"
        if node not in self._dotted and owner not in self._scope.local:
            yield f".{node.attr}{AS_A_VALUE}"

    def _of_call(self, call: ast.Call) -> Iterator[str]:
        name = getattr(call.func, "id", "")
        if name == "globals" or (name in ("locals", "vars", "dir") and not (call.args or self._in_a_function)):
            yield OWN_NAMES
        elif name == "help":
            yield READS_DOCSTRINGS
        elif isinstance(call.func, ast.Attribute) and call.func.attr in ("get", "values", "items", "copy"):
            yield from _of_a_lookup(call.func.value, call.args[0] if call.args else None)


def _of_a_lookup(table: ast.expr, key: ast.expr | None) -> Iterator[str]:
    """Find the module that is taken from `sys.modules`."""
    if last_name(table) != "modules" or getattr(getattr(table, "value", None), "id", "sys") != "sys":
        return
    if isinstance(key, ast.Constant):
        yield f".{str(key.value).rpartition('.')[2]}{AS_A_VALUE}"
    else:
        yield OWN_NAMES if getattr(key, "id", "") == "__name__" else ANY_MODULE


def _of_text(text: str) -> Iterator[str]:
    if _LIKE_CODE.search(text):
        yield from (f".{word}" for word in _WORD.findall(text))
    if len(text) < 200 and (dotted := _DOTTED.fullmatch(text)):  # It may name a module, for a library to look up.
        yield f".{dotted[1]}{AS_A_VALUE}"


def as_a_member(name: str) -> str:
    return f"self.{name}"


def bare(token: str) -> str:
    return token.strip(f".{AS_A_VALUE}{PASSED}").rpartition(".")[2]


def spellings(token: str) -> list[str]:
    """List the words, one of which is in the text of any code that mentions a name."""
    synonyms = (word for word, meant in _SYNONYMS.items() if meant == token)
    return [bare(token), *synonyms, *_OTHER_SPELLINGS.get(token, ())]


def in_annotations(annotations: Iterable[ast.AST | None]) -> frozenset[str]:
    """Find the names in annotations, where a type may be written as a string."""
    nodes = [node for each in annotations if each for node in ast.walk(each)]
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return mentions(nodes) | {f".{word}" for text in texts for word in _WORD.findall(text)} if nodes else frozenset()


def imported_words(node: ast.Import | ast.ImportFrom) -> list[str]:
    return _WORD.findall(" ".join([getattr(node, "module", None) or "", *(alias.name for alias in node.names)]))
