"""What conftest.py files, plugins and fixtures can do to the collection."""

import ast
import posixpath
import re
from typing import NamedTuple

from bk_dynamic.suite.cases import Marks, unsure
from bk_dynamic.suite.folding import unfolded
from bk_dynamic.suite.modules import Imported, Scope
from bk_dynamic.suite.parameters import total
from bk_dynamic.suite.value_kinds import Defined, Param
from bk_dynamic.suite.values import Evaluator

_MARKING_HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected")
_COLLECTING_HOOKS = ("pytest_ignore_collect", "pytest_pycollect_makeitem", "pytest_pycollect_makemodule")


class Effects(NamedTuple):
    hooked: Marks = Marks()  # Marks that hooks may add, to any test of the session.
    by_fixture: Marks = Marks()  # Marks that parameters of fixtures may add.
    parametrised: bool = False  # Fixtures or hooks may add to the tests' ids.
    automatic: bool = False  # They may do so for a test that asks for no fixture.
    doubt: str = ""
    deselects: bool = False  # The doubt is about every test of the session.

    def plus(self, other: "Effects") -> "Effects":
        return Effects(
            self.hooked.plus(other.hooked),
            self.by_fixture.plus(other.by_fixture),
            self.parametrised or other.parametrised,
            self.automatic or other.automatic,
            self.doubt or other.doubt,
            self.deselects or other.deselects,
        )


def effects_of(scope: Scope, evaluator: Evaluator) -> Effects:
    effects = Effects()
    for name, binding in scope.names.items():
        if isinstance(binding, Imported) and (scope.path.endswith("conftest.py") or not name.startswith("_")):
            value = evaluator.name(name, scope) if binding.level or "." in binding.name else None
            if isinstance(value, Defined):
                effects = effects.plus(_of_function(name, value, evaluator))
        elif isinstance(binding, ast.FunctionDef | ast.AsyncFunctionDef) and not name.startswith("test"):
            effects = effects.plus(_of_function(name, Defined(binding, scope), evaluator))
    return effects


def _of_function(name: str, function: Defined, evaluator: Evaluator) -> Effects:
    where = f"{name} in {function.scope.path}"
    if name.startswith("pytest_"):
        function = function._replace(node=unfolded(function.node))
    if name in _COLLECTING_HOOKS:
        return Effects(doubt=f"{where} changes what is collected")
    if name in _MARKING_HOOKS:
        return _of_hook(where, function, evaluator)
    if name == "pytest_configure" and re.search(r"markexpr.{0,3} [+]?= |'markexpr',", ast.unparse(function.node)):
        return Effects(doubt=f"{where} sets -m", deselects=True)
    if name == "pytest_generate_tests":
        marks = unsure(f"{where} may add marks") if evaluator.doubt(function) else Marks()
        return Effects(by_fixture=marks, parametrised=True)
    for decorator in function.node.decorator_list:
        keywords = {keyword.arg: keyword.value for keyword in getattr(decorator, "keywords", ())}
        if "params" in keywords:
            values = evaluator.value(keywords["params"], function.scope)
            each = values if isinstance(values, list) else [values]
            found = total([m for v in each for m in (v.marks if isinstance(v, Param) else evaluator.marks(v))])
            marks = Marks(maybe=found.sure | found.maybe, why=f"the fixture {where} marks its parameters")
            return Effects(
                by_fixture=marks if marks.maybe else Marks(), parametrised=True, automatic="autouse" in keywords
            )
    return Effects()


def _of_hook(where: str, function: Defined, evaluator: Evaluator) -> Effects:
    """What a hook does to the marks. A hook that only adds `skip`, as most do, leaves every other mark certain."""
    names: set[str] = set()
    doubt = ""
    local = Scope(function.scope.path, function.node.body, function.scope)
    for node in ast.walk(function.node):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "items[:]":
            doubt = doubt if ast.unparse(node.value).startswith("sorted(") else f"{where} deselects tests"
        if not isinstance(node, ast.Call):
            continue
        called = ast.unparse(node.func)
        if called.endswith(("pytest_deselected", "items.remove", "items.pop", "items.clear")):
            doubt = f"{where} deselects tests"
        elif called.endswith(".add_marker") and node.args:
            value = evaluator.value(node.args[0], local)
            marks = Marks(frozenset([value])) if isinstance(value, str) else total(evaluator.marks(value))
            names |= marks.sure | marks.maybe or {"*"}
        elif any(isinstance(item, ast.Name) and item.id in ("item", "items") for item in node.args):
            names |= {"*"} if evaluator.doubt(evaluator.value(node.func, local)) else set()
    return Effects(
        Marks(maybe=frozenset(names), why=f"{where} adds marks" if names else ""), doubt=doubt, deselects=bool(doubt)
    )


def ignored_by(scope: Scope, name: str, evaluator: Evaluator) -> list[str] | None:
    """Patterns for what a list such as `collect_ignore` leaves out, or None if code works them out."""
    values = evaluator.name(name, scope)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        return None
    return [posixpath.normpath(posixpath.join(posixpath.dirname(scope.path), value)) for value in values]
