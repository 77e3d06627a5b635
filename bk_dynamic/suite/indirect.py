"""Sees through programs that are handed a command to run: xargs, a container, a wrapper script.

Lint, the audit and own files look this far. Sharding must not, as its plugin may not reach a pytest that is started so.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from bk_dynamic.suite.file_lists import as_script, with_listed_files
from bk_dynamic.suite.hidden_tests import hidden_tests
from bk_dynamic.suite.layout import Layout
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.syntax.shell.commands import SHELLS, Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument
from bk_dynamic.syntax.shell.walk import walk_within

_CONTAINERS = frozenset("docker docker-compose podman nerdctl kubectl apptainer singularity".split())
_RUNNERS = frozenset("srun mpirun mpiexec ssh su flock retry compute-sanitizer nsys ncu valgrind strace gdb".split())
_STARTS_A_COMMAND = re.compile(r"(.*/)?(pytest|py\.test|python[\d.]*|torchrun)")
_HOLDS_A_COMMAND = re.compile(r"(^|[\s;&|(])(pytest|python[\d.]*|torchrun|bash|sh)\s")
_DEEPEST = 4


def seen_through(commands: Sequence[Command], layout: Layout, depth: int = 0) -> Iterator[Command]:
    """The commands, with each that only passes a command on replaced by what it runs."""
    followed: set[int] = set()
    for command in commands:
        inner = _passed_on(command, layout) if depth < _DEEPEST else None
        if inner is not None:
            yield from seen_through(inner, layout, depth + 1)
            continue
        wrapper = _wrapper_that_lost_track(command, commands, layout) if depth < _DEEPEST else None
        if not (wrapper and UNKNOWN in command.program):  # Such as `eval "$COMMANDS"`, which is what it was handed.
            yield command
        if wrapper and id(wrapper) not in followed:
            followed.add(id(wrapper))
            yield from seen_through(_handed(wrapper, layout) or [], layout, depth + 1)


def _passed_on(command: Command, layout: Layout) -> list[Command] | None:
    if command.fault:
        return None
    if (listed := with_listed_files(command, layout)) is not None:
        return listed
    if pytest_arguments(command) is not None:
        return None
    if command.program in _CONTAINERS:
        return _handed(_in_container(command), layout) if {"run", "exec"} & set(command.words[1:6]) else None
    if UNKNOWN in command.program:  # It may be `echo`.
        return _handed(command._replace(conditional=True), layout)
    is_script = command.program in SHELLS or command.program.endswith(".sh")
    return _handed(command, layout) if is_script or command.program in _RUNNERS else None


def _handed(command: Command, layout: Layout) -> list[Command] | None:
    """What its arguments say to run: their tail, as in `srun pytest a`, or each of them, as in `run.sh "pytest a"`."""
    words = command.words
    for index, word in enumerate(words[1:], 1):
        if word in ("install", "add"):
            return None
        is_value = re.fullmatch(r"-[^-]|--(name|entrypoint|user|job-name)", words[index - 1])
        is_shell = word.rpartition("/")[2] in SHELLS and index + 1 < len(words)
        if (is_shell or _STARTS_A_COMMAND.fullmatch(word)) and " " not in word and not is_value:
            return walk_within(as_script(command.arguments[index:]), command, layout.read_script)
    texts = [word for word in words[1:] if _HOLDS_A_COMMAND.search(word) and not word.startswith("-")]
    inner = (walk_within(text, _in_folder_for(text, command, layout), layout.read_script) for text in texts)
    return [each for commands in inner for each in commands] or None


def _in_folder_for(text: str, wrapper: Command, layout: Layout) -> Command:
    """The wrapper, moved to the folder in which it runs the text.

    A wrapper may be told where to run the text. That argument is known by the files that lie below it.
    """
    files = re.findall(r"[\w./-]+\.py\b", text)
    for folder in (posixpath.join(wrapper.folder, word) for word in (".", *wrapper.words[1:]) if " " not in word):
        if any(path and layout.tree.has(path) for path in (layout.locate(folder, file) for file in files)):
            return wrapper._replace(folder=posixpath.normpath(folder))
    return wrapper


def _in_container(command: Command) -> Command:
    """The command as it starts in its container.

    Without `-w`, the image is taken to start in a copy of the job's folder. It sees only the variables given.
    """
    folder, variables = command.folder, {}
    words = [part for word in command.words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, value in pairwise(words):
        if _STARTS_A_COMMAND.fullmatch(option) or option in SHELLS:
            break
        name, equals, text = value.partition("=")
        if option in ("-w", "--workdir"):
            folder = _mounted(value, words)
        elif option in ("-e", "--env") and (equals or name in command.variables):
            variables[name] = [Argument(text)] if equals else command.variables[name]
    return command._replace(folder=folder, variables=variables)


def _mounted(folder: str, words: Sequence[str]) -> str:
    """The job's name for a folder that `-v` brings into a container."""
    for option, value in pairwise(words):
        outside, inside, *_ = *value.split(":"), ""
        if option in ("-v", "--volume") and inside and f"{folder}/".startswith(f"{inside.rstrip('/')}/"):
            return outside + folder[len(inside.rstrip("/")) :]
    return folder


def _wrapper_that_lost_track(command: Command, commands: Sequence[Command], layout: Layout) -> Command | None:
    """The script that was handed a pytest command, if it then runs something that cannot be read and no pytest."""
    wrapper = next((each for each in command.callers if any("pytest " in word for word in each.words[1:])), None)
    if wrapper is None or "-c" in wrapper.words or not hidden_tests(command, layout, ()):
        return None
    inside = (each for each in commands if any(caller is wrapper for caller in each.callers))
    return None if any("pytest" in word for each in inside if _runs(each, layout) for word in each.words) else wrapper


def _runs(command: Command, layout: Layout) -> bool:
    return pytest_arguments(command) is not None or _passed_on(command, layout) is not None
