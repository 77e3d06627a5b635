"""Whether a step's commands can be split, and if not, why."""

import re
from collections.abc import Sequence
from typing import Any

from bk_dynamic.plan.commands import INHERITED
from bk_dynamic.suite.hidden_tests import hidden_tests
from bk_dynamic.suite.pytest_calls import pytest_arguments, read_options
from bk_dynamic.suite.selection import Selection
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command

_OWN_SPLIT = re.compile(r"--(shard-id|num-shards|splits)\b|BUILDKITE_PARALLEL_JOB")
_HARMLESS = frozenset(
    "echo printf true : set tee [ test ls pwd date sleep nvidia-smi mkdir grep continue break".split()
)
_SETUP = frozenset(["pip", "pip3", "uv", "apt", "apt-get", "conda", "rm", "cp", "mv", "ln", "source", "."])
_NEEDS_ALL_TESTS = ("--lf", "--last-failed", "--sw", "--stepwise", "--cov-fail-under", "--testmon", "--tx")
_COVERAGE_FILES = (".coveragerc", "pyproject.toml", "setup.cfg", "tox.ini")


def own_split(script: str) -> str | None:
    """The flag or variable by which the commands already split their tests."""
    match = _OWN_SPLIT.search(re.sub(r"(?m)^\s*#.*", "", script))
    return match[0] if match else None


def obstacle(commands: Sequence[Command], tests: Sequence[Selection], body: dict[str, Any], suite: Suite) -> str | None:
    if body.get("matrix"):
        return "it has a matrix, which Buildkite does not combine with parallelism"
    if broken := next((command for command in commands if command.fault), None):
        return f"its commands cannot be read: {broken.fault}"
    places = [index for index, command in enumerate(commands) if runs_tests(command)]
    if not places:
        return "none of its commands is pytest"
    for index, selection in zip(places, tests, strict=True):
        if why := _needs_all_tests(selection, suite) or _hides_plugin(commands[index], commands[:index]):
            return f"`{commands[index]}` {why}"
    for index, command in enumerate(commands):
        hidden = hidden_tests(command, suite, ()) if index < places[0] else None
        if hidden and hidden.names_pytest:
            return f"`{command}` starts pytest in a way that the plugin may not reach"
        if index > places[0] and not _is_harmless(command, index < places[-1]):
            return f"`{command}` follows the tests, and in a shard it would see only some of their results"
    return None


def runs_tests(command: Command) -> bool:
    arguments = pytest_arguments(command)
    return arguments is not None and not read_options(arguments).runs_nothing


def _needs_all_tests(selection: Selection, suite: Suite) -> str | None:
    options = selection.options.values
    if options.get("--cov-fail-under") == ["0"]:
        options = {name: values for name, values in options.items() if not name.startswith("--cov")}
    if option := next((name for name in _NEEDS_ALL_TESTS if name in options), None):
        return f"uses {option}, which needs all tests in one job"
    if "--cov" in options and "--no-cov" not in options:
        for name in (*options.get("--cov-config", ()), *_COVERAGE_FILES):
            path = suite.locate(selection.command.folder, name) or name
            if re.search(rb"(?m)^fail_under *= *[1-9]", suite.tree.read(path) or b""):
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
