"""Questions about the modules of one step's record, as they are now. Each may raise SyntaxError."""

import posixpath
from collections.abc import Sequence
from functools import cache, cached_property

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.reuse_tests.mentions import as_a_member
from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Code
from bk_dynamic.reuse_tests.statements import Statement

_GONE = ModuleOutline(b"")


class StepCode:
    def __init__(self, record: TestRecord, code: Code) -> None:
        self._record, self._code = record, code
        self.importers, self.is_mentioned = cache(self._importers), cache(self._is_mentioned)

    def outline(self, file: str) -> ModuleOutline:
        return self._code.outline(file) if file in self._code.files else _GONE

    def holding(self, word: str) -> list[str]:
        return self._own(self._code.holding(word))

    @cached_property
    def computing(self) -> list[str]:
        return self._own(self._code.computing)

    @cached_property
    def starred(self) -> list[str]:
        return self._own(self._code.starred)

    def imports_of(self, name: str) -> list[tuple[str, Statement, str]]:
        """Each file and statement that imports a name, with what it calls it."""
        return [(file, *each) for file in self.holding(name) for each in self.outline(file).taking.get(name, ())]

    def imports_from(self, origin: str, name: str) -> list[tuple[str, Statement, str]]:
        """Less those that plainly take another module's name. If that one takes it from here, it is among them."""
        return [
            (file, statement, given)
            for file, statement, given in self.imports_of(name)
            if given and not self._takes_elsewhere(file, statement, origin)
        ]

    def _takes_elsewhere(self, file: str, statement: Statement, origin: str) -> bool:
        binder = self._code.modules.binder(file, statement.source) if origin and statement.source else None
        return binder is not None and binder in self._record.code_files and module_name(binder) != module_name(origin)

    def is_pytests(self, file: str) -> bool:
        """pytest looks at every name in a test module or a conftest.py."""
        return file.endswith("conftest.py") or label(log.COLLECT, file) in self._record.numbers

    def stands_alone(self, file: str) -> bool:
        """Whether it is a test module that no other imports, so that its names mean nothing elsewhere."""
        record, own = self._record, label(log.COLLECT, file)
        users = (
            record.dependents[number] for number in record.members(record.dependencies.get(label(log.IMPORT, file)))
        )
        return own in record.numbers and all(user == own or user.startswith(log.FILLED) for user in users)

    def _is_mentioned(self, file: str, name: str) -> bool:
        return (
            name in self.outline(file).mentioning
            or any(
                self.outline(each).mentioning.keys() & {f".{name}", as_a_member(name)} for each in self.holding(name)
            )
            or any(given in self.outline(each).mentioning for each, _, given in self.imports_of(name))
        )

    def _importers(self, file: str) -> set[int]:
        """The dependents that lead to its import, and that import itself."""
        record, left, groups = self._record, [label(log.IMPORT, file)], set[int | None]()
        found = {record.numbers[each] for each in left if each in record.numbers}
        while left:
            if (group := record.dependencies.get(left.pop())) not in groups:
                groups.add(group)
                more = set(record.members(group)) - found
                found |= more
                left += filter(record.dependencies.__contains__, map(record.dependents.__getitem__, more))
        return found

    def _own(self, files: Sequence[str]) -> list[str]:
        return [file for file in files if file in self._record.code_files]


def module_name(file: str) -> str:
    return posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))
