"""The names by which a piece of code may reach other code.

`name` is a variable of its own module. `.name` may be anything's: it follows a dot, or is written in a string.
`self.name` is a member of an object or a class, and so no module's.
With `?` after it, a name is passed to a call. With `!`, it is used for more than one of its attributes.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from bk_dynamic.injob.recording.log import AS_A_VALUE

PASSED = "?"
# Each is mentioned by code that would notice such a change without naming what changed.
NEW_SUBCLASS, NEW_MODULE = ".__subclasses__", ".import_module"
READS_TYPES, READS_DOCSTRINGS = ".__annotations__", ".__doc__"
OWN_NAMES = "globals()"  # Any name of its own module.
_SYNONYMS = {
    **dict.fromkeys(["__import__", "find_spec", "importorskip", "import_module"], NEW_MODULE),
    **dict.fromkeys(["get_type_hints", "get_annotations", "signature", "getfullargspec"], READS_TYPES),
    **dict.fromkeys(["getdoc", "pydoc", "doctest", "testmod", "DocTestSuite", "render_doc"], READS_DOCSTRINGS),
    "getenv": ".environ",
}
_BY_NAME = frozenset(["getattr", "hasattr", "getattr_static", "attrgetter", "methodcaller"])
_ALL_NAMES = frozenset(["dir", "vars", "getmembers"])
_ANY_MODULE = frozenset(["__globals__", "f_globals"])
COMPUTING_WORDS = (*_BY_NAME, *_ALL_NAMES, *_ANY_MODULE, "__dict__")
_LIKE_CODE = re.compile(r"^\S*$|import |[{(=]")
_DOTTED = re.compile(r"[\w.]*?(\w+\.\w+)")
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Computed:
    """A name that code works out, as in `getattr(owner, "visit_" + kind)`."""

    pattern: str  # As `visit_.*`.
    owner: str = ""  # The global from which its object is reached, if any.


@dataclass(frozen=True)
class Mentions:
    names: frozenset[str] = frozenset()
    computed: frozenset[Computed] = frozenset()

    def __or__(self, other: "Mentions") -> "Mentions":
        return Mentions(self.names | other.names, self.computed | other.computed)


@dataclass(frozen=True)
class Scope:
    """What the names in a function stand for. Outside a function, there is none."""

    local: Collection[str]
    given: Collection[str]  # Its parameters. Whoever supplies such an object has mentioned its class or its module.
    selves: Collection[str]  # A method's names for its own object or class.
    forwards: bool  # It is `__getattr__`, which only passes on a name that its caller has mentioned.


def mentions(nodes: Iterable[ast.AST], scope: Scope | None = None) -> Mentions:
    reader = _Reader(list(nodes), scope)
    return Mentions(frozenset(reader.names()), frozenset(() if scope and scope.forwards else reader.computed()))


class _Reader:
    def __init__(self, nodes: list[ast.AST], scope: Scope | None) -> None:
        self._nodes, self._in_a_function, self._scope = nodes, scope is not None, scope or Scope((), (), (), False)
        self._calls = [node for node in nodes if type(node) is ast.Call]
        self._dotted = {node.value for node in nodes if type(node) is ast.Attribute or type(node) is ast.Expr}
        self._passed = {each for call in self._calls for each in (*call.args, *(word.value for word in call.keywords))}

    def names(self) -> Iterator[str]:
        for node in self._nodes:
            if type(node) is ast.Name:
                yield from () if node.id in self._scope.local else self._of_name(node)
            elif type(node) is ast.Attribute:
                yield from self._of_attribute(node)
            elif type(node) is ast.Constant:
                yield from _of_text(node.value) if isinstance(node.value, str) and node not in self._dotted else ()
            elif type(node) is ast.Import or type(node) is ast.ImportFrom:
                yield from (f".{word}" for word in imported_words(node))
                yield from (f".{each.name.rpartition('.')[2]}{AS_A_VALUE}" for each in node.names)
                yield from (each.name + PASSED for each in node.names if each.asname)
            elif type(node) is ast.MatchClass:
                yield from (f".{name}" for name in node.kwd_attrs)
        for call in self._calls:
            name = getattr(call.func, "id", "")
            is_all = name == "globals" or (name in ("locals", "vars", "dir") and not (call.args or self._in_a_function))
            yield from [OWN_NAMES] if is_all else [READS_DOCSTRINGS] if name == "help" else []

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

    def computed(self) -> Iterator[Computed]:
        by_key = {_looked_up(node) for node in self._nodes}
        for node in self._nodes:
            if type(node) is ast.Attribute and node not in by_key and node.attr in ("__dict__", *_ANY_MODULE):
                yield from self._computed_on(node.value, ".*")
        for call in self._calls:
            name = last_name(call)
            if name in _ALL_NAMES and call.args and (name == "getmembers" or isinstance(call.func, ast.Name)):
                yield from self._computed_on(call.args[0], ".*")
            elif name in ("attrgetter", "methodcaller"):
                yield from (Computed(_pattern(each)) for each in call.args[:1] if not isinstance(each, ast.Constant))
            elif name in _BY_NAME and call.args[1:] and not isinstance(call.args[1], ast.Constant):
                yield from self._computed_on(call.args[0], _pattern(call.args[1]))

    def _computed_on(self, owner: ast.expr, pattern: str) -> Iterator[Computed]:
        if pattern != ".*" or getattr(owner, "id", "") not in self._scope.given:
            while isinstance(owner, ast.Attribute):
                owner = owner.value
            name = getattr(owner, "id", "")
            yield Computed(pattern, "" if name in self._scope.local else name)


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
    """List the words, one of which is in the text of any module that mentions it."""
    if token == NEW_SUBCLASS:
        return ["__subclasses__", "__init_subclass__", "type", "ABCMeta", "EnumMeta", "metaclass"]
    if token == OWN_NAMES:
        return ["globals", "locals", "vars", "dir"]
    if token == READS_DOCSTRINGS:
        return ["__doc__", "help", *(word for word, meant in _SYNONYMS.items() if meant == token)]
    return [bare(token), *(word for word, meant in _SYNONYMS.items() if meant == token)]


def in_annotations(annotations: Iterable[ast.AST | None]) -> Mentions:
    """Find the names in annotations, where a type may be written as a string."""
    nodes = [node for each in annotations if each for node in ast.walk(each)]
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return mentions(nodes) | Mentions(frozenset(f".{word}" for text in texts for word in _WORD.findall(text)))


def imported_words(node: ast.Import | ast.ImportFrom) -> list[str]:
    return _WORD.findall(" ".join([getattr(node, "module", None) or "", *(alias.name for alias in node.names)]))


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c(d)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _looked_up(node: ast.AST) -> ast.AST | None:
    """Return `table` for `table["key"]` or `table.get("key")`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return node.value
    if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
        return getattr(node.func, "value", None)
    return None


def _pattern(node: ast.AST) -> str:
    """Make a pattern of only the start and the end, so that matching it never takes long."""
    parts = list(_parts(node))
    return f"{re.escape(parts[0] or '')}.*{re.escape(parts[-1] or '') if len(parts) > 1 else ''}"


def _parts(node: ast.AST) -> Iterator[str | None]:
    if isinstance(node, ast.JoinedStr) and node.values:
        yield from (part for value in node.values for part in _parts(value))
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from (*_parts(node.left), *_parts(node.right))
    else:
        yield node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
