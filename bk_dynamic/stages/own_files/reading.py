"""Reads a job's shell text for the repository's files that it uses."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entry
from bk_dynamic.stages.after_upload import after_upload
from bk_dynamic.stages.own_files.places import Places
from bk_dynamic.stages.own_files.pytest_files import PytestFiles
from bk_dynamic.stages.own_files.scripts import MAKEFILES, Env, JobText
from bk_dynamic.suite.indirect import seen_through
from bk_dynamic.suite.pytest_calls import in_its_folder, pytest_arguments
from bk_dynamic.syntax.globs import escape_glob
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument
from bk_dynamic.syntax.shell.state import State
from bk_dynamic.syntax.shell.walk import job_shell, walk_on, walk_within

if TYPE_CHECKING:
    from bk_dynamic.suite.selection import Selection
    from bk_dynamic.suite.suite import Suite

_SCRIPT, _NAMED = "is a script that it runs", "is named by its commands"
_READ_NOTHING = frozenset("echo printf rm touch mkdir tee".split())
_LEAVE_OUT = ("--ignore", "--ignore-glob", "--deselect", "--exclude")
_PART = re.compile(r"""[^\s'"=,:;()<>|&]+""")  # As in --config=a.yml, a.py::test_a, or a line of another language.
_REDIRECTED_INPUT = re.compile(r"""(?<!<)<\s*["']?([\w./-]+)""")
_MODULE_RUNNER = re.compile(r"(python|pypy)[\d.]*|coverage|torchrun|uv|poetry")
_MAKE_FOLDER = re.compile(r"\n(?:-C\n?|--directory[=\n])(.+)")  # Among its words, one to a line.
# Simple lines at the start of a script. Presets and step rules give most steps the same ones, so they are read once.
_OPENING = re.compile(r"\A(?:(?:cd [\w./-]+|export \w+=[\w.,/:-]*|\([\w |-]+\))\n)*")
_NOWHERE = Place("")


class Use(NamedTuple):
    """Files that a job uses. The entry's `written` says how, as the rest of a sentence about one of them."""

    entry: Entry
    by_pytest: bool = False
    filtered_by: Command | None = None  # A pytest command that may take no test from some of them.


class Reading(NamedTuple):
    uses: list[Use]
    folders: tuple[str, ...]  # Those in which its commands run.
    texts: list[str]  # Its own, and those of its scripts.


class Reader:
    def __init__(self, project: Project, build: Build) -> None:
        self._project, self._places = project, Places(project)
        self._as_uploaded = cache(lambda text: after_upload(text, build.env))
        self._opening, self._named_by_env = cache(self._read_opening), cache(self._named_by_variables)
        self._selections: dict[int, Selection] = {}

    def read(self, job: JobText) -> Reading:
        script = self._as_uploaded(job.script)
        [opening] = _OPENING.findall(script)
        first, shell = self._opening(opening, job.env)
        rest = self._read(script[len(opening) :], shell.copy())
        folders, texts = tuple(dict.fromkeys(first.folders + rest.folders)), first.texts + rest.texts
        redirected = (Argument(path) for text in texts if "<" in text for path in _REDIRECTED_INPUT.findall(text))
        inputs = self._named((folder, word) for word in redirected for folder in folders)
        return Reading([*first.uses, *rest.uses, *inputs, *self._named_by_env(job.env, folders)], folders, texts)

    def may_take_a_test(self, command: Command, file: str) -> bool:
        """Whether the pytest command may run a test of the file. It may if the file's tests cannot be read."""
        from bk_dynamic.suite.selection import selections_of

        if not self._places.tree.has(file) or file.endswith("conftest.py"):
            return True
        if id(command) not in self._selections:  # Its Use is kept, so the id is not used again.
            [self._selections[id(command)]] = selections_of([command], self._suite)
        selection = self._selections[id(command)]
        if file not in selection.files:
            return True
        return any(selection.takes(test, case) is not False for test in self._suite.tests(file) for case in test.cases)

    @cached_property
    def _suite(self) -> "Suite":
        from bk_dynamic.stages.commands import suite_of

        return suite_of(self._project, Findings())

    def _read_opening(self, lines: str, env: Env) -> tuple[Reading, State]:
        shell = job_shell({name: self._as_uploaded(value) for name, value in env})
        return self._read(lines, shell), shell

    def _read(self, text: str, shell: State) -> Reading:
        self._places.scripts_read.clear()
        commands = self._with_indirect(walk_on(text, shell, self._places.read_script))
        scripts = dict(self._places.scripts_read)
        uses = [Use(Entry(escape_glob(path), True, _SCRIPT, _NOWHERE)) for path in scripts]
        uses += self._named((command.folder, word) for command in commands for word in _words_of(command))
        uses += [use for command in commands if command.program == "make" for use in self._makefiles(command)]
        uses += [use for command in commands for use in self._of_pytest(command)]
        return Reading(uses, tuple(dict.fromkeys(command.folder for command in commands)), [text, *scripts.values()])

    def _named_by_variables(self, env: Env, folders: tuple[str, ...]) -> list[Use]:
        """The files that a step's `env` names, which any of its programs may read."""
        words = [Argument(text) for _, value in env if _looks_like_a_file(text := self._as_uploaded(value))]
        return self._named((folder, word) for folder in folders for word in words)

    def _with_indirect(self, direct: list[Command]) -> list[Command]:
        """Adds what runs through a container or a wrapper, and the calls of the scripts, each once."""
        commands = [*direct, *(each for command in direct if command.fault for each in self._line_by_line(command))]
        commands += list(seen_through(commands, self._places))
        return list({id(each.arguments): each for command in commands for each in (*command.callers, command)}.values())

    def _line_by_line(self, unreadable: Command) -> Iterator[Command]:
        """What can be made of a script that cannot be read as a whole."""
        for line in unreadable.words[-1].replace("\\\n", "").split("\n"):
            yield from walk_within(line, unreadable._replace(fault=""), self._places.read_script)

    def _named(self, words: Iterable[tuple[str, Argument]]) -> list[Use]:
        globs: dict[str, None] = {}
        for folder, word in dict.fromkeys(words):
            for part in dict.fromkeys([word.text, *_PART.findall(word.text)]):
                # In a folder that is not known, a plain word would match files anywhere.
                if not part.startswith("-") and "\n" not in part and (UNKNOWN not in folder or re.search("[./]", part)):
                    globs |= dict.fromkeys(self._places.globs(folder, part.removeprefix("@"), word.glob))
        return [Use(Entry(glob, True, _NAMED, _NOWHERE)) for glob in globs if glob]

    def _makefiles(self, make: Command) -> list[Use]:
        """The one that `make` finds by itself. What it runs in turn is not followed."""
        if "-f" in make.words:
            return []
        folders = _MAKE_FOLDER.findall("\n".join(make.words))
        paths = (posixpath.join(*folders, name) for name in MAKEFILES)
        globs = (glob for path in paths for glob in self._places.globs(make.folder, path))
        return [Use(Entry(glob, True, _SCRIPT, _NOWHERE)) for glob in globs]

    def _of_pytest(self, command: Command) -> list[Use]:
        arguments = pytest_arguments(command)
        if arguments is None:
            return []
        files = PytestFiles(in_its_folder(command), arguments, self._places)
        return [Use(entry, True, command if files.filters_tests else None) for entry in files.entries()]


def _words_of(command: Command) -> Iterator[Argument]:
    """The arguments and the variables that may name a file."""
    for name, values in command.variables.items():
        if name.isidentifier():
            yield from (value for value in values if _looks_like_a_file(value.text))
    if command.program in _READ_NOTHING:
        return
    previous = ""
    for position, argument in enumerate(command.arguments):
        is_on_path = position == 0 and "/" not in argument.text
        if not (is_on_path or previous in _LEAVE_OUT or argument.text.partition("=")[0] in _LEAVE_OUT):
            # In `[[ $a == * ]]`, which is read as `test`, a star matches text and not files.
            yield argument._replace(glob=False) if command.program == "test" else argument
        if previous == "-m" and _MODULE_RUNNER.fullmatch(command.program):
            module = argument.text.replace(".", "/")
            yield from (Argument(f"{module}.py"), Argument(f"{module}/__main__.py"))
        previous = argument.text


def _looks_like_a_file(text: str) -> bool:
    return "." in text[1:] and " " not in text and UNKNOWN not in text.rpartition("/")[2]
