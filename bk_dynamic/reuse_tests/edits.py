"""Where each kind of edit to a module starts to spread: a body, a statement, an import, types or a docstring."""

import builtins
from dataclasses import replace

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import AS_A_VALUE, label
from bk_dynamic.model.recording import Cause
from bk_dynamic.reuse_tests.mentions import READS_DOCSTRINGS
from bk_dynamic.reuse_tests.propagation import Propagation
from bk_dynamic.reuse_tests.reach import AtRunTime
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Edit
from bk_dynamic.reuse_tests.statements import Statement
from bk_dynamic.reuse_tests.step_code import StepCode, module_name


class Edits:
    def __init__(self, record: TestRecord, code: StepCode, propagation: Propagation) -> None:
        self._record, self._code, self._propagation = record, code, propagation

    def follow(self, file: str, edit: Edit) -> None:
        entered, self._propagation.added[file] = self._record.functions(file), edit.added
        if edit.reordered:
            self._propagation.module(file, Cause(f"it imports {file}, whose statements are in another order", file))
        strays = [name for name in entered if name not in edit.known and name not in ("", "<lambda>")]
        for name in (*edit.bodies, *(() if edit.is_only_docstrings else strays)):
            cause = Cause(f"{name.replace('.<locals>', '')} in {file} changed", file)
            self._propagation.behaviour(file, name, cause)
            if name == "__getattr__":  # Every import from the module enters it, which is not recorded.
                self._propagation.module(file, cause)
        for statement in edit.statements:
            what = statement.function or ".".join(dict.fromkeys([*statement.classes, *sorted(statement.binds)[:1]]))
            what = f"the docstring of {what}" if statement.part == "docstring" else what
            cause = Cause(f"{what or 'a statement'} in {file} changed", file)
            self._statement(file, statement, edit, cause)
        for name in sorted(edit.gone):
            self._propagation.failing(self._code.imports_from(file, name), Cause(f"{name} in {file} is gone", file))
        for name in sorted(edit.removed)[:1]:  # A pickle or an entry point may name it.
            self._propagation.module(file, Cause(f"it imports {file}, which no longer defines {name}", file))

    def _statement(self, file: str, statement: Statement, edit: Edit, cause: Cause) -> None:
        if statement.source and statement.given and statement.given <= edit.added:
            self._new_import(file, statement, cause)
        elif statement.part == "exports":
            self._exports(file, cause)
        elif statement.part == "docstring" and not statement.acts:
            self._docstring(file, statement, cause)
        elif statement.part == "annotations" and not statement.acts:
            self._annotations(file, statement.function, cause)
        else:
            self._propagation.statement(file, statement, cause)

    def _new_import(self, file: str, statement: Statement, cause: Cause) -> None:
        """Follow a name that a module did not have. Nothing relied on it, but it may hide a builtin or another's."""
        for name in statement.given:
            if hasattr(builtins, name) or file in self._code.starred:
                self._propagation.local(file, name, cause)
            for user in (user for user in self._code.starred if module_name(file) in self._code.outline(user).taking):
                self._propagation.local(user, name, cause)
        self._propagation.module_as_a_value(module_name(file), AS_A_VALUE, cause)
        self._propagation.run_differently(file, statement, cause)

    def _annotations(self, file: str, name: str, cause: Cause) -> None:
        """Reach those who read a function's types. They mean nothing to its callers, unless a library has seen them."""
        self._propagation.restated.setdefault(file, cause)
        self._propagation.inspected(file, name, cause)
        if label(log.INSPECTED, file, name) in self._record.dependencies:
            self._propagation.function(file, name, cause)

    def _docstring(self, file: str, statement: Statement, cause: Cause) -> None:
        """Reach those who may read a docstring that no decorator is given."""
        if self._code.may_read_docstrings(statement.bases):
            self._propagation.restated.setdefault(file, cause)
            self._propagation.hand_on_names(file, replace(statement, binds=frozenset()), AtRunTime(*cause))
        for owner in (statement.function.rpartition(".")[2], *statement.classes, module_name(file)):
            self._propagation.dependency(log.named(owner + log.DOCSTRING), cause)
        self._propagation.dependency(log.named("__doc__"), cause)
        self._propagation.dependency(label(log.COLLECT, file), cause)  # It may be a doctest.
        if statement.function:
            self._propagation.passed(file, statement.function, cause)
        elif not statement.classes:
            self._propagation.local(file, "__doc__", cause)
        self._propagation.readers(READS_DOCSTRINGS, file, cause)

    def _exports(self, file: str, cause: Cause) -> None:
        self._propagation.local(file, "__all__", cause)
        self._propagation.token(".__all__", cause)
        for importer in self._code.starred:
            if module_name(file) in self._code.outline(importer).taking or importer.endswith("__init__.py"):
                self._propagation.module(importer, cause)
        self._propagation.module_as_a_value(module_name(file), AS_A_VALUE, cause)
