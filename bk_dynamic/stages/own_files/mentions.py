"""A quick test of which steps could own a changed file, so that only their commands need to be read as shell.

It goes by file names alone. It may give too many steps, and must never give too few.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple

from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.own_files.scripts import NOT_SHELL, job_texts, script_text
from bk_dynamic.suite.ini import IniFiles

_NAME = re.compile(r"[\w.+-]+")
_NO_QUOTES = str.maketrans("", "", "\"'\\")
_COMPUTED = re.compile(r"\$+(?:\w+|\{[^}]*\}+|\([^()]*\)|[@*])|`[^`]*`|\{+[^\s{}]*\}+|\{\{[^{}]*\}\}|\[[^\]\s]+\]|\0")
_HAS_WILDCARD = re.compile(r"[*?\0]")
_WORD = re.compile(r"[\w.+*?\0/-]+")
_MODULE = re.compile(r"-\w*m\s*([\w.]+)")
_OWN_TEST_NAMES = re.compile(r"python_files|--doctest|--config-file|pytest\b.*\s-c")
_PYTEST = frozenset(["pytest", "py.test", "pytest-3", "-mpytest"])
_TEST_FILE = "/"  # Stands for the name of any file that pytest may load. No real name has a slash.


class Mentioned(NamedTuple):
    names: frozenset[str]
    patterns: frozenset[str]  # Names with a wildcard, or with a part that the shell works out.


class Mentions:
    def __init__(self, tree: Tree, build_env: Mapping[str, str]) -> None:
        self._tree, self._build_env, self._inis = tree, build_env, IniFiles(tree)
        self.of = cache(self._of_step)
        self.in_text = cache(self._with_scripts)
        self._in_line = cache(self._read_line)
        self._in_scripts = cache(self._in_scripts_called)
        self._may_be_script = cache(lambda pattern: bool(_matching([pattern], self._scripts)))
        self._test_patterns = cache(self._test_patterns_in)

    def names_of(self, files: Collection[str]) -> set[str]:
        """What a step must mention to own one of the files."""
        names = set(map(_name_of, files))
        if any(map(self._may_be_loaded_by_pytest, files)):
            names.add(_TEST_FILE)
        return names

    def _of_step(self, step: Step) -> Mentioned:
        texts = job_texts(step)
        values = {value for text in texts for value in text.env.values()}
        return self.in_text("\n".join([*(text.script for text in texts), *sorted(values)]))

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
        if "find" in names or any(map(self._may_be_script, patterns)):
            patterns = {"*"}
        if not _PYTEST.isdisjoint(names):
            names.add(_TEST_FILE)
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
        line = line.translate(_NO_QUOTES)
        if "$" in line:  # The agent fills in the build's variables.
            line = " ".join([line, *(self._build_env.get(name, "") for name in re.findall(r"\$\{?(\w+)", line))])
            line += " " + " ".join(re.findall(r"\$\{\w+:?-([^}]*)", line))
        names, patterns = _NAME.findall(line), []
        for module in _MODULE.findall(line):
            names += [f"{module.rpartition('.')[2]}.py", "__main__.py"]
        if _OWN_TEST_NAMES.search(line):
            patterns.append("*.py")
        if _HAS_WILDCARD.search(outline := _COMPUTED.sub("\0", line)):
            # A variable by itself adds nothing: its value is mentioned where it is set.
            last_parts = (word.rpartition("/")[2] for word in _WORD.findall(outline) if word.strip("\0/"))
            patterns += [part.replace("\0", "*") for part in last_parts if _HAS_WILDCARD.search(part)]
        return Mentioned(frozenset(names), frozenset(patterns))

    @cached_property
    def _scripts(self) -> dict[str, list[str]]:
        """The files that may be shell scripts, by name."""
        scripts: dict[str, list[str]] = {}
        for file in self._tree.committed:
            if not file.endswith(NOT_SHELL):
                scripts.setdefault(_name_of(file), []).append(file)
        return scripts

    def _may_be_loaded_by_pytest(self, file: str) -> bool:
        folder, _, name = file.rpartition("/")
        return name.endswith(".py") and any(fnmatchcase(name, pattern) for pattern in self._test_patterns(folder))

    def _test_patterns_in(self, folder: str) -> set[str]:
        """Any settings file above the folder may be the one that a command uses."""
        inis = {self._inis.nearest(above) for above in folders_up(folder)}
        return {"conftest.py", *(pattern.rpartition("/")[2] for ini in inis for pattern in ini.test_file_patterns)}


class StepsByMention:
    """Hands out each step once: the first time that it could own one of the names that are asked about."""

    def __init__(self, steps: Iterable[Step], mentions: Mentions) -> None:
        self._waiting: dict[Mentioned, list[Step]] = {}
        self._asked: set[str] = set()
        for step in steps:
            self._waiting.setdefault(mentions.of(step), []).append(step)

    def take(self, names: set[str]) -> list[Step]:
        new = names - self._asked
        if not new:
            return []
        self._asked |= new
        patterns = _matching({pattern for each in self._waiting for pattern in each.patterns}, new)
        due = [
            each for each in self._waiting if not (new.isdisjoint(each.names) and patterns.isdisjoint(each.patterns))
        ]
        return [step for each in due for step in self._waiting.pop(each)]

    def take_all(self) -> list[Step]:
        steps, self._waiting = [step for each in self._waiting.values() for step in each], {}
        return steps


def _name_of(file: str) -> str:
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
