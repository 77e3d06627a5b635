"""The repository's files that a step reads."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.steps import Step
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.syntax.shell.commands import Command

# Each is a lint rule. The order is that of their weight.
TARGET, FILE, CONFTEST, IMPORT = KINDS = "uncovered-target", "uncovered-file", "uncovered-conftest", "uncovered-import"
_READ_NOTHING = frozenset("echo printf rm touch mkdir chmod ls test [ git find tee".split())
_LEAVE_OUT = ("--ignore", "--ignore-glob", "--deselect", "--exclude")
_LONGEST_LIST = 64 * 1024


class Read(NamedTuple):
    path: str
    kind: str
    reader: str = ""  # The file that imports it, or the conftest.py itself.


class Reads:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._suite = survey, survey.suite
        self._files = set(survey.project.tree.files())
        self._of_conftests = cache(self._conftests_above)

    def for_test_file(self, file: str) -> Iterator[Read]:
        yield from self._of_conftests(posixpath.dirname(file))
        yield from self._imports(file, IMPORT, file)

    def for_commands(self, step: Step) -> Iterator[Read]:
        """Scripts, and the files that arguments and variables name."""
        yield from (Read(file, FILE) for file in self._survey.prospects.files_of(step))
        commands = {id(each.arguments): each for own in self._survey.commands(step) for each in (own, *own.callers)}
        # An option of a test, such as a list of cases, is often taken from the test's own folder.
        beside_tests = list(dict.fromkeys(map(posixpath.dirname, self._survey.files_run_by(step))))
        for command in commands.values():
            runs_pytest = pytest_arguments(command) is not None
            for path in self._named(command, beside_tests if runs_pytest else ()):
                if not (runs_pytest and path.endswith(".py")):  # Whether it runs a test of that file is known better.
                    yield from (Read(each, FILE) for each in (path, *self._listed_in(path)))
                    yield from self._imports(path, FILE, path) if path.endswith(".py") else ()

    def _imports(self, file: str, kind: str, reader: str) -> list[Read]:
        return [Read(path, kind, reader) for path in sorted(self._suite.modules.imports(file) - {file})]

    def _conftests_above(self, folder: str) -> list[Read]:
        found = []
        for conftest in (posixpath.join(each, "conftest.py") for each in folders_up(folder)):
            for file in (conftest, *self._suite.plugin_files(conftest)) if conftest in self._files else ():
                found += [Read(file, CONFTEST, conftest), *self._imports(file, CONFTEST, conftest)]
        return found

    def _named(self, command: Command, other_folders: Iterable[str]) -> Iterator[str]:
        if (script := command.file and self._suite.locate(".", command.file)) and script in self._files:
            yield script
        for word in _possible_paths(command):
            places = [self._suite.locate(command.folder, word)]
            if places[0] not in self._files and "." in word:
                places = [posixpath.normpath(posixpath.join(folder, word)) for folder in other_folders]
                places += [posixpath.normpath(word)] * (self._suite.locate(command.folder) is None)
            yield from (place for place in places if place is not None and place in self._files)

    def _listed_in(self, path: str) -> list[str]:
        """The files beside a text file that it names, one to a line."""
        data = (self._suite.tree.read(path) or b"") if path.endswith((".txt", ".list", ".lst")) else b""
        lines = data[:_LONGEST_LIST].decode(errors="replace").splitlines()
        names = (re.sub(r"^-[rc] +", "", line.strip()) for line in lines)  # As in pip's requirements.
        paths = (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in names)
        return [each for each in paths if each in self._files]


def _possible_paths(command: Command) -> Iterator[str]:
    for name, values in command.variables.items():
        if name.isidentifier():
            yield from (value.text for value in values if "." in value.text[1:] and value.known)
    if command.program in _READ_NOTHING:
        return
    previous = ""
    for argument in command.arguments:
        option, _, value = argument.text.partition("=")
        if (previous or "/" in argument.text) and previous not in _LEAVE_OUT and option not in _LEAVE_OUT:
            yield from filter(None, (argument.text.removeprefix("@"), value))
        yield from re.findall(r"^\s*(?:cat |< *)[\"']?([\w./-]+)", argument.output_of)
        previous = argument.text
