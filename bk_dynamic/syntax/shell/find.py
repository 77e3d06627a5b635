"""What a `find` command lists, worked out from the names of the files."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.syntax.shell.expansion import Argument

# The files below a path, named from that path: [""] for a file, and None if the path cannot be placed.
ListFiles = Callable[[str], Iterable[str] | None]


class Found(NamedTuple):
    paths: list[str]
    command: Sequence[Argument] = ()  # Of `-exec`, with {} for the path.
    together: bool = False  # It ends in `+`, so one command gets all the paths.


@dataclass
class _Visit:
    path: str
    is_folder: bool
    listed: bool = False
    pruned: bool = False


_Test = Callable[[_Visit], bool]


class _NotUnderstoodError(Exception):
    pass


def found_by(arguments: Sequence[Argument], list_files: ListFiles) -> Found | None:
    """What a `find` gives. None if that depends on more than names, as with `-newer`."""
    words = [argument for argument in arguments if argument.text not in ("-L", "-H", "-P")]
    count = next((index for index, word in enumerate(words) if word.text[:1] in "-!("), len(words))
    expression = _Expression(words[count:][::-1])
    try:
        test = expression.read()
    except (_NotUnderstoodError, IndexError, ValueError):
        return None
    paths: list[str] = []
    for start in words[:count] or [Argument(".")]:
        files = list_files(start.text) if start.known and not start.glob else None
        if files is None:
            return None
        paths += _search(start.text, files, test, expression)
    return Found(paths, expression.command, expression.together)


def _search(start: str, files: Iterable[str], test: _Test, expression: "_Expression") -> Iterable[str]:
    pruned: dict[str, bool] = {}  # Of each path that was visited.
    for file in files:
        parts = file.split("/") if file else []
        for depth in range(min(len(parts), expression.deepest) + 1):
            path = posixpath.join(start, *parts[:depth])
            if path not in pruned:
                visit = _Visit(path, depth < len(parts))
                holds = depth >= expression.shallowest and test(visit)
                pruned[path] = visit.pruned
                if visit.listed if expression.acts else holds:
                    yield path
            if pruned[path]:
                break


@dataclass
class _Expression:
    rest: list[Argument]  # Reversed.
    shallowest: int = 0
    deepest: int = 1 << 30
    acts: bool = False  # Without an action, find prints all for which the expression holds.
    command: list[Argument] = field(default_factory=list)
    together: bool = False

    def read(self) -> _Test:
        test = self._either(0)
        if self.rest:
            raise _NotUnderstoodError
        return test

    def _next_is(self, *words: str) -> bool:
        return bool(self.rest) and self.rest[-1].text in words

    def _either(self, depth: int) -> _Test:
        choices: list[list[_Test]] = [[]]
        while self.rest and not self._next_is(")"):
            if self._next_is("-o", "-or"):
                self.rest.pop()
                choices.append([])
            else:
                choices[-1].append(self._term(depth))
        return lambda visit: any(all(test(visit) for test in tests) for tests in choices)

    def _term(self, depth: int) -> _Test:
        word = self.rest.pop().text
        if depth > limits.NESTING:
            raise _NotUnderstoodError
        if word in ("!", "-not"):
            inner = self._term(depth + 1)
            return lambda visit: not inner(visit)
        if word == "(":
            inner = self._either(depth + 1)
            self.rest.pop()
            return inner
        if word in ("-print", "-print0", "-exec"):
            if self.acts:
                raise _NotUnderstoodError
            self.acts = True
            if word == "-exec":
                self._read_command()
            return _list
        if word == "-prune":
            return _prune
        return (lambda _: True) if word in ("-a", "-and") else self._with_value(word, self.rest.pop())

    def _with_value(self, word: str, value: Argument) -> _Test:
        text = value.text
        if not value.known:
            raise _NotUnderstoodError
        if word in ("-name", "-iname", "-path", "-ipath", "-wholename"):
            fold: Callable[[str], str] = str.lower if word.startswith("-i") else str
            if word in ("-name", "-iname"):
                return lambda visit: fnmatchcase(fold(posixpath.basename(visit.path.rstrip("/"))), fold(text))
            return lambda visit: fnmatchcase(fold(visit.path), fold(text))
        if word == "-type" and text in ("f", "d"):
            return lambda visit: visit.is_folder == (text == "d")
        if word == "-maxdepth":
            self.deepest = int(text)
        elif word == "-mindepth":
            self.shallowest = int(text)
        else:
            raise _NotUnderstoodError
        return lambda _: True

    def _read_command(self) -> None:
        while not self._next_is(";", "+"):
            self.command.append(self.rest.pop())
        self.together = self.rest.pop().text == "+"


def _list(visit: _Visit) -> bool:
    visit.listed = True
    return True


def _prune(visit: _Visit) -> bool:
    visit.pruned = True
    return True
