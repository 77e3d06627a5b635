"""Follows a change from name to name, and from the code that it reaches to all who used that code's work."""

import builtins
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import AS_A_VALUE, label
from bk_dynamic.model.recording import Cause
from bk_dynamic.reuse_tests.mentions import (
    ANY_MODULE,
    NEW_SUBCLASS,
    OWN_NAMES,
    PASSED,
    READS_DOCSTRINGS,
    READS_TYPES,
    as_a_member,
    bare,
    spellings,
)
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Edit
from bk_dynamic.reuse_tests.statements import Statement
from bk_dynamic.reuse_tests.step_code import StepCode, module_name

_PROPERTIES = frozenset(["property", "cached_property", "setter"])
_KNOW_THEIR_IMPORTS = (log.TEST, log.IMPORT, log.COLLECT, log.SESSION)
_BEFORE_THE_TESTS = (log.IMPORT, log.COLLECT, log.SESSION, log.FILLED)


class _AtRunTime(Cause):
    """The cause of a change that no import can notice, such as a value that a test sets later.

    Statements still hand its names on, but a package that merely registers a class is not imported any differently.
    """


class Propagation:
    """Each public method notes a change, and `settle` follows them all.

    Any may raise SyntaxError for a file that cannot be read, or TimeoutError.
    """

    def __init__(self, record: TestRecord, code: StepCode, is_late: Callable[[], bool]) -> None:
        self._record, self._code, self._is_late = record, code, is_late
        self.reached: dict[int, Cause] = {}  # By the dependent's number.
        self.restated: dict[str, Cause] = {}  # Modules in which a statement may now fail, if in no other way.
        self._tests_reached = 0
        self._added: dict[str, frozenset[str]] = {}  # The names that each edited module has gained.
        self._followed: set[tuple[int, type]] = set()
        self._waiting: deque[Callable[[], object]] = deque()
        self._done: set[tuple[object, ...]] = set()

    @property
    def whole(self) -> Cause | None:
        return self.reached.get(self._record.numbers.get(log.SESSION, -1))

    @property
    def reaches_every_test(self) -> bool:
        return 0 < len(self._record.tests) == self._tests_reached

    def settle(self) -> None:
        """Follow all that is noted, or as much as it takes to reach every test."""
        while self._waiting and not self.whole and not self.reaches_every_test:
            self.check_deadline()
            self._waiting.popleft()()

    def check_deadline(self) -> None:
        if self._is_late():
            raise TimeoutError

    def _later(self, method: Callable[..., object], cause: Cause, *what: object) -> None:
        if (task := (method.__name__, type(cause), *what)) not in self._done:
            self._done.add(task)
            # What the record alone says comes first, since it may reach every test before any module is parsed.
            add = self._waiting.appendleft if method == self._group else self._waiting.append
            add(partial(method, *what, cause))

    def dependency(self, text: str, cause: Cause) -> None:
        """Reach all who touched it, and the dependency itself if it is a dependent."""
        if text in self._record.numbers:
            self._dependents([self._record.numbers[text]], cause)
        elif text in self._record.dependencies:
            self._later(self._group, cause, self._record.dependencies[text])

    def module(self, file: str, cause: Cause) -> None:
        self.dependency(label(log.IMPORT, file), Cause(*cause))

    def edit(self, file: str, edit: Edit) -> None:
        entered, self._added[file] = self._record.functions(file), edit.added
        if edit.reordered:
            self.module(file, Cause(f"it imports {file}, whose statements are in another order", file))
        strays = [name for name in entered if name not in edit.known and name not in ("", "<lambda>")]
        for name in (*edit.bodies, *(() if edit.is_only_docstrings else strays)):
            cause = Cause(f"{name.replace('.<locals>', '')} in {file} changed", file)
            self._behaviour(file, name, cause)
            if name == "__getattr__":  # Every import from the module enters it, which is not recorded.
                self.module(file, cause)
        for statement in edit.statements:
            what = statement.function or ".".join(dict.fromkeys([*statement.classes, *sorted(statement.binds)[:1]]))
            what = f"the docstring of {what}" if statement.part == "docstring" else what
            cause = Cause(f"{what or 'a statement'} in {file} changed", file)
            if statement.source and statement.given and statement.given <= edit.added:
                self._new_import(file, statement, cause)
            else:
                self.statement(file, statement, cause)
        for name in sorted(edit.gone):
            self._failing(self._code.imports_from(file, name), Cause(f"{name} in {file} is gone", file))
        for name in sorted(edit.removed)[:1]:  # A pickle or an entry point may name it.
            self.module(file, Cause(f"it imports {file}, which no longer defines {name}", file))

    def function(self, file: str, name: str, cause: Cause) -> None:
        self.dependency(label(log.SOURCE, file, name), cause)
        if name in self._record.functions(file):
            self._later(self._group, cause, self._record.functions(file)[name])
            self._later(self._kept, cause, file, name)

    def called_anew(self, file: str, name: str, cause: Cause) -> None:
        """Follow what a function sets for good, now that it is called from somewhere else."""
        for effects in self._code.outline(file).functions[name].side_effects:
            self._left_behind(file, effects.shared, (), _AtRunTime(*cause))

    def name(self, file: str, name: str, cause: Cause, top_level: bool = False) -> None:
        self._later(self._name, cause, file, name)
        if not (top_level or self._code.stands_alone(file)):
            self._later(self._member, cause, name)

    def module_came_or_went(self, name: str, cause: Cause, is_new: Callable[[str, Statement], bool]) -> None:
        """Reach the statements that imported a module of this name, since they may now fail, or no longer."""
        self.token(f".{name}", cause)
        self.dependency(log.named(name + log.SOUGHT), cause)
        self._failing((each for each in self._code.imports_of(name) if not is_new(*each[:2])), cause)

    def statement(self, file: str, statement: Statement, cause: Cause) -> None:
        self._later(self._statement, cause, file, statement)

    def token(self, token: str, cause: Cause) -> None:
        """Follow a name that may be anything's."""
        self._later(self._token, cause, token)
        self._later(self._member, cause, bare(token))
        self._later(self._taken, cause, "", bare(token))

    def _group(self, group: int, cause: Cause) -> None:
        self._dependents(self._record.members(group), cause)

    def _dependents(self, numbers: Iterable[int], cause: Cause) -> None:
        record = self._record
        for number in numbers:
            is_over = isinstance(cause, _AtRunTime) and record.dependents[number].startswith(_BEFORE_THE_TESTS)
            if not is_over and (number, type(cause)) not in self._followed:
                self._followed.add((number, type(cause)))
                self._tests_reached += number < len(record.tests) and number not in self.reached
                self.reached.setdefault(number, Cause(*cause))
                kind, *rest = record.dependents[number].split("\t")
                if record.dependents[number] in record.dependencies:
                    self._later(self._group, cause, record.dependencies[record.dependents[number]])
                if kind == log.IMPORT:
                    self._later(self._imported, cause, rest[0])
                elif kind in (log.KEPT, log.FILLED):
                    self._later(self._kept if kind == log.KEPT else self._filled, cause, *rest)
                elif kind == log.SHARED:
                    self.name(rest[0], rest[1], _AtRunTime(*cause), top_level=True)

    def _new_import(self, file: str, statement: Statement, cause: Cause) -> None:
        """Follow a name that a module did not have. Nothing relied on it, but it may hide a builtin or another's."""
        for name in statement.given:
            if hasattr(builtins, name) or file in self._code.starred:
                self._later(self._local, cause, file, name)
            for user in (user for user in self._code.starred if module_name(file) in self._code.outline(user).taking):
                self._later(self._local, cause, user, name)
        self._later(self._module_as_a_value, cause, module_name(file), AS_A_VALUE)
        self._run_differently(file, statement, cause)

    def _behaviour(self, file: str, name: str, cause: Cause) -> None:
        """Reach all who ran a function that now does something else, and all who may have had it compiled."""
        self.function(file, name, cause)
        self._later(self._compiled, cause, file, name.partition(".<locals>")[0])
        if ".<locals>" in name and name not in self._record.functions(file):
            self.dependency(label(log.SOURCE, file, name.partition(".<locals>")[0]), cause)

    def _compiled(self, file: str, name: str, cause: Cause) -> None:
        """Follow a function into the calls that it is passed to. A compiler runs it without Python entering it."""
        outline, short = self._code.outline(file), name.rpartition(".")[2]
        if name not in outline.functions or self._code.stands_alone(file):
            return
        self._passed(file, name, cause)
        is_decorated = any(each.function == name and each.acts for each in outline.statements)
        if is_decorated and name not in self._record.functions(file):
            self.name(file, short, cause)

    def _passed(self, file: str, name: str, cause: Cause) -> None:
        short, function = name.rpartition(".")[2], self._code.outline(file).functions.get(name)
        if function and not _PROPERTIES.isdisjoint(function.decorators):  # It is its value that is passed.
            return
        self._later(self._token, cause, f".{short}{PASSED}")
        for importer, _, given in self._code.imports_from(file, short) if short == name else ():
            self._later(self._local, cause, importer, given + PASSED)

    def _imported(self, file: str, cause: Cause) -> None:
        """Follow a module's import. A test can reach it as an attribute of its package, without importing it."""
        for group in () if self._code.stands_alone(file) else self._record.functions(file).values():
            self._later(self._group, cause, group)
        for statement in self._code.outline(file).statements:
            for name in statement.changes:
                self._later(self._anywhere, cause, name)
            for name in statement.binds if statement.acts and statement.top_level else ():
                self.name(file, name, cause, top_level=True)
        if not self._code.is_pytests(file):
            self.token(f".{module_name(file)}", cause)

    def _kept(self, file: str, name: str, cause: Cause) -> None:
        """Follow what a function left behind, which may now be different."""
        outline, short = self._code.outline(file), name.rpartition(".")[2]
        is_cached = label(log.CACHED, file, name) in self._record.dependencies
        entered = self._record.members(self._record.functions(file).get(name))
        if not any(self._record.dependents[number].startswith(_BEFORE_THE_TESTS) for number in entered):
            cause = _AtRunTime(*cause)
        for kept in outline.functions[name].side_effects if name in outline.functions else ():
            self._left_behind(file, kept.shared, (), cause)  # An attribute counts if its object was seen to be shared.
            is_cached = is_cached or short in kept.lazy
        if not is_cached:
            return
        for statement in outline.statements:  # Its callers need not enter it, so they are found by its name.
            if statement.function == name or (name == "<lambda>" and statement.has_lambda):
                self._hand_on_names(file, statement, cause)
        if not short.startswith(("__", "<")):
            self.name(file, short, cause)
        if ".<locals>." in name:  # They know it by whatever name the function around it gave it.
            self.function(file, name.rpartition(".<locals>.")[0], cause)

    def _filled(self, file: str, name: str, cause: Cause) -> None:
        function = self._code.outline(file).functions.get(name)
        for kept in function.side_effects if function else ():
            self._left_behind(file, kept.shared, kept.filled, cause)

    def _left_behind(self, file: str, shared: Iterable[str], attributes: Iterable[str], cause: Cause) -> None:
        for name in shared:
            if self._code.stands_alone(file):
                self._later(self._local, cause, file, name)
            else:
                self._later(self._anywhere, cause, name)
        for name in attributes:
            self.token(f".{name}", cause)

    def _anywhere(self, name: str, cause: Cause) -> None:
        """Follow an object that code changes, which may belong to any module."""
        self.token(f".{name}", cause)
        for file in self._code.holding(name):
            self._later(self._local, cause, file, name)

    def _statement(self, file: str, statement: Statement, cause: Cause) -> None:
        if statement.part == "exports":
            self._exports(file, cause)
            return
        if statement.part == "docstring" and not statement.acts:
            self._docstring(file, statement, cause)
            return
        if statement.part == "annotations" and not statement.acts:
            self._annotations(file, statement.function, cause)
            return
        for function in filter(None, [statement.function, "<lambda>" * statement.has_lambda]):
            self.function(file, function, cause)
            self._later(self._inspected, cause, file, function)
        if statement.part == "signature" and not statement.acts:
            self._signature(file, statement, cause)
        else:
            self._hand_on_names(file, statement, cause)
        if not isinstance(cause, _AtRunTime):
            self._run_differently(file, statement, cause)
        elif statement.acts and not statement.function and self._code.is_pytests(file):  # As a class's parameters.
            self.module(file, cause)

    def _hand_on_names(self, file: str, statement: Statement, cause: Cause) -> None:
        for name in _names_of(statement) | statement.given:
            top_level = statement.top_level or (name in statement.classes[:1] and name not in statement.binds)
            self.name(file, name, cause, top_level)
            if statement.top_level or name in statement.classes[:1]:
                self._as_a_value(file, cause)
        for name in statement.changes:
            self._later(self._anywhere, cause, name)

    def _run_differently(self, file: str, statement: Statement, cause: Cause) -> None:
        """Follow what a statement does when its module is imported, beyond binding its names."""
        if statement.bases and not statement.part:
            self._later(self._subclassed, cause)
        if statement.source:  # A Python that a test starts may look at what the module loads.
            self.dependency(log.named("modules"), cause)
        self.restated.setdefault(file, cause)
        if statement.acts or self._code.is_pytests(file) or self._has_unknown_users(file, statement):
            self.module(file, cause)

    def _subclassed(self, cause: Cause) -> None:
        """Reach the code that lists a class's subclasses, or reads where they sign up."""
        self.token(NEW_SUBCLASS, cause)
        for file, name in self._code.subclass_hooks():
            self._filled(file, name, cause)

    def _has_unknown_users(self, file: str, statement: Statement) -> bool:
        """Say whether Python or a library may find what a statement binds, since it is a dunder or no code names it.

        A new variable or function is found only by those who hold its whole module, and they are followed anyway.
        """
        if statement.part or statement.binds == {"__version__"}:
            return False
        is_plain = statement.top_level and not statement.classes
        names = _names_of(statement) - (self._added.get(file, frozenset()) if is_plain else frozenset())
        return _binds_a_dunder(statement) or not all(self._code.is_mentioned(file, name) for name in names)

    def _annotations(self, file: str, name: str, cause: Cause) -> None:
        """Reach those who read a function's types. They mean nothing to its callers, unless a library has seen them."""
        self.restated.setdefault(file, cause)
        self._inspected(file, name, cause)
        if label(log.INSPECTED, file, name) in self._record.dependencies:
            self.function(file, name, cause)

    def _inspected(self, file: str, name: str, cause: Cause) -> None:
        if not self._code.is_pytests(file):  # Plugins look at every test's signature.
            self.dependency(label(log.INSPECTED, file, name), cause)
            self._later(self._readers, cause, READS_TYPES, file)

    def _signature(self, file: str, statement: Statement, cause: Cause) -> None:
        """Reach those who can tell without entering the function: it was passed on, or a call was refused."""
        self._passed(file, statement.function, cause)
        if statement.top_level or _binds_a_dunder(statement):
            self._hand_on_names(file, statement, _AtRunTime(*cause))
        else:
            self.name(file, statement.function.rpartition(".")[2], _AtRunTime(*cause))

    def _docstring(self, file: str, statement: Statement, cause: Cause) -> None:
        """Reach those who may read a docstring that no decorator is given."""
        if self._code.may_read_docstrings(statement.bases):
            self.restated.setdefault(file, cause)
            self._hand_on_names(file, replace(statement, binds=frozenset()), _AtRunTime(*cause))
        for owner in (statement.function.rpartition(".")[2], *statement.classes, module_name(file)):
            self.dependency(log.named(owner + log.DOCSTRING), cause)
        self.dependency(log.named("__doc__"), cause)
        self.dependency(label(log.COLLECT, file), cause)  # It may be a doctest.
        if statement.function:
            self._passed(file, statement.function, cause)
        elif not statement.classes:
            self._later(self._local, cause, file, "__doc__")
        self._readers(READS_DOCSTRINGS, file, cause)

    def _readers(self, token: str, file: str, cause: Cause) -> None:
        """Reach the code that may read any docstring, type or module, where it has this module at hand."""
        for reader in sorted({each for word in spellings(token) for each in self._code.holding(word)}):
            for user in self._code.outline(reader).users(token):
                self._later(self._with_the_module_at_hand, cause, reader, user, file)

    def _exports(self, file: str, cause: Cause) -> None:
        self._later(self._local, cause, file, "__all__")
        self._later(self._token, cause, ".__all__")
        for importer in self._code.starred:
            if module_name(file) in self._code.outline(importer).taking or importer.endswith("__init__.py"):
                self.module(importer, cause)
        self._later(self._module_as_a_value, cause, module_name(file), AS_A_VALUE)

    def _as_a_value(self, file: str, cause: Cause) -> None:
        self._later(self._held_whole, cause, file)

    def _held_whole(self, file: str, cause: Cause) -> None:
        """Reach the code that is handed the whole module, or a package above it, and so may read any of its names."""
        self._local(file, OWN_NAMES, cause)
        if self._code.stands_alone(file):
            return
        *packages, name = file.removesuffix(".py").removesuffix("/__init__").split("/")
        self._later(self._module_as_a_value, cause, name, AS_A_VALUE)
        self._later(self._token, cause, f".{'.'.join([*packages[-1:], name])}{AS_A_VALUE}")
        for package in packages:
            self._later(self._module_as_a_value, cause, package, PASSED)
        self._readers(ANY_MODULE, file, cause)

    def _module_as_a_value(self, name: str, use: str, cause: Cause) -> None:
        """Reach the code that uses a module in this way. A package counts only where it is imported by name."""
        if use == AS_A_VALUE:
            self._token(f".{name}{use}", cause)
        for file, _, given in self._code.imports_of(name):
            self._later(self._local, cause, file, given + use)

    def _name(self, file: str, name: str, cause: Cause) -> None:
        self._local(file, name, cause)
        if self._code.stands_alone(file):
            return
        self._later(self._token, cause, f".{name}")
        self._later(self._taken, cause, file, name)

    def _member(self, name: str, cause: Cause) -> None:
        for file in self._code.holding(name):
            self._local(file, as_a_member(name), cause)

    def _local(self, file: str, token: str, cause: Cause) -> None:
        outline = self._code.outline(file)
        for user in outline.users(token):
            if not isinstance(user, str):
                self.statement(file, user, cause)
                continue
            if token.endswith(PASSED):
                self.function(file, user, cause)
                continue
            self._behaviour(file, user, cause)
            if token in outline.functions[user].types:  # They can be read without entering the function.
                self._later(self._inspected, cause, file, user)

    def _token(self, token: str, cause: Cause) -> None:
        self.dependency(log.named(token[1:]), cause)
        for file in sorted({file for word in spellings(token) for file in self._code.holding(word)}):
            self._local(file, token, cause)
        for file in self._code.starred:
            self._later(self._local, cause, file, token[1:])

    def _taken(self, origin: str, name: str, cause: Cause) -> None:
        """Follow a name into the modules that import it. `origin` is empty if it may be any module's."""
        for file, statement, given in self._code.imports_from(origin, name):
            if statement.top_level:
                self._as_a_value(file, cause)
                self._later(self._name, cause, file, given)
                if self._code.is_pytests(file) and not self._code.outline(file).users(given):
                    self.module(file, cause)  # It is there for pytest to find, as a fixture or a test.
            else:
                self.statement(file, statement, cause)

    def _failing(self, imports_of: Iterable[tuple[str, Statement, str]], cause: Cause) -> None:
        for file, statement, _ in imports_of:
            if statement.part != "types":
                self.module(file, cause)

    def _with_the_module_at_hand(self, file: str, user: str | Statement, changed: str, cause: Cause) -> None:
        """Reach those who ran a function or a statement, and who also import the changed module."""
        record, importers = self._record, self._code.importers(changed)
        if not isinstance(user, str):
            if record.numbers.get(label(log.IMPORT, file)) in importers:
                self.statement(file, user, cause)
            return
        entered = record.members(record.functions(file).get(user))
        self._dependents(
            (n for n in entered if n in importers or not record.dependents[n].startswith(_KNOW_THEIR_IMPORTS)), cause
        )


def _binds_a_dunder(statement: Statement) -> bool:
    return any(name.startswith("__") and name.endswith("__") for name in statement.binds)


def _names_of(statement: Statement) -> set[str]:
    """Return its own names and those of its classes, since whoever has a class can list its members."""
    if statement.function and _binds_a_dunder(statement):
        return set(statement.classes)  # Every class has an __init__; this one is reached by its own class's name.
    return {*statement.binds, *statement.classes}
