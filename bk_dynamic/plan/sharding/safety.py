"""Whether a step's commands can be split, and if not, why."""

import re
from collections.abc import Sequence
from typing import Any

from bk_dynamic.suite.pytest_calls import pytest_arguments, read_options
from bk_dynamic.suite.shell_walk import Command

_OWN_SPLIT = re.compile(r"--(shard-id|num-shards|splits)\b|BUILDKITE_PARALLEL_JOB")
_HARMLESS = frozenset("echo printf true : set tee [ test ls pwd date sleep nvidia-smi mkdir".split())
_SETUP = frozenset(["pip", "pip3", "uv", "apt", "apt-get", "conda", "rm", "cp", "mv", "ln", "source", "."])
_NEEDS_ALL_TESTS = ("--lf", "--last-failed", "--sw", "--stepwise", "--cov-fail-under", "--testmon", "--tx")
_NEW_PATH = re.compile(r"activate\b|\bPATH=")


def own_split(script: str) -> str | None:
    """The flag or variable by which the commands already split their tests."""
    match = _OWN_SPLIT.search(re.sub(r"(?m)^\s*#.*", "", script))
    return match[0] if match else None


def obstacle(commands: Sequence[Command], script: str, body: dict[str, Any]) -> str | None:
    if body.get("matrix"):
        return "it has a matrix, which Buildkite does not combine with parallelism"
    if broken := next((command for command in commands if command.fault), None):
        return f"its commands cannot be read: {broken.fault}"
    tests = [index for index, command in enumerate(commands) if runs_tests(command)]
    if not tests:
        return "none of its commands is pytest"
    for index, command in enumerate(commands):
        if index in tests:
            if why := _pytest_obstacle(command, script):
                return f"`{command}` {why}"
        elif index > tests[0] and not _is_harmless(command, index < tests[-1]):
            return f"`{command}` follows the tests, and in a shard it would see only some of their results"
        elif index < tests[0] and _hides_pytest(command):
            return f"`{command}` starts pytest in a way that the plugin may not reach"
    return None


def runs_tests(command: Command) -> bool:
    arguments = pytest_arguments(command)
    return arguments is not None and not read_options(arguments).runs_nothing


def _pytest_obstacle(command: Command, script: str) -> str | None:
    arguments = pytest_arguments(command) or []
    launcher = [argument.text for argument in command.arguments[: len(command.arguments) - len(arguments)]]
    if option := next((name for name in _NEEDS_ALL_TESTS if name in read_options(arguments).values), None):
        return f"uses {option}, which needs all tests in one job"
    if "&" in command.wrappers or command.program == "torchrun" or "torch.distributed.run" in launcher:
        return "runs in the background or as several processes"
    cleared = "env" in command.wrappers and {"-i", "-", "--ignore-environment"} & set(command.wrappers)
    if (
        cleared
        or "sudo" in command.wrappers
        or any(re.fullmatch(r"-[A-Za-z]*[IE][A-Za-z]*", word) for word in launcher)
    ):
        return "drops the variables that load the plugin"
    own_path = command.variables.get("PYTHONPATH")
    replaced = own_path is not None and not re.search(r"PYTHONPATH=\S*\$\{?PYTHONPATH", script)
    if replaced and ("/" in launcher[0] or not command.arguments[0].known or _NEW_PATH.search(script)):
        return "replaces PYTHONPATH and picks its own Python, which together hide the plugin"
    return None


def _is_harmless(command: Command, more_tests_follow: bool) -> bool:
    words = [argument.text for argument in command.arguments]
    if command.program in _HARMLESS or pytest_arguments(command) is not None:
        return True
    if command.program == "exit":
        return command.conditional and words[1:] != ["0"]
    installs = command.program in _SETUP or words[1:3] == ["-m", "pip"]
    return more_tests_follow and installs and words[1:2] != ["run"]


def _hides_pytest(command: Command) -> bool:
    words = [argument.text for argument in command.arguments]
    named = any(re.search(r"\bpytest\b", word) for word in words)
    return named and not _is_harmless(command, True) and command.program not in ("command", "which", "type")
