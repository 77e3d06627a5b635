"""Follows a change from name to name, and from the code that it reaches to all who used that code's work."""

from collections.abc import Callable, Iterable

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import AS_A_VALUE, label
from bk_dynamic.model.recording import Cause
from bk_dynamic.reuse_tests.mentions import (
    ANY_MODULE,
    NEW_SUBCLASS,
    OWN_NAMES,
    PASSED,
    READS_TYPES,
    as_a_member,
    bare,
    spellings,
)
from bk_dynamic.reuse_tests.reach import BEFORE_THE_TESTS, AtRunTime, Reach
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.statements import Statement
from bk_dynamic.reuse_tests.step_code import StepCode, module_name

_PROPERTIES = frozenset(["property", "cached_property", "setter"])
_KNOW_THEIR_IMPORTS = (log.TEST, log.IMPORT, log.COLLECT, log.SESSION)


class Propagation:
    """Each public method notes a change, and `reach.settle` follows them all.

    Any may raise SyntaxError for a file that cannot be read, or TimeoutError.
    """

    def __init__(self, record: TestRecord, code: StepCode, is_late: Callable[[], bool]) -> None:
        self._record, self._code = record, code
        self.reach = Reach(record, self._follow_work, is_late)
        self.dependency, self._later = self.reach.dependency, self.reach.later
        self.restated: dict[str, Cause] = {}  # Modules in which a statement may now fail, if in no other way.
        self.added: dict[str, frozenset[str]] = {}  # The names that each edited module has gained.

    def _follow_work(self, dependent: str, cause: Cause) -> None:
        kind, *rest = dependent.split("	")
        if kind == log.IMPORT:
            self._later(self._imported, cause, rest[0])
        elif kind in (log.KEPT, log.FILLED):
            self._later(self._kept if kind == log.KEPT else self._filled, cause, *rest)
        elif kind == log.SHARED:
            self.name(rest[0], rest[1], AtRunTime(*cause), top_level=True)

    def module(self, file: str, cause: Cause) -> None:
        self.dependency(label(log.IMPORT, file), Cause(*cause))

    def function(self, file: str, name: str, cause: Cause) -> None:
        self.dependency(label(log.SOURCE, file, name), cause)
        if name in self._record.functions(file):
            self.reach.group(self._record.functions(file)[name], cause)
            self._later(self._kept, cause, file, name)

    def called_anew(self, file: str, name: str, cause: Cause) -> None:
        """Follow what a function sets for good, now that it is called from somewhere else."""
        for effects in self._code.outline(file).functions[name].side_effects:
            self._left_behind(file, effects.shared, (), AtRunTime(*cause))

    def name(self, file: str, name: str, cause: Cause, top_level: bool = False) -> None:
        self._later(self._name, cause, file, name)
        if not (top_level or self._code.stands_alone(file)):
            self._later(self._member, cause, name)

    def module_came_or_went(self, name: str, cause: Cause, is_new: Callable[[str, Statement], bool]) -> None:
        """Reach the statements that imported a module of this name, since they may now fail, or no longer."""
        self.token(f".{name}", cause)
        self.dependency(log.named(name + log.SOUGHT), cause)
        self.failing((each for each in self._code.imports_of(name) if not is_new(*each[:2])), cause)

    def statement(self, file: str, statement: Statement, cause: Cause) -> None:
        self._later(self._statement, cause, file, statement)

    def token(self, token: str, cause: Cause) -> None:
        """Follow a name that may be anything's."""
        self._later(self._token, cause, token)
        self._later(self._member, cause, bare(token))
        self._later(self._taken, cause, "", bare(token))

    def behaviour(self, file: str, name: str, cause: Cause) -> None:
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
        self.passed(file, name, cause)
        is_decorated = any(each.function == name and each.acts for each in outline.statements)
        if is_decorated and name not in self._record.functions(file):
            self.name(file, short, cause)

    def passed(self, file: str, name: str, cause: Cause) -> None:
        short, function = name.rpartition(".")[2], self._code.outline(file).functions.get(name)
        if function and not _PROPERTIES.isdisjoint(function.decorators):  # It is its value that is passed.
            return
        self._later(self._token, cause, f".{short}{PASSED}")
        for importer, _, given in self._code.imports_from(file, short) if short == name else ():
            self._later(self.local, cause, importer, given + PASSED)

    def _imported(self, file: str, cause: Cause) -> None:
        """Follow a module's import. A test can reach it as an attribute of its package, without importing it."""
        for group in () if self._code.stands_alone(file) else self._record.functions(file).values():
            self.reach.group(group, cause)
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
        if not any(self._record.dependents[number].startswith(BEFORE_THE_TESTS) for number in entered):
            cause = AtRunTime(*cause)
        for kept in outline.functions[name].side_effects if name in outline.functions else ():
            self._left_behind(file, kept.shared, (), cause)  # An attribute counts if its object was seen to be shared.
            is_cached = is_cached or short in kept.lazy
        if not is_cached:
            return
        for statement in outline.statements:  # Its callers need not enter it, so they are found by its name.
            if statement.function == name or (name == "<lambda>" and statement.has_lambda):
                self.hand_on_names(file, statement, cause)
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
                self._later(self.local, cause, file, name)
            else:
                self._later(self._anywhere, cause, name)
        for name in attributes:
            self.token(f".{name}", cause)

    def _anywhere(self, name: str, cause: Cause) -> None:
        """Follow an object that code changes, which may belong to any module."""
        self.token(f".{name}", cause)
        for file in self._code.holding(name):
            self._later(self.local, cause, file, name)

    def _statement(self, file: str, statement: Statement, cause: Cause) -> None:
        for function in filter(None, [statement.function, "<lambda>" * statement.has_lambda]):
            self.function(file, function, cause)
            self._later(self.inspected, cause, file, function)
        if statement.part == "signature" and not statement.acts:
            self._signature(file, statement, cause)
        else:
            self.hand_on_names(file, statement, cause)
        if not isinstance(cause, AtRunTime):
            self.run_differently(file, statement, cause)
        elif statement.acts and statement.binds and not statement.function:  # As a test class's parameters, or marks.
            self.reach.dependents(self._record.members(self._record.dependencies.get(label(log.COLLECT, file))), cause)

    def hand_on_names(self, file: str, statement: Statement, cause: Cause) -> None:
        for name in _names_of(statement) | statement.given:
            top_level = statement.top_level or (name in statement.classes[:1] and name not in statement.binds)
            self.name(file, name, cause, top_level)
            if statement.top_level or name in statement.classes[:1]:
                self._as_a_value(file, cause)
        for name in () if isinstance(cause, AtRunTime) else statement.changes:
            self._later(self._anywhere, cause, name)

    def run_differently(self, file: str, statement: Statement, cause: Cause) -> None:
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
        names = _names_of(statement) - (self.added.get(file, frozenset()) if is_plain else frozenset())
        return _binds_a_dunder(statement) or not all(self._code.is_mentioned(file, name) for name in names)

    def inspected(self, file: str, name: str, cause: Cause) -> None:
        if not self._code.is_pytests(file):  # Plugins look at every test's signature.
            self.dependency(label(log.INSPECTED, file, name), cause)
            self._later(self.readers, cause, READS_TYPES, file)

    def _signature(self, file: str, statement: Statement, cause: Cause) -> None:
        """Reach those who can tell without entering the function: it was passed on, or a call was refused."""
        self.passed(file, statement.function, cause)
        if statement.top_level or _binds_a_dunder(statement):
            self.hand_on_names(file, statement, AtRunTime(*cause))
        else:
            self.name(file, statement.function.rpartition(".")[2], AtRunTime(*cause))

    def readers(self, token: str, file: str, cause: Cause) -> None:
        """Reach the code that may read any docstring, type or module, where it has this module at hand."""
        for reader in sorted({each for word in spellings(token) for each in self._code.holding(word)}):
            for user in self._code.outline(reader).users(token):
                self._later(self._with_the_module_at_hand, cause, reader, user, file)

    def _as_a_value(self, file: str, cause: Cause) -> None:
        self._later(self._held_whole, cause, file)

    def _held_whole(self, file: str, cause: Cause) -> None:
        """Reach the code that is handed the whole module, or a package above it, and so may read any of its names."""
        self.local(file, OWN_NAMES, cause)
        if self._code.stands_alone(file):
            return
        *packages, name = file.removesuffix(".py").removesuffix("/__init__").split("/")
        self._later(self.module_as_a_value, cause, name, AS_A_VALUE)
        self._later(self._token, cause, f".{'.'.join([*packages[-1:], name])}{AS_A_VALUE}")
        for package in packages:
            self._later(self.module_as_a_value, cause, package, PASSED)
        self.readers(ANY_MODULE, file, cause)

    def module_as_a_value(self, name: str, use: str, cause: Cause) -> None:
        """Reach the code that uses a module in this way. A package counts only where it is imported by name."""
        if use == AS_A_VALUE:
            self._token(f".{name}{use}", cause)
        for file, _, given in self._code.imports_of(name):
            self._later(self.local, cause, file, given + use)

    def _name(self, file: str, name: str, cause: Cause) -> None:
        self.local(file, name, cause)
        if self._code.stands_alone(file):
            return
        self._later(self._token, cause, f".{name}")
        self._later(self._taken, cause, file, name)

    def _member(self, name: str, cause: Cause) -> None:
        for file in self._code.holding(name):
            self.local(file, as_a_member(name), cause)

    def local(self, file: str, token: str, cause: Cause) -> None:
        outline = self._code.outline(file)
        for user in outline.users(token):
            if not isinstance(user, str):
                self.statement(file, user, cause)
                continue
            if token.endswith(PASSED):
                self.function(file, user, cause)
                continue
            self.behaviour(file, user, cause)
            if token in outline.functions[user].types:  # They can be read without entering the function.
                self._later(self.inspected, cause, file, user)

    def _token(self, token: str, cause: Cause) -> None:
        self.dependency(log.named(token[1:]), cause)
        for file in sorted({file for word in spellings(token) for file in self._code.holding(word)}):
            self.local(file, token, cause)
        for file in self._code.starred:
            self._later(self.local, cause, file, token[1:])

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

    def failing(self, imports_of: Iterable[tuple[str, Statement, str]], cause: Cause) -> None:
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
        self.reach.dependents(
            (n for n in entered if n in importers or not record.dependents[n].startswith(_KNOW_THEIR_IMPORTS)), cause
        )


def _binds_a_dunder(statement: Statement) -> bool:
    return any(name.startswith("__") and name.endswith("__") for name in statement.binds)


def _names_of(statement: Statement) -> set[str]:
    """Return its own names and those of its classes, since whoever has a class can list its members."""
    if statement.function and _binds_a_dunder(statement):
        return set(statement.classes)  # Every class has an __init__; this one is reached by its own class's name.
    return {*statement.binds, *statement.classes}
