"""A module as the bodies of its functions, and the statements that run when it is imported."""

import ast
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from bk_dynamic.injob.python_source import FUNCTIONS, called_name, parse
from bk_dynamic.injob.recording.side_effects import (
    SideEffects,
    local_names,
    own_nodes,
    parameters,
    side_effects,
)
from bk_dynamic.reuse_tests.mentions import Scope, in_annotations, mentions, spellings
from bk_dynamic.reuse_tests.statements import Statement, annotations_of, statements, text_of, without_docstring

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, eq=False)
class Function:
    """All the definitions of one name, as a property's getter and setter."""

    definitions: Sequence[Definition]
    around: Sequence[Definition]  # The functions that it lies within.
    bases: Sequence[str]  # Of the class whose method it is.

    @cached_property
    def body(self) -> list[str]:
        return [text_of(without_docstring(each.body), in_function=True) for each in self.definitions]

    @cached_property
    def mentions(self) -> frozenset[str]:
        found = frozenset[str]()
        for each in self.definitions:
            nodes = list(own_nodes(each))
            found |= mentions(nodes, self._scope(each, nodes))
        return found | self.types

    def _scope(self, definition: Definition, nodes: list[ast.AST]) -> Scope:
        # A comprehension's variable is no variable of the function, and may have the name of a global.
        loops = (node.target for node in nodes if isinstance(node, ast.comprehension))
        classes = (part for node in nodes if isinstance(node, ast.ClassDef) for part in node.body)
        doubtful = {getattr(node, "id", "") for part in (*loops, *classes) for node in ast.walk(part)}
        doubtful |= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        may_be_a_module = any(base == "type" or "moduletype" in base.lower() for base in self.bases)
        selves = () if may_be_a_module else parameters(definition) & {"self", "cls"}
        return Scope((local_names(definition, nodes) | self._outer) - doubtful, selves)

    @cached_property
    def _outer(self) -> frozenset[str]:
        return frozenset(name for each in self.around for name in local_names(each, list(own_nodes(each))))

    @cached_property
    def types(self) -> frozenset[str]:
        """The names in the annotations of its parameters and its result."""
        return in_annotations(annotation for each in self.definitions for annotation in annotations_of(each))

    @property
    def hears_of_subclasses(self) -> bool:
        is_in_a_metaclass = any(base.endswith(("type", "Meta", "Type")) for base in self.bases)
        first = self.definitions[0]
        return first.name == "__init_subclass__" or (is_in_a_metaclass and _may_make_a_class(first))

    @property
    def is_a_generator(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for each in self.definitions for node in own_nodes(each))

    @property
    def decorators(self) -> set[str]:
        return {called_name(decorator) for each in self.definitions for decorator in each.decorator_list}

    @cached_property
    def side_effects(self) -> list[SideEffects]:
        return [side_effects(each, self._outer) for each in self.definitions]


class ModuleOutline:
    """A parsed module. Only the parts whose lines hold a word are read for it, since most never matter."""

    def __init__(self, source: bytes) -> None:
        """Parse a module. Raises SyntaxError."""
        self.tree, self._heard = parse(source)
        self._lines = source.splitlines()
        self.users, self._lines_with = cache(self._users), cache(self._find_lines)

    @cached_property
    def warnings(self) -> list[str]:
        """Python's, which are errors under `-W error`. Raises SyntaxError for what only the compiler refuses."""
        try:
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always")
                compile(self.tree, "", "exec", dont_inherit=True)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None
        return sorted([*self._heard, *(str(each.message) for each in heard)])

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        """By the name that Python gives each at run time."""
        found: dict[str, Function] = {}
        for name, function in _functions(self.tree, "", (), ()):
            earlier = found[name].definitions if name in found else []
            found[name] = Function([*earlier, *function.definitions], function.around, function.bases)
        return found

    @cached_property
    def statements(self) -> Sequence[Statement]:
        return list(statements(self.tree.body))

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        """The import statements outside its functions and classes."""
        return [node for node in _outside_definitions(self.tree) if isinstance(node, ast.Import | ast.ImportFrom)]

    @cached_property
    def bound(self) -> frozenset[str]:
        """The names that another module can import from it."""
        top = [each for each in self.statements if each.part != "types" and each.top_level]
        return frozenset(name for each in top for name in (*each.binds, *each.given))

    @cached_property
    def defined(self) -> frozenset[str]:
        """The names that it binds other than by an import."""
        top = [each for each in self.statements if each.part not in ("types", "docstring") and each.top_level]
        return frozenset(name for each in top for name in each.binds)

    @cached_property
    def taking(self) -> Mapping[str, Sequence[tuple[Statement, str]]]:
        """The statements that import each name, and what they call it."""
        found: dict[str, list[tuple[Statement, str]]] = {}
        for statement in self.statements:
            for name, given in statement.takes:
                found.setdefault(name, []).append((statement, given))
        return found

    def text_of_lines(self, node: ast.stmt) -> bytes:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        return b"\n".join(self._lines[first - 1 : node.end_lineno])

    def source_of(self, name: str) -> list[bytes]:
        """Return the lines of each function or class of this name; for any other name, those of the whole module."""
        short = name.rpartition(".")[2]
        classes = (node for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef) and node.name == short)
        nodes: Sequence[ast.stmt] = self.functions[name].definitions if name in self.functions else list(classes)
        return list(map(self.text_of_lines, nodes)) or self._lines

    def has_the_body(self, name: str, other: "ModuleOutline") -> bool:
        """Say whether one of its functions has the same body in another version of the module."""
        if name not in other.functions:
            return False
        return self.source_of(name) == other.source_of(name) or self.functions[name].body == other.functions[name].body

    def _users(self, token: str) -> Sequence[str | Statement]:
        """List the functions, by name, and the statements that mention a name."""
        words = spellings(token)
        if not any(map(self._lines_with, words)):
            return []
        functions = [name for name in self._functions_with(words) if token in self.functions[name].mentions]
        return [*functions, *(each for each in self.statements if token in each.mentions)]

    def _functions_with(self, words: Iterable[str]) -> list[str]:
        lines = sorted(number for word in words for number in self._lines_with(word))

        def has_one(node: Definition) -> bool:
            position = bisect_left(lines, node.lineno)
            return position < len(lines) and lines[position] <= (node.end_lineno or node.lineno)

        return [name for name, each in self.functions.items() if any(map(has_one, each.definitions))]

    def _find_lines(self, word: str) -> list[int]:
        if not word.isascii():  # Python may read another letter as one of these.
            return [number for number, line in enumerate(self._lines, 1) if not line.isascii()]
        plain = word.encode()
        return [number for number, line in enumerate(self._lines, 1) if plain in line]


def _outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    for child in _blocks(node):
        yield child
        yield from () if isinstance(child, (*FUNCTIONS, ast.ClassDef)) else _outside_definitions(child)


def _blocks(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements directly within a node, and the clauses that hold more."""
    for field in ("body", "handlers", "orelse", "finalbody", "cases"):
        yield from getattr(node, field, ())


def _functions(
    node: ast.AST, prefix: str, around: Sequence[Definition], bases: Sequence[str]
) -> Iterator[tuple[str, Function]]:
    for child in _blocks(node):
        if isinstance(child, FUNCTIONS):
            yield prefix + child.name, Function([child], around, bases)
            yield from _functions(child, f"{prefix}{child.name}.<locals>.", (*around, child), ())
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.", around, list(map(called_name, child.bases)))
        elif hasattr(child, "body") or hasattr(child, "cases"):
            yield from _functions(child, prefix, around, bases)


def _may_make_a_class(method: Definition) -> bool:
    """Say whether it takes what a metaclass is always given: the name, the bases and the body of a class."""
    required = len(method.args.posonlyargs) + len(method.args.args) - len(method.args.defaults)
    named = any("bases" in each.arg for each in method.args.args)
    return method.name in ("__new__", "__init__") and (required >= 4 or named or method.args.vararg is not None)
