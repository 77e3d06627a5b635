"""Follows a change from name to name, and from the code that it reaches to all who used that code's work."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import AS_A_VALUE, label
from bk_dynamic.model.recording import Cause
from bk_dynamic.reuse_tests.mentions import HELD, NEW_SUBCLASS, READS_TYPES, as_a_member, bare, spellings
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.statements import Statement
from bk_dynamic.reuse_tests.step_code import StepCode, module_name


class Propagation:
    """Each method notes a change; `settle` follows them all. It raises SyntaxError for a file that it cannot read."""

    def __init__(self, record: TestRecord, code: StepCode) -> None:
        self._record, self._code = record, code
        self.reached: dict[int, Cause] = {}  # By the dependent's number.
        self.restated: dict[str, Cause] = {}  # Modules in which a statement may now fail, if in no other way.
        self._waiting: deque[Callable[[], object]] = deque()
        self._done: set[tuple[object, ...]] = set()

    @property
    def whole(self) -> Cause | None:
        return self.reached.get(self._record.numbers.get(log.SESSION, -1))

    def settle(self) -> None:
        while self._waiting and not self.whole:
            self._waiting.popleft()()

    def _later(self, method: Callable[..., object], cause: Cause, *what: object) -> None:
        if (method.__name__, *what) not in self._done:
            self._done.add((method.__name__, *what))
            self._waiting.append(partial(method, *what, cause))

    def dependency(self, text: str, cause: Cause) -> None:
        """All who touched it, and the thing itself if it is a dependent."""
        if text in self._record.numbers:
            self._dependents([self._record.numbers[text]], cause)
        elif text in self._record.dependencies:
            self._later(self._group, cause, self._record.dependencies[text])

    def module(self, file: str, cause: Cause) -> None:
        self.dependency(label(log.IMPORT, file), cause)

    def function(self, file: str, name: str, cause: Cause) -> None:
        if name in self._record.functions(file):
            self._later(self._group, cause, self._record.functions(file)[name])
            self._later(self._kept, cause, file, name)

    def name(self, file: str, name: str, cause: Cause, top_level: bool = False) -> None:
        self._later(self._name, cause, file, name)
        if not (top_level or self._code.stands_alone(file)):
            self._later(self._member, cause, name)

    def module_gone(self, name: str, cause: Cause) -> None:
        """A module has come or gone, so a statement that imports it may fail, or no longer."""
        self.token(f".{name}", cause)
        self._failing(self._code.imports_of(name), cause)

    def name_gone(self, file: str, name: str, cause: Cause) -> None:
        self._failing(self._code.imports_from(file, name), cause)

    def statement(self, file: str, statement: Statement, cause: Cause) -> None:
        self._later(self._statement, cause, file, statement)

    def token(self, token: str, cause: Cause) -> None:
        """A name that may be anything's."""
        self._later(self._token, cause, token)
        self._later(self._member, cause, bare(token))
        self._later(self._taken, cause, "", bare(token))

    def _group(self, group: int, cause: Cause) -> None:
        self._dependents(self._record.members(group), cause)

    def _dependents(self, numbers: Iterable[int], cause: Cause) -> None:
        record = self._record
        for number in numbers:
            if number not in self.reached:
                self.reached[number] = cause
                kind, *rest = record.dependents[number].split("\t")
                if record.dependents[number] in record.dependencies:
                    self._later(self._group, cause, record.dependencies[record.dependents[number]])
                if kind == log.IMPORT:
                    self._later(self._imported, cause, rest[0])
                elif kind in (log.KEPT, log.FILLED):
                    self._later(self._kept if kind == log.KEPT else self._filled, cause, *rest)

    def _imported(self, file: str, cause: Cause) -> None:
        """A test can reach a module as an attribute of its package, without ever importing it."""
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
        """What the function left behind may now be different."""
        outline, short = self._code.outline(file), name.rpartition(".")[2]
        is_cached = label(log.CACHED, file, name) in self._record.dependencies
        for kept in outline.functions[name].side_effects if name in outline.functions else ():
            self._left_behind(file, kept.shared, kept.lazy, cause)
            is_cached = is_cached or short in kept.lazy
        if not is_cached:
            return
        for statement in outline.statements:  # Its callers need not enter it, so they are found by its name.
            if (
                statement.has_lambda
                if name == "<lambda>"
                else statement.function == name and statement.part == "signature"
            ):
                self.statement(file, statement, cause)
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
        """An object that code changes may belong to any module."""
        self.token(f".{name}", cause)
        for file in self._code.holding(name):
            self._later(self._local, cause, file, name)

    def _statement(self, file: str, statement: Statement, cause: Cause) -> None:
        if self._is_only_a_docstring(file, statement):
            self._later(self._name, cause, file, statement.function + HELD)
            self._as_a_value(file, cause)
            return
        dunder = any(name.startswith("__") and name.endswith("__") for name in statement.binds)
        names = {*statement.binds, *statement.classes}  # Whoever has a class can list its methods and read them.
        if statement.function and dunder:
            names -= statement.binds  # Every class has an __init__; this one is reached by its own class's name.
        for name in names | statement.given:
            top_level = statement.top_level or (name in statement.classes[:1] and name not in statement.binds)
            self.name(file, name, cause, top_level)
            if statement.top_level or name in statement.classes[:1]:
                self._as_a_value(file, cause)
        for name in statement.changes:
            self._later(self._anywhere, cause, name)
        for function in filter(None, [statement.function, "<lambda>" * statement.has_lambda]):
            self.function(file, function, cause)
        if statement.derives and not statement.part and names.intersection(statement.classes):
            self.token(NEW_SUBCLASS, cause)
        if statement.source:
            self.dependency(label(log.LOADED, file), cause)
        self.restated.setdefault(file, cause)
        unseen = not statement.part and (dunder or not all(self._code.is_mentioned(file, name) for name in names))
        if statement.acts or unseen or self._code.is_pytests(file):
            self.module(file, cause)

    def _is_only_a_docstring(self, file: str, statement: Statement) -> bool:
        """Those who just call a function cannot tell. But a library may find a method or an unused name by itself."""
        if statement.part != "docstring" or not statement.top_level or statement.acts or self._code.is_pytests(file):
            return False
        return bool(statement.function) and self._code.is_mentioned(file, statement.function)

    def _as_a_value(self, file: str, cause: Cause) -> None:
        """Code that is handed the whole module may read any of its names."""
        if not self._code.stands_alone(file):
            self._later(self._module_as_a_value, cause, module_name(file))

    def _module_as_a_value(self, name: str, cause: Cause) -> None:
        self._token(f".{name}{AS_A_VALUE}", cause)
        for file, _, given in self._code.imports_of(name):
            self._later(self._local, cause, file, given + AS_A_VALUE)

    def _name(self, file: str, name: str, cause: Cause) -> None:
        self._local(file, name, cause)
        if self._code.stands_alone(file):
            return
        self._later(self._token, cause, f".{name}")
        self._later(self._taken, cause, file, name)
        for each in self._code.computing:
            self._computed(each, file, bare(name), cause)

    def _member(self, name: str, cause: Cause) -> None:
        for file in self._code.holding(name):
            self._local(file, as_a_member(name), cause)

    def _local(self, file: str, token: str, cause: Cause) -> None:
        outline = self._code.outline(file)
        for user in outline.mentioning.get(token, ()):
            if not isinstance(user, str):
                self.statement(file, user, cause)
                continue
            self.function(file, user, cause)
            if token in outline.functions[user].types.names:  # They can be read without entering the function.
                self.token(READS_TYPES, cause)
            if token == NEW_SUBCLASS and user not in self._record.functions(file):
                self._later(self._filled, cause, file, user)  # It may now run for the first time.

    def _token(self, token: str, cause: Cause) -> None:
        self.dependency(label(log.NAMED, token[1:].removesuffix(HELD)), cause)
        for file in sorted({file for word in spellings(token) for file in self._code.holding(word)}):
            self._local(file, token, cause)
        for file in self._code.starred:
            self._later(self._local, cause, file, token[1:])

    def _taken(self, origin: str, name: str, cause: Cause) -> None:
        """Follows a name into the modules that import it. `origin` is empty if it may be any module's."""
        use = HELD if name.endswith(HELD) else ""
        for file, statement, given in self._code.imports_from(origin, bare(name)):
            if statement.top_level:
                self._as_a_value(file, cause)
                self._later(self._name, cause, file, given + use)
                if self._code.is_pytests(file) and given not in self._code.outline(file).mentioning:
                    self.module(file, cause)  # It is there for pytest to find, as a fixture or a test.
            else:
                self.statement(file, statement, cause)

    def _failing(self, imports_of: Iterable[tuple[str, Statement, str]], cause: Cause) -> None:
        for file, statement, _ in imports_of:
            if statement.part != "types":
                self.module(file, cause)

    def _computed(self, file: str, changed: str, name: str, cause: Cause) -> None:
        """Code that works out a name may come up with this one, for those who have the changed module at hand."""
        outline, record = self._code.outline(file), self._record
        for function, patterns in outline.computing.items():
            if function in record.functions(file) and any(re.fullmatch(each, name) for each in patterns):
                self._later(self._computed_by, cause, file, function, changed)
        for statement in (each for each in outline.statements if each.mentions.computed):
            at_hand = record.numbers.get(label(log.IMPORT, file)) in self._code.importers(changed)
            if at_hand and any(re.fullmatch(each, name) for each in statement.mentions.computed):
                self.statement(file, statement, cause)

    def _computed_by(self, file: str, function: str, changed: str, cause: Cause) -> None:
        record, importers = self._record, self._code.importers(changed)
        entered = record.members(record.functions(file)[function])
        knows_imports = (log.TEST, log.IMPORT, log.COLLECT, log.SESSION)
        self._dependents(
            (n for n in entered if n in importers or not record.dependents[n].startswith(knows_imports)), cause
        )
