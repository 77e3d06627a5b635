"""Questions about the modules of one step's record, as they are now. Each may raise SyntaxError."""

import builtins
import posixpath
from collections.abc import Collection, Iterator
from functools import cache

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.reuse_tests.mentions import as_a_member, bare
from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import METACLASS, STARRED, Code
from bk_dynamic.reuse_tests.statements import Statement

EMPTY = ModuleOutline(b"")
# Bases from outside the repository that do nothing with a docstring. `Module` is that of the model libraries.
_PLAIN_BASES = frozenset(
    [
        *dir(builtins),
        *"ABC ABCMeta Generic Protocol NamedTuple TypedDict Enum IntEnum StrEnum Flag Module Thread".split(),
    ]
)


class StepCode:
    def __init__(self, record: TestRecord, code: Code) -> None:
        self._record, self._code = record, code
        code.index(record.code_files)
        self.importers, self.is_mentioned = cache(self._importers), cache(self._is_mentioned)
        self.holding, self.stands_alone = cache(self._holding), cache(self._stands_alone)

    def outline(self, file: str) -> ModuleOutline:
        return self._code.outline(file) if file in self._code.files else EMPTY

    def _holding(self, word: str) -> list[str]:
        return sorted(file for file in self._code.holding(word) if file in self._record.code_files)

    @property
    def starred(self) -> list[str]:
        return self.holding(STARRED)

    def definitions(self, name: str) -> Iterator[tuple[str, str]]:
        """Yield the file and the full name of each function or method that is called this."""
        for file in self.holding(f"def {name}"):
            yield from ((file, each) for each in self.outline(file).functions if each.rpartition(".")[2] == name)

    def never_imported(self, words: Collection[str]) -> set[str]:
        """Find the modules outside the record that import statements with these words may load."""
        found = set()
        for path in self._code.files if words else ():
            if path.endswith(".py") and module_name(path) in words and path not in self._record.code_files:
                package = path.removesuffix("/__init__.py").split("/")[-2:-1]
                found.update([path] if set(package) <= {*words, "src", "tests"} else [])
        return found

    def subclass_hooks(self) -> Iterator[tuple[str, str]]:
        """Yield the functions that run for each new subclass, and those that they call."""
        for file in sorted({*self.holding("__init_subclass__"), *self.holding(METACLASS)}):
            for name, function in self.outline(file).functions.items():
                if function.hears_of_subclasses:
                    yield file, name
                    called = {bare(each) for each in function.mentions} - {"__new__", "__init__", "__init_subclass__"}
                    yield from (definition for each in sorted(called) for definition in self.definitions(each))

    def changes_its_object(self, method: str) -> bool:
        functions = (self.outline(file).functions[name] for file, name in self.definitions(method))
        return any("self" in each.arguments for function in functions for each in function.side_effects)

    def may_read_docstrings(self, bases: tuple[str, ...], below: tuple[str, ...] = ()) -> bool:
        """Say whether a library's class is among these or their own bases. Ours show it by mentioning `__doc__`."""
        for base in bases:
            classes = [
                each
                for file in self.holding(f"def {base}")
                for each in self.outline(file).statements
                if each.binds == {base} and each.classes[-1:] == (base,) and not each.function
            ]
            if base in below or not classes:
                if base not in _PLAIN_BASES:
                    return True
            elif any(self.may_read_docstrings(each.bases, (*below, base)) for each in classes):
                return True
        return False

    def imports_of(self, name: str) -> list[tuple[str, Statement, str]]:
        """List each file and statement that imports a name, with what it calls it."""
        return [(file, *each) for file in self.holding(name) for each in self.outline(file).taking.get(name, ())]

    def imports_from(self, origin: str, name: str) -> list[tuple[str, Statement, str]]:
        """List the imports of a name, less those that plainly take it from another module than `origin`."""
        return [
            (file, statement, given)
            for file, statement, given in self.imports_of(name)
            if given and not self._takes_elsewhere(file, statement, origin)
        ]

    def _takes_elsewhere(self, file: str, statement: Statement, origin: str) -> bool:
        binder = self._code.modules.binder(file, statement.source) if origin and statement.source else None
        return binder is not None and binder in self._record.code_files and module_name(binder) != module_name(origin)

    def is_pytests(self, file: str) -> bool:
        """Say whether it is a test module or a conftest.py, in which pytest looks at every name."""
        return file.endswith("conftest.py") or label(log.COLLECT, file) in self._record.numbers

    def _stands_alone(self, file: str) -> bool:
        """Say whether it is a test module that no other imports, so that its names mean nothing elsewhere."""
        record, own = self._record, label(log.COLLECT, file)
        users = (
            record.dependents[number] for number in record.members(record.dependencies.get(label(log.IMPORT, file)))
        )
        return own in record.numbers and all(user == own or user.startswith(log.FILLED) for user in users)

    def _is_mentioned(self, file: str, name: str) -> bool:
        tokens = (f".{name}", as_a_member(name))
        return (
            bool(self.outline(file).users(name))
            or any(self.outline(each).users(token) for each in self.holding(name) for token in tokens)
            or any(self.outline(each).users(given) for each, _, given in self.imports_of(name) if given)
        )

    def _importers(self, file: str) -> set[int]:
        """Find the dependents that lead to its import, and that import itself."""
        record, left, groups = self._record, [label(log.IMPORT, file)], set[int | None]()
        found = {record.numbers[each] for each in left if each in record.numbers}
        while left:
            if (group := record.dependencies.get(left.pop())) not in groups:
                groups.add(group)
                more = set(record.members(group)) - found
                found |= more
                left += filter(record.dependencies.__contains__, map(record.dependents.__getitem__, more))
        return found


def module_name(file: str) -> str:
    return posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))
