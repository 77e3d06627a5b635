"""A module as the bodies of its functions, and the statements that run when it is imported."""

import ast
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bk_dynamic.injob.recording.side_effects import FUNCTIONS, SideEffects, local_names, own_nodes, side_effects
from bk_dynamic.reuse_tests.mentions import NEW_SUBCLASS, Mentions, in_annotations, last_name, mentions
from bk_dynamic.reuse_tests.statements import Statement, annotations_of, statements, text_of, without_docstring

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    """All the definitions of one name, as a property's getter and setter."""

    definitions: Sequence[Definition]
    outer: frozenset[str]  # The variables of the functions around it.
    bases: Sequence[str]  # Of the class whose method it is.

    @cached_property
    def body(self) -> list[str]:
        return [text_of(without_docstring(each.body), in_function=True) for each in self.definitions]

    @cached_property
    def mentions(self) -> Mentions:
        found = Mentions()
        for each in self.definitions:
            nodes = list(own_nodes(each))
            # A comprehension's variable is no variable of the function, and may have the name of a global.
            loops = (node.target for node in nodes if isinstance(node, ast.comprehension))
            classes = (part for node in nodes if isinstance(node, ast.ClassDef) for part in node.body)
            doubtful = {getattr(node, "id", "") for part in (*loops, *classes) for node in ast.walk(part)}
            doubtful |= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
            local = (local_names(each, nodes) | self.outer) - doubtful
            given = {part.arg for part in ast.iter_child_nodes(each.args) if isinstance(part, ast.arg)}
            forwards = each.name in ("__getattr__", "__getattribute__")
            found |= mentions(nodes, local, given, forwards, () if self.may_be_a_module else given & {"self", "cls"})
            if each.name == "__init_subclass__" or (self.in_metaclass and _may_make_a_class(each)):
                found |= Mentions(frozenset([NEW_SUBCLASS]))
        return found | self.types

    @cached_property
    def types(self) -> Mentions:
        """Those of its parameters and its result."""
        return in_annotations(annotation for each in self.definitions for annotation in annotations_of(each))

    @property
    def in_metaclass(self) -> bool:
        return any(base.endswith(("type", "Meta", "Type")) for base in self.bases)

    @property
    def may_be_a_module(self) -> bool:
        """Whether its `self` may be one."""
        return any(base == "type" or "module" in base.lower() for base in self.bases)

    @cached_property
    def side_effects(self) -> list[SideEffects]:
        return [side_effects(each, self.outer) for each in self.definitions]


class ModuleOutline:
    def __init__(self, source: bytes, check: bool = False) -> None:
        """Raises SyntaxError. With `check` also for what only the compiler refuses, as `return` outside a function."""
        try:
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always")
                self._tree = ast.parse(source)
                if check:
                    compile(self._tree, "", "exec", dont_inherit=True)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None
        self.warnings = sorted(str(each.message) for each in heard)  # They are errors under `-W error`.

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        """By the name that Python gives each at run time."""
        found: dict[str, Function] = {}
        for name, function in _functions(self._tree, "", frozenset(), ()):
            earlier = found[name].definitions if name in found else []
            found[name] = Function([*earlier, *function.definitions], function.outer, function.bases)
        return found

    @cached_property
    def statements(self) -> Sequence[Statement]:
        return list(statements(self._tree.body))

    @cached_property
    def bound(self) -> frozenset[str]:
        """The names that another module can import from it."""
        top = [each for each in self.statements if each.part != "types" and each.top_level]
        return frozenset(name for each in top for name in (*each.binds, *each.given))

    @cached_property
    def mentioning(self) -> Mapping[str, Sequence[str | Statement]]:
        """The functions, by name, and the statements that mention each name."""
        found: dict[str, list[str | Statement]] = {}
        for name, function in self.functions.items():
            for each in function.mentions.names:
                found.setdefault(each, []).append(name)
        for statement in self.statements:
            for each in statement.mentions.names:
                found.setdefault(each, []).append(statement)
        return found

    @cached_property
    def taking(self) -> Mapping[str, Sequence[tuple[Statement, str]]]:
        """The statements that import each name, and what they call it."""
        found: dict[str, list[tuple[Statement, str]]] = {}
        for statement in self.statements:
            for name, given in statement.takes:
                found.setdefault(name, []).append((statement, given))
        return found

    @cached_property
    def computing(self) -> Mapping[str, frozenset[str]]:
        """The functions that work names out, with the patterns of those names."""
        return {name: each.mentions.computed for name, each in self.functions.items() if each.mentions.computed}


def _functions(
    node: ast.AST, prefix: str, outer: frozenset[str], bases: Sequence[str]
) -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            yield prefix + child.name, Function([child], outer, bases)
            if any(_functions(child, "", outer, ())):
                within = outer | local_names(child, list(own_nodes(child)))
                yield from _functions(child, f"{prefix}{child.name}.<locals>.", within, ())
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.", outer, list(map(last_name, child.bases)))
        elif not isinstance(child, ast.expr):
            yield from _functions(child, prefix, outer, bases)


def _may_make_a_class(method: Definition) -> bool:
    """A metaclass is always given the name, the bases and the body of the class that it makes."""
    required = len(method.args.posonlyargs) + len(method.args.args) - len(method.args.defaults)
    named = any("bases" in each.arg for each in method.args.args)
    return method.name in ("__new__", "__init__") and (required >= 4 or named or method.args.vararg is not None)
