"""Whether a function leaves something behind for later tests, going by its source. The planner asks the same."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..python_source import CHANGING_METHODS, FUNCTIONS, REMOVING_METHODS, chain_of

_CACHING = re.compile("cache|memo|once|lazy|singleton|reify|jit|compile", re.IGNORECASE)
_LOOKS_ON_DISK = frozenset("exists isfile isdir is_file is_dir".split())
_STREAMS = frozenset(["stdin", "stdout", "stderr"])


class SideEffects(NamedTuple):
    keeps: bool  # What it works out may serve a later call, or later code.
    shared: frozenset[str] = frozenset()  # The globals and class attributes that it sets or fills.
    lazy: frozenset[str] = frozenset()  # The attributes that it sets after a look at them; its own name, if cached.
    filled: frozenset[str] = frozenset()  # The attributes that it adds to, as a registry's method does.
    arguments: frozenset[str] = frozenset()  # The parameters whose objects it changes.


def side_effects(function: ast.FunctionDef | ast.AsyncFunctionDef, outer: frozenset[str] = frozenset()) -> SideEffects:
    """Find what a function leaves behind. `outer` holds the variables of the functions around it."""
    nodes = list(own_nodes(function))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    local = local_names(function, nodes)
    aliases, guards = _aliases(nodes, local), list(_guards(function, nodes))
    shared, lazy, filled, keeps = set(declared), set[str](), set[str](), False
    own: set[str] = set()  # All that it sets on self, since one flag often guards several values.
    roots = {chain_of(target)[0] for target in removed_from(nodes)}
    for target, adds in changed_objects(nodes):
        root, *attributes = chain_of(target)
        root, *attributes = [*aliases.get(root, [root]), *attributes]
        roots.add(root)
        guarded = _is_guarded([root, *attributes][-1], target.lineno, guards)
        is_a_class = root == "type" or (root == "cls" and root in parameters(function) | outer)
        if is_a_class or "__class__" in attributes or not (root in local or root in outer):
            shared.add(_changed_name([root, *attributes]))
        elif root not in local:
            keeps = keeps or guarded
        elif attributes and (function.name != "__init__" or any(isinstance(node, ast.Return) for node in nodes)):
            returns_it = any(isinstance(node, ast.Return) and attributes[-1] in _words(node) for node in nodes)
            lazy.update(attributes[-1:] if guarded and (root == "self" or returns_it) else ())
            own.update(attributes[:1] if root == "self" else ())
            filled.update(attributes[-1:] if adds else ())
    lazy |= own if lazy else set()
    outer_names = (name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names)
    keeps = keeps or any(name in words for name in outer_names for words, _ in guards)
    defaults = [*function.args.defaults, *function.args.kw_defaults]
    keeps = keeps or any(isinstance(default, (ast.Dict, ast.List)) for default in defaults)
    if any(_CACHING.search(word) for decorator in function.decorator_list for word in chain_of(decorator)):
        lazy.add(function.name)
    shared -= {"", "cls", "type", "__class__"}
    keeps = keeps or bool(shared or lazy) or any(map(_skips_work_that_is_on_disk, nodes))
    arguments = roots & parameters(function) - ({"self"} if function.name in ("__init__", "__post_init__") else set())
    return SideEffects(keeps, frozenset(shared), frozenset(lazy), frozenset(filled), frozenset(arguments))


def _skips_work_that_is_on_disk(node: ast.AST) -> bool:
    """Recognise `if not path.exists(): make(path)`. What is made may then be opened from C, where we see no read."""
    if not isinstance(node, ast.If):
        return False
    test = node.test
    if not (isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not) and isinstance(test.operand, ast.Call)):
        return False
    if chain_of(test.operand)[-1] not in _LOOKS_ON_DISK or isinstance(node.body[-1], (ast.Raise, ast.Return)):
        return False
    path = set(_words(test)) - {"os", *_LOOKS_ON_DISK}
    actions = (set(_words(each)) for each in node.body if isinstance(each, (ast.Expr, ast.With, ast.Try)))
    return any(words & path and words.isdisjoint(["mkdir", "makedirs"]) for words in actions)


def own_nodes(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[ast.AST]:
    """Yield the nodes of its body, without the bodies of the functions within it."""
    left: list[ast.AST] = list(function.body)
    while left:
        node = left.pop()
        yield node
        if isinstance(node, FUNCTIONS):
            left += [*node.decorator_list, node.args, *filter(None, [node.returns])]
        else:
            left += ast.iter_child_nodes(node)


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}


def local_names(function: ast.FunctionDef | ast.AsyncFunctionDef, nodes: list[ast.AST]) -> set[str]:
    names = parameters(function)
    names |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names |= {node.name or "" for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler))}
    return (
        names - {""} - {name for node in nodes if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names}
    )


def changed_names(statement: ast.AST) -> set[str]:
    """Name the objects that a statement changes: `TABLE` for `other.TABLE[key] = value`."""
    return {_changed_name(chain_of(target)) for target, _ in changed_objects(list(ast.walk(statement)))}


def _changed_name(chain: list[str]) -> str:
    if chain[0] == "sys" and (chain[-1] == "path" or _STREAMS.intersection(chain[1:2])):
        return ""  # pytest puts the streams back, and os.path has nothing to do with sys.path.
    return next((name for name in reversed(chain) if name not in ("__dict__", "setdefault", "get")), "")


def changed_objects(nodes: list[ast.AST]) -> Iterator[tuple[ast.expr, bool]]:
    """Yield each object that is changed, and whether by adding to it."""
    for node in nodes:
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            yield node, isinstance(node, ast.Subscript)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in CHANGING_METHODS:
            yield node.func.value, True
        elif isinstance(node, ast.Call) and chain_of(node.func) == ["setattr"] and len(node.args) == 3:
            yield ast.Attribute(node.args[0], str(getattr(node.args[1], "value", "setattr")), lineno=node.lineno), False


def removed_from(nodes: list[ast.AST]) -> Iterator[ast.expr]:
    """Yield each object that something is taken out of."""
    for node in nodes:
        if isinstance(node, ast.Delete):
            yield from (target for target in node.targets if not isinstance(target, ast.Name))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in REMOVING_METHODS:
            yield node.func.value


def _aliases(nodes: list[ast.AST], local: set[str]) -> dict[str, list[str]]:
    """Say what local names stand for: `TABLE` for `table`, after `table = TABLE`."""
    found = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.value, (ast.Name, ast.Attribute)):
            chain = chain_of(node.value)
            if chain[0] in ("self", "cls") or (chain[0] not in local and len(chain) == 1):
                found.update({target.id: chain for target in node.targets if getattr(target, "id", "") in local})  # type: ignore[attr-defined]
    return found


def _guards(function: ast.AST, nodes: list[ast.AST]) -> Iterator[tuple[set[str], range]]:
    """Yield each look by which it may find that its work is done: the words in it, and the lines that it then skips."""
    copies: dict[str, set[str]] = {}  # As after `found = self.cache.get(key)`.
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            is_a_look = not isinstance(node.value, ast.Call) or chain_of(node.value)[-1] in ("get", "getattr")
            copies.setdefault(node.targets[0].id, set()).update(_words(node.value) if is_a_look else ())
    for node in nodes:
        if isinstance(node, (ast.If, ast.Try, ast.With)):
            look = node.test if isinstance(node, ast.If) else node.body[0]
            returns = isinstance(node.body[-1], ast.Return)
            if isinstance(node, ast.If) or returns or getattr(node, "handlers", None):
                words, last = set(_words(look)), getattr(function if returns else node, "end_lineno", 0)
                yield words.union(*(copies.get(word, ()) for word in words)), range(node.lineno, last + 1)
        elif isinstance(node, (ast.BoolOp, ast.IfExp)) or getattr(node, "attr", "") == "setdefault":
            yield set(_words(node)), range(node.lineno - 1, node.lineno + 1)  # type: ignore[attr-defined]


def _is_guarded(name: str, line: int, guards: list[tuple[set[str], range]]) -> bool:
    return any(name in words and line in lines for words, lines in guards)


def _words(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        word = getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "value", None)
        if isinstance(word, str):
            yield word
        if word == "getattr" or word == "hasattr":
            yield "setattr"
