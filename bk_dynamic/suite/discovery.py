"""The tests in one file, found as pytest would find them."""

import ast
from collections.abc import Iterator
from typing import Any

from bk_dynamic.injob.python_source import called_name
from bk_dynamic.suite.cases import Case, Marks, Test, unsure
from bk_dynamic.suite.conftests import Effects, effects_of
from bk_dynamic.suite.folding import unfolded
from bk_dynamic.suite.ini import Ini, matches_name
from bk_dynamic.suite.modules import Imported, Modules, Scope
from bk_dynamic.suite.parameters import cases_of, parameter_names, without_ids
from bk_dynamic.suite.skips import skip_in_body
from bk_dynamic.suite.value_kinds import Defined, External, Mark, Opaque
from bk_dynamic.suite.values import Evaluator

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_FOREIGN_BASE = "its class has a base from outside the repository, which may or may not be a TestCase"


def discover(path: str, modules: Modules, evaluator: Evaluator, ini: Ini, effects: Effects) -> list[Test]:
    try:
        module = modules.parse(path)
        scope = Scope(path, module.body)
        finder = _Finder(path, evaluator, ini, effects.plus(effects_of(scope, evaluator)))
        starred = [
            each for star in scope.stars if (found := modules.find(path, star)) and (each := modules.scope(found[0]))
        ]
        lenders = [] if "pytestmark" in scope.names else [each for each in starred if "pytestmark" in each.names][-1:]
        marks = [mark for each in lenders for mark in finder.pytestmark(each)]
        tests = list(finder.members([scope], (), [*marks, Mark(skip_in_body(module.body, scope))], "", False))
        for source in starred:
            if any(matches_name(ini.python_functions + ini.python_classes, name) for name in source.names):
                tests.append(_unreadable(path, ("*",), f"it takes tests from {source.path} with `import *`"))
        scope.values.clear()  # They point back at the scope, and the garbage collector is off.
        return tests
    except SyntaxError as error:
        return [_unreadable(path, (), f"it cannot be parsed: {error.msg} (line {error.lineno or 1})")]
    except RecursionError:
        return [_unreadable(path, (), "its code nests too deeply to follow")]


def _unreadable(path: str, names: tuple[str, ...], why: str) -> Test:
    return Test(path, names, (Case(None, unsure(why)),), why, may_be_none=True)


class _Finder:
    def __init__(self, path: str, evaluator: Evaluator, ini: Ini, effects: Effects) -> None:
        self.path, self.evaluator, self.ini, self.effects = path, evaluator, ini, effects

    def members(
        self, scopes: list[Scope], names: tuple[str, ...], outer: list[Mark], doubt: str, unittest: bool
    ) -> Iterator[Test]:
        """The tests in a module or a class. `scopes` are a module, or a class and then its bases."""
        switch = next((scope for scope in scopes if "__test__" in scope.names), None)
        if switch and self.evaluator.name("__test__", switch) is False:
            return
        marks = [mark for scope in scopes if "pytestmark" in scope.names for mark in self.pytestmark(scope)] + outer
        seen = set()
        for scope in scopes:
            for name, binding in scope.names.items():
                as_function = name.startswith("test") if unittest else matches_name(self.ini.python_functions, name)
                as_class = isinstance(binding, ast.ClassDef) or matches_name(self.ini.python_classes, name)
                if name in seen or not (as_function or as_class):
                    continue
                seen.add(name)
                why = doubt or ("it is defined or changed under a condition" if name in scope.conditional else "")
                value = self.evaluator.name(name, scope)
                if isinstance(value, Defined) and isinstance(value.node, ast.ClassDef):
                    yield from self._class(value, (*names, name), marks, why)
                elif isinstance(value, Defined) and as_function:
                    yield from self._function(value, (*names, name), marks, why)
                elif (
                    isinstance(value, Opaque) and isinstance(binding, ast.Call | ast.Lambda | Imported) and as_function
                ):
                    yield _unreadable(self.path, (*names, name), "it is made by code, and may or may not be a test")

    def pytestmark(self, scope: Scope) -> list[Mark]:
        return self.evaluator.marks(self.evaluator.name("pytestmark", scope))

    def _decorators(self, defined: Defined) -> list[Mark]:
        values = [self.evaluator.value(node, defined.scope) for node in reversed(defined.node.decorator_list)]
        return self.evaluator.marks(values)

    def _class(self, defined: Defined, names: tuple[str, ...], outer: list[Mark], doubt: str) -> Iterator[Test]:
        lineage, foreign = self._lineage(defined, 0)
        unittest = any(map(_is_test_case, foreign))
        unknown_base = self.evaluator.doubt([base for base in foreign if not _is_test_case(base)])
        if not unittest and not matches_name(self.ini.python_classes, names[-1]):
            if not unknown_base:
                return
            doubt = doubt or _FOREIGN_BASE
        scopes = [Scope(each.scope.path, each.node.body, each.scope) for each in lineage]
        if not unittest and any("__init__" in scope.names or "__new__" in scope.names for scope in scopes):
            return
        members = {name: node for scope in reversed(scopes) for name, node in scope.names.items()}
        if foreign and any(_decorated(node, "abstractmethod") for node in members.values()):
            return
        if not unittest and any(_decorated(each.node, "dataclass") for each in lineage):
            return
        marks = [mark for each in lineage for mark in self._decorators(each)]
        marks += [Mark(unsure(unknown_base))] if unknown_base else []
        if len(lineage) > 1 and sum(mark.parameters is not None for mark in marks) > 1:
            marks.append(Mark(Marks(), cases=[Case(None, Marks())]))  # Versions of pytest order these ids differently.
        around = self.effects
        for scope in scopes:
            self.effects = self.effects.plus(effects_of(scope, self.evaluator))
        yield from self.members(scopes, names, marks + outer, doubt, unittest)
        self.effects = around
        for scope in scopes:
            scope.values.clear()

    def _lineage(self, defined: Defined, depth: int) -> tuple[list[Defined], list[Any]]:
        """The class and its bases in this repository, nearest first, and the bases outside it."""
        lineage, foreign = [defined], []
        for node in getattr(defined.node, "bases", ()):
            base = self.evaluator.value(node, defined.scope)
            if isinstance(base, Defined) and base.node is not defined.node and depth < 16:
                more, others = self._lineage(base, depth + 1)
                lineage = [each for each in lineage if each not in more] + more
                foreign += others
            else:
                foreign.append(base)
        return lineage, foreign

    def _function(self, defined: Defined, names: tuple[str, ...], outer: list[Mark], doubt: str) -> Iterator[Test]:
        defined = defined._replace(node=unfolded(defined.node))
        node = defined.node
        assert isinstance(node, _Function)
        if _decorated(node, "fixture"):
            return
        marks = [*self._decorators(defined), *outer, Mark(skip_in_body(node.body, _without_locals(defined)))]
        cases, effects = cases_of(marks, self.evaluator), self.effects
        if effects.parametrised and (effects.automatic or _uses_fixtures(node, marks)):
            cases = without_ids([Case(None, case.marks.plus(effects.by_fixture)) for case in cases])
        if effects.hooked.maybe:
            cases = [Case(case.id, case.marks.plus(effects.hooked)) for case in cases]
        yield Test(self.path, names, tuple(cases), doubt or effects.doubt, may_be_none=doubt == _FOREIGN_BASE)


def _without_locals(function: Defined) -> Scope:
    """A function's scope, in which its parameters and early variables no longer mean the module's constants."""
    scope = Scope(function.scope.path, (), function.scope)
    parameters = getattr(getattr(function.node, "args", None), "args", ())
    targets = (target for node in function.node.body if isinstance(node, ast.Assign) for target in node.targets)
    names = [*(each.arg for each in parameters), *(each.id for each in targets if isinstance(each, ast.Name))]
    scope.names = dict.fromkeys(names, function.node)
    return scope


def _decorated(node: object, name: str) -> bool:
    return name in map(called_name, getattr(node, "decorator_list", ()))


def _is_test_case(base: Any) -> bool:
    return isinstance(base, External) and base.name.endswith("TestCase")


def _uses_fixtures(node: _Function, marks: list[Mark]) -> bool:
    given = [name for mark in marks if mark.parameters for name in parameter_names(mark.parameters)]
    wanted = [
        argument.arg for argument in (*node.args.args, *node.args.kwonlyargs) if argument.arg not in ("self", "cls")
    ]
    return any(name not in given for name in wanted) or any("usefixtures" in mark.marks.sure for mark in marks)
