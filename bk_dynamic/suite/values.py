"""What an expression in a test file stands for, worked out without running it."""

import ast
import builtins
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from bk_dynamic.model.checks_config import Helper
from bk_dynamic.suite.cases import SKIPPED, Marks, unsure
from bk_dynamic.suite.folding import walk_unfolded
from bk_dynamic.suite.helpers import helper_marks
from bk_dynamic.suite.modules import Imported, Modules, Reassigned, Scope
from bk_dynamic.suite.skips import skip_if, skip_of_mark
from bk_dynamic.suite.value_kinds import Defined, External, Mark, Opaque, Param

# Packages whose decorators and values carry no pytest mark.
_PLAIN_PACKAGES = frozenset(
    {
        *sys.stdlib_module_names,
        "torch",
        "numpy",
        "mock",
        "jax",
        "pandas",
        "freezegun",
        "hypothesis",
        "responses",
        "respx",
    }
)
_MARK_MAKERS = frozenset({"mark", "param", "pytestmark", "add_marker", "applymarker"})
_PLAIN = Opaque("")


@cache
def _mark(name: str) -> Mark:
    return Mark(Marks(frozenset([name]), skipped=name == "skip"))


class _InModule(NamedTuple):
    scope: Scope


class Evaluator:
    """Gives literals as themselves, lists and tuples as lists, and all else as one of the value kinds."""

    def __init__(self, modules: Modules, helpers: Mapping[str, Helper]) -> None:
        self._modules, self._helpers = modules, helpers

    def value(self, node: ast.AST, scope: Scope) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return self.name(node.id, scope)
        if isinstance(node, ast.Attribute):
            return self._attribute(self.value(node.value, scope), node.attr, scope)
        if isinstance(node, ast.Call):
            return self._call(node, scope)
        if isinstance(node, ast.List | ast.Tuple):
            return self._joined([self._items(item, scope) for item in node.elts])
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return self._joined([self.value(node.left, scope), self.value(node.right, scope)])
        if isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant) for key in node.keys):
            pairs = zip(node.keys, node.values, strict=True)
            return {key.value: self.value(value, scope) for key, value in pairs if isinstance(key, ast.Constant)}
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return Defined(node, scope)
        return self.opaque([node], scope)

    def name(self, name: str, scope: Scope) -> Any:
        if name in self._helpers:
            return External(name)
        if name not in scope.names:
            if scope.outer:
                return self.name(name, scope.outer)
            if hasattr(builtins, name):
                return External(f"builtins.{name}")
            return Opaque(f"{name} comes from an `import *`") if scope.stars else _PLAIN
        if name not in scope.values:
            scope.values[name] = _PLAIN  # For a name that refers to itself.
            binding = scope.names[name]
            if isinstance(binding, Imported):
                scope.values[name] = self._imported(binding, scope)
            elif isinstance(binding, Reassigned):
                scope.values[name] = self.opaque(binding.nodes, scope)
            else:
                scope.values[name] = self.value(binding, scope)
        return scope.values[name]

    def marks(self, value: Any) -> list[Mark]:
        """What `pytestmark`, `marks=` or a decorator adds."""
        if isinstance(value, list):
            return [mark for item in value for mark in self.marks(item)]
        if isinstance(value, Mark):
            return [value]
        return [Mark(unsure(why))] if (why := self.doubt(value)) else []

    def doubt(self, value: Any) -> str:
        """Why a value could hold or add marks; empty if it cannot."""
        if isinstance(value, Opaque):
            return value.why
        if isinstance(value, Mark | Param):
            return "marks are worked out by code"
        if isinstance(value, list | dict):
            return next(filter(None, map(self.doubt, value.values() if isinstance(value, dict) else value)), "")
        if isinstance(value, External):
            top, _, rest = value.name.partition(".")
            plain = rest.partition(".")[0] not in _MARK_MAKERS if top == "pytest" else top in _PLAIN_PACKAGES
            return "" if plain else f"{value.name} may add marks"
        if isinstance(value, Defined):
            known_as = f"{value.node.name}:{value.node.lineno}"
            if known_as not in value.scope.values:
                value.scope.values[known_as] = ""
                value.scope.values[known_as] = self.opaque([value.node], value.scope).why
            return f"{value.node.name} may add marks" if value.scope.values[known_as] else ""
        return ""

    def opaque(self, nodes: Sequence[ast.AST], scope: Scope) -> Opaque:
        """The value of code that is not followed. It holds no mark if nothing that it names does."""
        for node in (inner for outer in nodes for inner in walk_unfolded(outer)):
            if isinstance(node, ast.Attribute) and node.attr in _MARK_MAKERS:
                return Opaque("marks are worked out by code")
            if isinstance(node, ast.Import | ast.ImportFrom):
                inner = Scope(scope.path, [node])
                if why := self.doubt([self.name(name, inner) for name in inner.names]):
                    return Opaque(why)
            named = isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name))
            if named and (why := self.doubt(self.value(node, scope))):
                return Opaque(why)
        return _PLAIN

    def _imported(self, imported: Imported, scope: Scope) -> Any:
        last = imported.name.rpartition(".")[2]
        if last in self._helpers:
            return External(last)
        top = imported.name.partition(".")[0]
        found = self._modules.find(scope.path, imported) if imported.level or top != "pytest" else None
        if found is None:
            return Opaque(f"{imported.name} may add marks") if imported.level else External(imported.name)
        module = self._modules.scope(found[0])
        value: Any = _InModule(module) if module else Opaque(f"{found[0]} cannot be parsed")
        for name in found[1]:
            value = self._attribute(value, name, scope)
        return value

    def _attribute(self, owner: Any, name: str, scope: Scope) -> Any:
        if name in self._helpers:
            return External(name)
        if isinstance(owner, External):
            if owner.name == "pytest.mark":
                return _mark(name)
            if owner.name == "pytest":
                return External(f"pytest.{name}")
            return self._imported(Imported(f"{owner.name}.{name}"), scope)
        if isinstance(owner, _InModule):
            if name in owner.scope.names:
                return self.name(name, owner.scope)
            found = self._modules.find(owner.scope.path, Imported(name, 1))
            inner = self._modules.scope(found[0]) if found and not found[1] else None
            return _InModule(inner) if inner else Opaque(f"{name} is not found in {owner.scope.path}")
        return owner if isinstance(owner, Mark) else Opaque(self.doubt(owner))

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        function = self.value(node.func, scope)
        if isinstance(function, Mark) and "parametrize" not in function.marks.sure:
            return function._replace(marks=function.marks.plus(skip_of_mark(function.marks, node, scope)))
        name = function.name if isinstance(function, External) else ""
        if name in ("unittest.skip", "unittest.skipIf") and node.args:
            return Mark(SKIPPED if name == "unittest.skip" else skip_if(node.args[0], scope))
        if not (isinstance(function, Mark) or name == "pytest.param" or name in self._helpers):
            as_decorator = self.doubt(function)
            return Opaque(as_decorator) if as_decorator else self.opaque([*node.args, *node.keywords], scope)
        positional = [_PLAIN if isinstance(item, ast.Starred) else self.value(item, scope) for item in node.args]
        named = {keyword.arg or "**": self.value(keyword.value, scope) for keyword in node.keywords}
        if "**" in named or (name != "pytest.param" and any(isinstance(item, ast.Starred) for item in node.args)):
            return Opaque("arguments are unpacked with * or **")
        if isinstance(function, Mark):
            return function._replace(
                parameters=dict(zip(("argnames", "argvalues", "indirect", "ids"), positional, strict=False)) | named
            )
        if name == "pytest.param":
            return Param(positional, self.marks(named.get("marks", [])), named.get("id"))
        return helper_marks(name, self._helpers[name], positional, named)

    def _items(self, node: ast.expr, scope: Scope) -> Any:
        return self.value(node.value, scope) if isinstance(node, ast.Starred) else [self.value(node, scope)]

    def _joined(self, parts: list[Any]) -> Any:
        if all(isinstance(part, list | Mark) for part in parts):  # A described helper may return a list of marks.
            return [item for part in parts for item in (part if isinstance(part, list) else [part])]
        return Opaque(self.doubt(parts))
