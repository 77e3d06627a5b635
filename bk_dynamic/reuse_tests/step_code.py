"""Questions about the modules of one step's record, as they are now. Each may raise SyntaxError."""

import posixpath
from collections.abc import Sequence
from functools import cache, cached_property

from bk_dynamic.injob.touches import log
from bk_dynamic.injob.touches.log import thing
from bk_dynamic.reuse_tests.mentions import as_a_member
from bk_dynamic.reuse_tests.outline import Outline
from bk_dynamic.reuse_tests.records import Record
from bk_dynamic.reuse_tests.sources import Code
from bk_dynamic.reuse_tests.statements import Statement

_GONE = Outline(b"")


class StepCode:
    def __init__(self, record: Record, code: Code) -> None:
        self._record, self._code = record, code
        self.importers, self.is_mentioned = cache(self._importers), cache(self._is_mentioned)

    def outline(self, file: str) -> Outline:
        return self._code.outline(file) if file in self._code.files else _GONE

    def holding(self, word: str) -> list[str]:
        return self._own(self._code.holding(word))

    @cached_property
    def computing(self) -> list[str]:
        return self._own(self._code.computing)

    @cached_property
    def starred(self) -> list[str]:
        return self._own(self._code.starred)

    def takers(self, name: str) -> list[tuple[str, Statement, str]]:
        """Each file and statement that imports a name, with what it calls it."""
        return [(file, *each) for file in self.holding(name) for each in self.outline(file).taking.get(name, ())]

    def takers_from(self, origin: str, name: str) -> list[tuple[str, Statement, str]]:
        """Less those that plainly take another module's name. If that one takes it from here, it is among them."""
        return [
            (file, statement, given)
            for file, statement, given in self.takers(name)
            if given and not self._takes_elsewhere(file, statement, origin)
        ]

    def _takes_elsewhere(self, file: str, statement: Statement, origin: str) -> bool:
        binder = self._code.modules.binder(file, statement.source) if origin and statement.source else None
        return binder is not None and binder in self._record.code_files and module_name(binder) != module_name(origin)

    def is_pytests(self, file: str) -> bool:
        """pytest looks at every name in a test module or a conftest.py."""
        return file.endswith("conftest.py") or thing(log.COLLECT, file) in self._record.numbers

    def stands_alone(self, file: str) -> bool:
        """Whether it is a test module that no other imports, so that its names mean nothing elsewhere."""
        record, own = self._record, thing(log.COLLECT, file)
        users = (record.holders[number] for number in record.members(record.things.get(thing(log.IMPORT, file))))
        return own in record.numbers and all(user == own or user.startswith(log.FILLED) for user in users)

    def _is_mentioned(self, file: str, name: str) -> bool:
        return (
            name in self.outline(file).mentioning
            or any(
                self.outline(each).mentioning.keys() & {f".{name}", as_a_member(name)} for each in self.holding(name)
            )
            or any(given in self.outline(each).mentioning for each, _, given in self.takers(name))
        )

    def _importers(self, file: str) -> set[int]:
        """The holders that lead to its import, and that import itself."""
        record, left, groups = self._record, [thing(log.IMPORT, file)], set[int | None]()
        found = {record.numbers[each] for each in left if each in record.numbers}
        while left:
            if (group := record.things.get(left.pop())) not in groups:
                groups.add(group)
                more = set(record.members(group)) - found
                found |= more
                left += filter(record.things.__contains__, map(record.holders.__getitem__, more))
        return found

    def _own(self, files: Sequence[str]) -> list[str]:
        return [file for file in files if file in self._record.code_files]


def module_name(file: str) -> str:
    return posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))
