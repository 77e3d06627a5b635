"""Whether a step's commands can be split, and if not, why."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import some
from bk_dynamic.shards.containers import why_one_job
from bk_dynamic.stages.commands import INHERITED
from bk_dynamic.suite.hidden_tests import hidden_tests
from bk_dynamic.suite.pytest_calls import pytest_arguments, read_options
from bk_dynamic.suite.selection import Selection
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command

_OWN_SPLIT = re.compile(r"--(shard-id|num-shards|splits)\b|BUILDKITE_PARALLEL_JOB")
_HARMLESS = frozenset(
    "echo printf true : set tee [ test ls pwd date sleep nvidia-smi mkdir grep continue break return false".split()
)
_SETUP = frozenset(["pip", "pip3", "uv", "apt", "apt-get", "conda", "rm", "cp", "mv", "ln", "source", "."])
_PREPARES = re.compile(r"(cd|export|unset|chmod|git|curl|wget|tar|cat|which|command|type|env|printenv|trap|ulimit)\b")
_ON_THE_RESULT = re.compile(r"py\.?test\b[^;\n]*\|\|[^;\n]*py\.?test\b|\b(if|until|while) [^;\n]*py\.?test\b")
_NEEDS_ALL_TESTS = ("--lf", "--last-failed", "--sw", "--stepwise", "--cov-fail-under", "--testmon", "--tx")
_COVERAGE_FILES = (".coveragerc", ".coveragerc.toml", "pyproject.toml", "setup.cfg", "tox.ini")


def own_split(script: str) -> str | None:
    """Return the flag or variable by which the commands already split their tests, if any."""
    match = _OWN_SPLIT.search(re.sub(r"(?m)^\s*#.*", "", script))
    return match[0] if match else None


def obstacle(step: Step, commands: Sequence[Command], tests: Sequence[Selection], suite: Suite) -> str | None:
    """Return why a pytest step cannot be split, if it cannot."""
    if why := why_one_job(step):
        return why
    if broken := next((command for command in commands if command.fault), None):
        return f"its commands cannot be read: {broken.fault}"
    places = [index for index, command in enumerate(commands) if runs_tests(command)]
    if not places:
        return "none of its commands is pytest"
    for index, selection in zip(places, tests, strict=True):
        if why := _needs_all_tests(selection, suite) or _hides_plugin(commands[index], commands[:index]):
            return f"`{commands[index]}` {why}"
    if fallback := _depends_on_a_failure(tests, "\n".join(step.commands)):
        return f"whether `{fallback}` runs depends on how earlier tests went, which would differ between shards"
    for index, command in enumerate(commands):
        hidden = hidden_tests(command, suite, ()) if index < places[0] else None
        if hidden and hidden.names_pytest:
            return f"`{command}` starts pytest in a way that the plugin may not reach"
        if index > places[0] and not _is_harmless(command, index < places[-1]):
            return f"`{command}` follows the tests, and in a shard it would see only some of their results"
    return None


def repeated_work(commands: Sequence[Command]) -> list[str]:
    """Return a note on the commands that every shard runs whole, and that may be more than set-up."""
    others = [command for command in commands if not (_is_harmless(command, True) or _PREPARES.match(str(command)))]
    names = list(dict.fromkeys(f"`{command}`" for command in others))
    return [f"each shard repeats {some(names)}"] if names else []


def runs_tests(command: Command) -> bool:
    arguments = pytest_arguments(command)
    return arguments is not None and not read_options(arguments).runs_nothing


def _depends_on_a_failure(tests: Sequence[Selection], script: str) -> Command | None:
    """Find a command like the second of `pytest a || pytest b`. One that repeats the same tests is harmless."""
    if not _ON_THE_RESULT.search(script):
        return None
    others = (later for first, later in pairwise(tests) if _selecting(later) != _selecting(first))
    return next((later.command for later in others if later.command.conditional), None)


def without_retries(tests: Sequence[Selection]) -> list[Selection]:
    """Drop each command that repeats the one before it only if need be, as in a retry loop."""
    again = {id(later) for first, later in pairwise(tests) if _selecting(later) == _selecting(first)}
    return [each for each in tests if not (each.command.conditional and id(each) in again)]


def _selecting(selection: Selection) -> list[object]:
    options = (selection.options.values.get(name) for name in ("-m", "-k", "--deselect", "--ignore"))
    return [selection.command.folder, selection.options.targets, *options]


def _needs_all_tests(selection: Selection, suite: Suite) -> str | None:
    options = selection.options.values
    if options.get("--cov-fail-under") == ["0"]:
        options = {name: values for name, values in options.items() if not name.startswith("--cov")}
    if option := next((name for name in _NEEDS_ALL_TESTS if name in options), None):
        return f"uses {option}, which needs all tests in one job"
    if "--cov" in options and "--no-cov" not in options:
        named = [part.text for part in selection.command.variables.get("COVERAGE_RCFILE", ())]
        for name in (*options.get("--cov-config", ()), *named, *_COVERAGE_FILES):
            path = suite.locate(selection.command.folder, name) or name
            if re.search(
                rb"""(?m)^[ \t]*(\w+\.)*fail_under[ \t]*[:=][ \t"']*(\$|[0.]*[1-9])""", suite.tree.read(path) or b""
            ):
                return f"checks the coverage threshold in {path}, which needs all tests in one job"
    return None


def _hides_plugin(command: Command, earlier: Sequence[Command]) -> str | None:
    launcher = command.words[: len(command.words) - len(pytest_arguments(command) or ())]
    if "&" in command.wrappers or command.program == "torchrun" or "torch.distributed.run" in launcher:
        return "runs in the background or as several processes"
    cleared = "env" in command.wrappers and {"-i", "-", "--ignore-environment"} & set(command.wrappers)
    isolated = any(re.fullmatch(r"-[A-Za-z]*[IE][A-Za-z]*", word) for word in launcher)
    if cleared or isolated or "sudo" in command.wrappers:
        return "drops the variables that load the plugin"
    # The stand-in on PATH puts back whatever a command replaces, but only if it is the one that is found.
    path, python_path = (command.variables[name][0].text for name in ("PATH", "PYTHONPATH"))
    activated = any("activate" in word for each in earlier for word in each.words[:2])
    if activated or "/" in launcher[0] or not command.arguments[0].known or not path.startswith(INHERITED):
        if INHERITED not in python_path:
            return "replaces PYTHONPATH and picks its own Python, which together hide the plugin"
        if {"PYTEST_PLUGINS", "PYTEST_ADDOPTS"} <= command.variables.keys():
            return (
                "sets both PYTEST_PLUGINS and PYTEST_ADDOPTS and picks its own Python, which together hide the plugin"
            )
    return None


def _is_harmless(command: Command, more_tests_follow: bool) -> bool:
    words = command.words
    if command.program in _HARMLESS or pytest_arguments(command) is not None:
        return True
    if command.program == "exit":
        return command.conditional and words[1:] != ["0"]
    installs = command.program in _SETUP or words[1:3] == ["-m", "pip"]
    return more_tests_follow and installs and words[1:2] != ["run"]
