"""The repository's files that a step reads: its own files, and those that they lead to."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import OwnFiles

# Each is a lint rule.
TARGET, FILE, CONFTEST, IMPORT = "uncovered-target", "uncovered-file", "uncovered-conftest", "uncovered-import"
PACKAGE = "uncovered-package"
_LONGEST_LIST = 64 * 1024


class Read(NamedTuple):
    path: str
    kind: str
    reader: str = ""  # The file that imports it, or the conftest.py itself.


class Reads:
    def __init__(self, survey: Survey, index: FileIndex) -> None:
        """`index` holds all of the repository's files."""
        self._survey, self._suite, self._index = survey, survey.suite, index
        self._files = set(survey.project.tree.files())
        self._own_files = OwnFiles(survey.project, survey.build)
        self._of_conftests = cache(self._conftests_above)

    def for_test_file(self, file: str) -> Iterator[Read]:
        yield from self._of_conftests(posixpath.dirname(file))
        yield from self._imports(file, IMPORT, file)

    def for_commands(self, step: Step) -> Iterator[Read]:
        """Scripts, the files that commands name, and what those list or import."""
        yield from (Read(file, FILE) for file in self._survey.shard_lint.files_of(step))
        uses = self._own_files.uses(step)
        named = self._index.union(use.entry for use in uses if not use.by_pytest and use.entry.is_one_file)
        tests = self._index.union(use.entry for use in uses if use.by_pytest)  # Those are judged test by test.
        for path in sorted(self._files.intersection([*(named - tests), *self._beside_tests(step)])):
            yield from (Read(each, FILE) for each in (path, *self._listed_in(path)))
            yield from self._imports(path, FILE, path) if path.endswith(".py") else ()

    def own(self, step: Step) -> set[str]:
        """The files that the step watches without listing them."""
        if not step.watches_own_files:
            return set()
        uses = self._own_files.uses(step)
        sure = self._index.union([*(use.entry for use in uses if not use.filtered_by), *step.runner_files])
        filtered = self._index.union(use.entry for use in uses if use.filtered_by)
        conftests = {file for file in filtered if file.endswith("conftest.py")}
        used = sure | conftests | filtered.intersection(self._survey.files_run_by(step))
        return used - self._index.union(step.excluded)

    def _beside_tests(self, step: Step) -> Iterator[str]:
        """What pytest's options may name. A list of cases, for example, is often taken from the test's own folder."""
        folders = set(map(posixpath.dirname, self._survey.files_run_by(step)))
        for options in (selection.options for selection in self._survey.selections(step)):
            values = [value for each in options.values.values() for value in each]
            for value in (*values, *(argument.text for argument in options.doubtful)):
                if "." in value and not value.endswith(".py"):
                    yield from (posixpath.normpath(posixpath.join(folder, value)) for folder in folders)

    def _imports(self, file: str, kind: str, reader: str) -> list[Read]:
        return [Read(path, kind, reader) for path in sorted(self._suite.modules.imports(file) - {file})]

    def _conftests_above(self, folder: str) -> list[Read]:
        found = []
        for conftest in (posixpath.join(each, "conftest.py") for each in folders_up(folder)):
            for file in (conftest, *self._suite.plugin_files(conftest)) if conftest in self._files else ():
                found += [Read(file, CONFTEST, conftest), *self._imports(file, CONFTEST, conftest)]
        return found

    def _listed_in(self, path: str) -> list[str]:
        """The files beside a text file that it names, one to a line."""
        data = (self._suite.tree.read(path) or b"") if path.endswith((".txt", ".list", ".lst")) else b""
        lines = data[:_LONGEST_LIST].decode(errors="replace").splitlines()
        names = (re.sub(r"^-[rc] +", "", line.strip()) for line in lines)  # As in pip's requirements.
        paths = (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in names)
        return [each for each in paths if each in self._files]
