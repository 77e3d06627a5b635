"""A quick test of which steps could own a changed file, so that only their commands need to be read as shell.

It goes by file names alone. It may give too many steps, and must never give too few.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase, translate
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.own_files.scripts import MAKEFILES, job_texts, may_be_shell, script_text
from bk_dynamic.suite.ini import Ini, IniFiles

_NAME = re.compile(r"[\w.+-]+")
_NO_QUOTES = str.maketrans("", "", "\"'\\")
_COMPUTED = re.compile(r"\$+(?:\w+|\{[^}]*\}+|\([^()]*\)|[@*])|`[^`]*`|\{+[^\s{}]*\}+|\{\{[^{}]*\}\}|\[[^\]\s]+\]|\0")
# Where a star names no file: a comment, a test, a label of `case`, arithmetic, and the program of sed or awk.
_NO_GLOBS = re.compile(
    r"^\s*#.*|\[\[ .*? \]\]|^\s*(?:[^\s()|]+\|[^\s()]+|[^\w\s()]+)\)|\(\([^()]*\)\)|\b(?:sed|awk)(?: -\w+)* '[^']*'"
)
_HAS_WILDCARD = re.compile(r"[*?\0]")
_WORD = re.compile(r"[\w.+*?\0/-]+")
_MODULE = re.compile(r"(?<!\S)-\w*m\s*([\w.]+)")
_OWN_TEST_NAMES = re.compile(r"python_files|--doctest|--config-file|pytest\b.*\s-c")
_PYTEST = frozenset(["pytest", "py.test", "pytest-3", "-mpytest"])
# Marks among the names. No real name has a slash.
_ANY_PYTEST = "/"  # It runs pytest.
_ANY_TEST = "//"  # It runs pytest on paths that cannot be told at a glance.
_TARGET = "/{}"  # It runs pytest on a file or folder of this name.
_PLAIN_PYTEST = re.compile(r"""(?:[^"'`]*\s)?pytest((?: +(?:[\w./:=,+-]+|'[\w ()-]*'|"[\w ()-]*"|-[\w-]+=\S+))+) *""")
_SWITCH = re.compile(r"-[vsxq]+|-[\w-]+=.*|[^-].*")  # What follows one of these is no option's value.


class Mentioned(NamedTuple):
    names: frozenset[str]
    patterns: frozenset[str]  # Names with a wildcard, or with a part that the shell works out.


class Mentions:
    def __init__(self, tree: Tree, build_env: Mapping[str, str]) -> None:
        self._tree, self._build_env, self._inis = tree, build_env, IniFiles(tree)
        self.of = cache(self._of_step)
        self._in_text = cache(self._with_scripts)
        self._in_line = cache(self._read_line)
        self._in_scripts = cache(self._in_scripts_called)
        self._may_be_script = cache(lambda pattern: bool(_matching([pattern], self._scripts)))
        self._inis_in, self._test_names = cache(self._inis_above), cache(self._test_names_in)

    def names_of(self, files: Collection[str]) -> set[str]:
        """What a step must mention to own one of the files."""
        names = set(map(name_of, files))
        for file in filter(self._may_be_loaded_by_pytest, files):
            parts = file.split("/")
            names |= {_ANY_TEST, *map(_TARGET.format, parts)}
            if parts[-1] == "conftest.py" or self._settings_name_paths(file.rpartition("/")[0]):
                names.add(_ANY_PYTEST)
        return names

    def _of_step(self, step: Step) -> Mentioned:
        texts = job_texts(step)
        values = {value for text in texts for _, value in text.env}
        return self._in_text("\n".join([*(text.script for text in texts), *sorted(values)]))

    def _with_scripts(self, text: str) -> Mentioned:
        """What the text mentions, and every script that has one of those names, at any depth."""
        found = self._in_lines(text)
        names, patterns = set(found.names), set(found.patterns)
        waiting = [name for name in names if name in self._scripts]
        while waiting:
            inner = self._in_scripts(waiting.pop())
            waiting += [name for name in inner.names - names if name in self._scripts]
            names |= inner.names
            patterns |= inner.patterns
        if any(map(self._may_be_script, patterns)):
            patterns = {"*"}
        return Mentioned(frozenset(names), frozenset(patterns))

    def _in_scripts_called(self, name: str) -> Mentioned:
        return self._in_lines("\n".join(script_text(self._tree, path) or "" for path in self._scripts[name]))

    def _in_lines(self, text: str) -> Mentioned:
        lines = list(map(self._in_line, text.replace("\\\n", "").split("\n")))
        nothing = frozenset[str]()
        return Mentioned(
            nothing.union(*[line.names for line in lines]), nothing.union(*[line.patterns for line in lines])
        )

    def _read_line(self, line: str) -> Mentioned:
        as_written, line = line, line.translate(_NO_QUOTES)
        values = ""
        if "$" in line:  # The agent fills in the build's variables.
            given = [self._build_env.get(name, "") for name in re.findall(r"\$\{?(\w+)", line)]
            values = " ".join(["", *given, *re.findall(r"\$\{\w+:?-([^}]*)", line)])
            line += values
        names, patterns = _NAME.findall(line), []
        if not _PYTEST.isdisjoint(names):
            names += [_ANY_PYTEST, *_marks_of_targets(as_written)]
        for module in _MODULE.findall(line):
            names += [f"{module.rpartition('.')[2]}.py", "__main__.py"]
        if "make" in names:
            names += MAKEFILES
        if "find" in names and not _finds_by_name(line):
            patterns.append("*")
        if _OWN_TEST_NAMES.search(line):
            patterns.append("*.py")
        if _HAS_WILDCARD.search(_COMPUTED.sub("\0", line)):
            outline = _COMPUTED.sub("\0", _NO_GLOBS.sub(" ", as_written).translate(_NO_QUOTES) + values)
            # A variable by itself adds nothing: its value is mentioned where it is set.
            last_parts = (word.rpartition("/")[2] for word in _WORD.findall(outline) if word.strip("\0/"))
            patterns += [part.replace("\0", "*") for part in last_parts if _HAS_WILDCARD.search(part)]
        return Mentioned(frozenset(names), frozenset(patterns))

    @cached_property
    def _scripts(self) -> dict[str, list[str]]:
        """The files that may be shell scripts, by name."""
        scripts: dict[str, list[str]] = {}
        for file in self._tree.committed:
            if may_be_shell(file):
                scripts.setdefault(name_of(file), []).append(file)
        return scripts

    def _may_be_loaded_by_pytest(self, file: str) -> bool:
        folder, _, name = file.rpartition("/")
        return name.endswith(".py") and bool(self._test_names(folder).match(name))

    def _inis_above(self, folder: str) -> frozenset[Ini]:
        """The settings files in and above a folder. Any of them may be the one that a command uses."""
        above = self._inis_in(folder.rpartition("/")[0]) if folder else frozenset()
        return above | {self._inis.nearest(folder)}

    def _test_names_in(self, folder: str) -> re.Pattern[str]:
        patterns = {pattern.rpartition("/")[2] for ini in self._inis_in(folder) for pattern in ini.test_file_patterns}
        return _any_of(frozenset({"conftest.py", *patterns}))

    def _settings_name_paths(self, folder: str) -> bool:
        """Whether `addopts` may add a path to every command."""
        return any(not word.startswith("-") for ini in self._inis_in(folder) for word in ini.addopts)


class StepsByMention:
    """Hands out each step once: the first time that it is wanted, and could own a file that was asked about."""

    def __init__(self, steps: Iterable[Step], mentions: Mentions) -> None:
        self._mentions, self._unseen = mentions, list(steps)
        self._waiting: dict[Mentioned, list[Step]] = {}
        self._asked: set[str] = set()

    def take(self, files: Collection[str] | None, wanted: Callable[[Step], bool]) -> list[Step]:
        """The steps that are now due. With None for `files`, any file may have changed."""
        unseen, self._unseen, has_grown = self._unseen, [], False
        for step in unseen:
            if wanted(step):
                self._waiting.setdefault(self._mentions.of(step), []).append(step)
                has_grown = True
            else:
                self._unseen.append(step)
        if files is None or not self._waiting:
            return [step for each in list(self._waiting) for step in self._waiting.pop(each)]
        names = self._mentions.names_of(files)
        if has_grown:
            self._asked.clear()
        names -= self._asked  # Every waiting step has been compared with those.
        self._asked |= names
        if not names:
            return []
        patterns = _matching({pattern for each in self._waiting for pattern in each.patterns}, names)
        due = [
            each for each in self._waiting if not (names.isdisjoint(each.names) and patterns.isdisjoint(each.patterns))
        ]
        return [step for each in due for step in self._waiting.pop(each)]


def _finds_by_name(line: str) -> bool:
    """Whether the line's `find` gives only files of a name that the line mentions."""
    by_name = re.search(r"\bfind [^|;&]*(?<!-not)(?<!!) -name ", line)
    return bool(by_name) and line.count("find ") == 1 and not re.search(r" (-o|-or|,) |(-not|!) \(", line)


def _marks_of_targets(line: str) -> list[str]:
    """Marks for the paths that a line gives to pytest, if it is plain enough to be sure that it has some."""
    command = _PLAIN_PYTEST.fullmatch(line)
    if not command or line.count("pytest ") > 1 or re.search(r"xargs|--pyargs|[;&|]", command[0]):
        return [_ANY_TEST]
    words = re.findall(r"""'[^']*'|"[^"]*"|\S+""", command[1])
    paths = [word.strip("'\"").partition("::")[0].rstrip("/") for word in words if word[0] != "-"]
    names = [path.rpartition("/")[2] for path in paths]
    has_target = any(_SWITCH.fullmatch(before) and word[0] != "-" for before, word in pairwise(["-v", *words]))
    if not has_target or {"", ".", ".."}.intersection(names) or any(path.startswith("/") for path in paths):
        return [_ANY_TEST]
    return list(map(_TARGET.format, names))


@cache
def _any_of(patterns: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def name_of(file: str) -> str:
    """The file's name, or the last part of it that has no spaces or other odd characters."""
    name = file.rpartition("/")[2]
    return name if _NAME.fullmatch(name) else str((_NAME.findall(name.translate(_NO_QUOTES)) or [""])[-1])


def _matching(patterns: Iterable[str], names: Collection[str]) -> set[str]:
    """The patterns that match one of the names."""
    found = set()
    for pattern in patterns:
        longest = max(re.split(r"[*?]", pattern), key=len)
        if any(fnmatchcase(name, pattern) for name in names if longest in name):
            found.add(pattern)
    return found
