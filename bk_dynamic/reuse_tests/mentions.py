"""The names by which a piece of code may reach other code.

`name` is a variable of its own module. `.name` may be anything's: it follows a dot, or is written in a string.
`self.name` is a member of an object or a class, and so no module's.
With `?` after it, a name is used for more than a call.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from bk_dynamic.injob.recording.log import AS_A_VALUE

NEW_SUBCLASS, NEW_MODULE = ".__subclasses__", ".import_module"  # Mentioned by code that would notice one.
HELD = "?"
_SYNONYMS = dict.fromkeys(["__import__", "find_spec", "importorskip", "import_module"], NEW_MODULE)
_SYNONYMS["getenv"] = ".environ"
READS_TYPES = ".__annotations__"  # Mentioned by code that looks at a function's annotations.
_SYNONYMS |= dict.fromkeys(["get_type_hints", "get_annotations", "signature", "getfullargspec"], READS_TYPES)
_BY_NAME = frozenset(["getattr", "hasattr", "getattr_static", "attrgetter", "methodcaller"])
_ALL_NAMES = frozenset(["dir", "vars", "globals", "getmembers"])
# Finds every file in which `mentions` would find a computed name, and few others.
MAY_COMPUTE = re.compile(
    rb"""attr(_static)?\((?![\w.]+, *["']\w+["'] *[,)])|getter|methodcaller"""
    rb"|\b(dir|vars|globals) *\(|getmembers|__dict__"
)
_LIKE_CODE = re.compile(r"^\S*$|import |[{(=]")
_WORD = re.compile(r"[^\W\d]\w*")


class Mentions(NamedTuple):
    names: frozenset[str] = frozenset()
    computed: frozenset[str] = frozenset()  # Patterns of the names that it works out, as `visit_.*`.

    def __or__(self, other: "Mentions") -> "Mentions":
        return Mentions(self.names | other.names, self.computed | other.computed)


def mentions(
    nodes: Iterable[ast.AST],
    local: Collection[str] = (),
    given: Collection[str] = (),
    forwards: bool = False,
    selves: Collection[str] = (),
) -> Mentions:
    """`given` are a function's parameters: whoever supplies such an object has mentioned its class or its module.

    `forwards` is for `__getattr__`, which only passes on a name that its caller has mentioned.
    `selves` are a method's names for its own object or class.
    """
    names: set[str] = set()
    computed: set[str] = set()
    nodes = list(nodes)
    dotted = {id(node.value) for node in nodes if isinstance(node, ast.Attribute | ast.Expr)}
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    by_key = {id(_looked_up(node)) for node in nodes}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id not in local:
            names.update([node.id] if id(node) in dotted else [node.id, node.id + AS_A_VALUE])
            names.add(_SYNONYMS.get(node.id, node.id))
            names.update([] if id(node) in called else [node.id + HELD])
        elif isinstance(node, ast.Attribute):
            of_itself = getattr(node.value, "id", "") in selves
            names.add(as_a_member(node.attr) if of_itself else f".{node.attr}")
            names.update([] if of_itself or id(node) in called else [f".{node.attr}{HELD}"])
            names.update([_SYNONYMS[node.attr]] if node.attr in _SYNONYMS else [])
            if id(node) not in dotted and getattr(node.value, "id", "") not in local:
                names.add(f".{node.attr}{AS_A_VALUE}")
            if (
                node.attr == "__dict__"
                and getattr(node.value, "id", "") not in given
                and not (forwards or id(node) in by_key)
            ):
                computed.add(".*")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in dotted:
            names.update(_in_any_use(_WORD.findall(node.value) if _LIKE_CODE.search(node.value) else ()))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names.update(_in_any_use(imported_words(node)))
            names.update(f".{each.name.rpartition('.')[2]}{AS_A_VALUE}" for each in node.names)
        elif isinstance(node, ast.MatchClass):
            names.update(f".{name}" for name in node.kwd_attrs)
        elif isinstance(node, ast.Call) and not forwards:
            of_a_parameter = bool(node.args) and getattr(node.args[0], "id", "") in given
            computed.update(each for each in _computed(node) if each != ".*" or not of_a_parameter)
    return Mentions(frozenset(names), frozenset(computed))


def as_a_member(name: str) -> str:
    return f"self.{name}"


def bare(token: str) -> str:
    return token.strip(f".{AS_A_VALUE}{HELD}")


def spellings(token: str) -> list[str]:
    """The words, one of which is in the text of any module that mentions it."""
    if token == NEW_SUBCLASS:
        return ["__subclasses__", "__init_subclass__", "type", "ABCMeta", "EnumMeta", "metaclass"]
    return [bare(token), *(word for word, meant in _SYNONYMS.items() if meant == token)]


def in_annotations(annotations: Iterable[ast.AST | None]) -> Mentions:
    """A type may be written as a string."""
    nodes = [node for each in annotations if each for node in ast.walk(each)]
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return mentions(nodes) | Mentions(frozenset(f".{word}" for text in texts for word in _WORD.findall(text)))


def imported_words(node: ast.Import | ast.ImportFrom) -> list[str]:
    return _WORD.findall(" ".join([getattr(node, "module", None) or "", *(alias.name for alias in node.names)]))


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c(d)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _in_any_use(words: Iterable[str]) -> Iterator[str]:
    return (f".{word}{use}" for word in words for use in ("", HELD))


def _looked_up(node: ast.AST) -> ast.AST | None:
    """`table` for `table["key"]` or `table.get("key")`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return node.value
    if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
        return getattr(node.func, "value", None)
    return None


def _computed(call: ast.Call) -> Iterator[str]:
    name = last_name(call)
    if name in _ALL_NAMES and (name == "getmembers" or isinstance(call.func, ast.Name)):
        yield ".*"
    elif name in _BY_NAME:
        for argument in call.args[1:2] if "attr" in name and name != "attrgetter" else call.args[:1]:
            yield from [] if isinstance(argument, ast.Constant) else [_pattern(argument)]


def _pattern(node: ast.AST) -> str:
    """Only the start and the end are kept, so that matching it never takes long."""
    parts = list(_parts(node))
    return f"{re.escape(parts[0] or '')}.*{re.escape(parts[-1] or '') if len(parts) > 1 else ''}"


def _parts(node: ast.AST) -> Iterator[str | None]:
    if isinstance(node, ast.JoinedStr) and node.values:
        yield from (part for value in node.values for part in _parts(value))
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from (*_parts(node.left), *_parts(node.right))
    else:
        yield node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
