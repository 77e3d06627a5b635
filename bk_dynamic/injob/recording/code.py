"""What a code object is, and what it imports."""

from __future__ import annotations

import os
import sys

from .log import CACHED, FILLED, FUNCTION, IMPORT, KEPT, MODULE, label, name_digest, named

TYPE_CHECKING = False  # Importing typing would slow every Python that a test starts.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

    from .side_effects import SideEffects

_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED
_IMPORT_FLAG_BITS = 2 if sys.version_info >= (3, 15) else 0  # Below the name's index in IMPORT_NAME, for `lazy`.


class Code:
    """One code object of the repository."""

    def __init__(self, code: CodeType, file: str) -> None:
        self.code, self.file = code, file  # While we hold the object, no other can take its address.
        self.is_module = code.co_name == "<module>"
        self.name = unit_name(code.co_qualname)  # type: ignore[attr-defined,unused-ignore]
        self.dependent = label(IMPORT, file) if self.is_module else ""  # Of the work that is done under it.
        # With its names, in case the file turns out to be generated, so that the planner cannot read it.
        names = " ".join(map(name_digest, code.co_names))
        self.dependencies = [label(FUNCTION, file, self.name if code.co_flags & _IS_FUNCTION else "", names)]
        # From Python 3.14 on, annotations are worked out once, for whoever first asks. That is work of the import.
        self.is_annotations = code.co_name == "__annotate__"
        if self.is_annotations:
            self.dependent, self.dependencies = label(IMPORT, file), []
        self.changes: frozenset[str] = frozenset()  # The parameters whose objects it changes.
        self.sets: frozenset[str] = frozenset()  # The globals in which it may leave an object.
        self.fills = ""  # The dependent for what it adds to a registry.
        self.fills_a_global = False
        self.lines: set[int | None] = set()  # Each that a frame of it may be at, once it is noted to have a dependent.
        self.begun_by = ""  # The last dependent that called it; a generator may be resumed by another.

    def note(self, kept: SideEffects | None, cached: bool) -> None:
        if cached or (kept and kept.keeps):
            self.dependent = label(KEPT, self.file, self.name)
            self.sets = frozenset([self.name.partition(".")[0], *(kept.shared if kept else ())])
        if kept:
            self.changes = kept.arguments
        if self.dependent:
            self.lines = {self.code.co_firstlineno, *(line for _, _, line in self.code.co_lines())}
        if cached:
            self.dependencies.append(label(CACHED, self.file, self.name))
        if kept and (kept.shared or kept.filled):
            self.fills, self.fills_a_global = label(FILLED, self.file, self.name), bool(kept.shared)


def unit_name(qualified: str) -> str:
    """Return the name under which code is recorded. A lambda or a comprehension has that of the function around it."""
    if not qualified.endswith(">"):
        return qualified
    return unit_name(qualified.rpartition(".<locals>.")[0]) if ".<locals>." in qualified else "<lambda>"


def code_behind(called: Any) -> CodeType | None:
    """Return the code of a function, a method, a partial or a class. Any other object might run code if asked."""
    if type(called).__name__ in ("method", "partial"):
        return code_behind(called.func if type(called).__name__ == "partial" else called.__func__)
    if issubclass(type(called), type):
        return code_behind(called.__init__)
    return called.__code__ if type(called).__name__ == "function" else None


def reachable(start: Code, entered: list[Code]) -> Iterator[str]:
    """Yield the dependencies of the functions that this one names, directly or not. A class stands for its dunders."""
    by_name: dict[str, list[Code]] = {}
    for code in entered:
        *outer, name = code.name.split(".")
        by_name.setdefault(outer[-1] if outer and name.startswith("__") else name, []).append(code)
    left = [start]
    while left:
        code = left.pop()
        yield from code.dependencies
        left += (each for name in (*code.code.co_names, *code.code.co_freevars) for each in by_name.pop(name, ()))


def names_in(code: CodeType) -> list[str]:
    """List the names in code that is in no file of the repository, such as a template's or that of `python -c`."""
    texts = [each for each in code.co_consts if isinstance(each, str) and each.isidentifier()]
    return [named(name) for name in (*code.co_names, *texts)]


def modules(name: str) -> list[str]:
    """List the labels of all that importing a module imports: for a.b, that is a too."""
    parts = name.split(".")
    return [module(".".join(parts[: end + 1])) for end in range(len(parts)) if name]


def module(name: str) -> str:
    return f"{MODULE}\t{name_digest(name)}"


def absolute(name: str, package: str, level: int) -> str:
    return ".".join(filter(None, [package.rsplit(".", level - 1)[0], name])) if level else name


class Reader:
    """Reads code for its side effects, and for its imports: Python tells nobody of a module's second import."""

    def __init__(self) -> None:
        import ast
        import opcode

        from .side_effects import SideEffects, side_effects

        self._numbers, self._side_effects, self._tree = opcode.opmap, side_effects, ast.PyCF_ONLY_AST
        self._unknown = SideEffects(keeps=True)
        self._open, self._read, self._close, self._compile = os.open, os.read, os.close, compile  # Tests mock them.
        self._lines: dict[str, list[bytes]] = {}

    def imports(self, code: CodeType, package: str) -> Iterator[str]:
        """Yield the labels of the modules that the code may import."""
        for name, taken in self.import_statements(code, package):
            yield from modules(name)
            yield from (module(f"{name}.{each}") for each in taken)

    def import_statements(self, code: CodeType, package: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yield each statement's module, with the names that it takes from it."""
        operations, arguments = code.co_code[::2], code.co_code[1::2]
        at = -1
        while (at := operations.find(self._numbers["IMPORT_NAME"], at + 1)) >= 0:
            if "TYPE_CHECKING" in code.co_names and self._is_for_types(code, at):
                continue
            values: list[Any] = []
            position = at
            for _ in range(3):  # The module's name, and before it what is taken from it, and the number of dots.
                operation, value, shift = operations[position], arguments[position], 8
                while position and operations[position - 1] == self._numbers["EXTENDED_ARG"]:
                    position -= 1
                    value, shift = value | arguments[position] << shift, shift + 8
                values.append(code.co_consts[value] if operation == self._numbers["LOAD_CONST"] else value)
                position -= 1
            index, taken, dots = values
            name = code.co_names[index >> _IMPORT_FLAG_BITS]
            yield absolute(name, package, dots), taken if type(taken) is tuple else ()

    def _is_for_types(self, code: CodeType, at: int) -> bool:
        """Say whether this instruction is under an unindented `if TYPE_CHECKING:`, and so never runs."""
        number = next(line for start, end, line in code.co_lines() if start <= 2 * at < end)
        try:
            above = reversed(self._source(code.co_filename)[: number or 0])
        except OSError:
            return False
        words = next((line for line in above if line[:1] not in b" \t#"), b"").split()
        return len(words) > 1 and words[0] == b"if" and words[1].rpartition(b".")[2] == b"TYPE_CHECKING:"

    def side_effects(self, code: CodeType) -> SideEffects | None:
        """Parse only the function's own lines, since most of a large package is never entered."""
        if not code.co_flags & _IS_FUNCTION or code.co_name.startswith(("<", "__annotate__")):
            return None
        try:
            lines = self._source(code.co_filename)[code.co_firstlineno - 1 :]
            last = max(end or 0 for _, end, _, _ in code.co_positions())  # type: ignore[attr-defined,unused-ignore]
            end, indent = max(last - code.co_firstlineno + 1, 1), _indent(lines[0])
            while end < len(lines) and (_indent(lines[end]) > indent or lines[end].lstrip()[:1] in b"#)]}"):
                end += 1
            text = b"if 1:\n" * bool(indent) + b"\n".join(lines[:end])
            for escape in (b"\\\\", b'\\"', b"\\'", b"\\\n", b"\\"):  # A bad one in a string would give a warning.
                text = text.replace(escape, b" ")
            node = self._compile(text, "<kept>", "exec", self._tree, True).body[0]
            return self._side_effects(node.body[0] if indent else node, frozenset(code.co_freevars))
        except (OSError, SyntaxError, ValueError, AttributeError, IndexError):
            return self._unknown

    def _source(self, path: str) -> list[bytes]:
        if path not in self._lines:
            descriptor = self._open(path, os.O_RDONLY)
            try:
                self._lines[path] = self._read(descriptor, 1 << 24).splitlines()
            finally:
                self._close(descriptor)
        return self._lines[path]


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
