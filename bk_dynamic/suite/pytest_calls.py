"""Recognises pytest among commands, and reads its arguments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument
from bk_dynamic.syntax.shell.walk import walk

_PYTEST = ("pytest", "py.test", "pytest-3")
_LAUNCHERS = ("uv", "poetry", "pdm", "pipenv", "pixi", "hatch", "conda", "micromamba")
_MODULE_RUNNERS = re.compile(r"(python|pypy)[\d.]*|coverage|torchrun")
_SHORT_WITH_VALUE = "kmcoprWn"
_WITH_VALUE = frozenset(
    "--ignore --ignore-glob --deselect --rootdir --confcutdir --config-file --override-ini --tb --maxfail "
    "--durations --durations-min --junitxml --junit-xml --junit-prefix --basetemp --color --capture --import-mode "
    "--log-level --log-file --log-file-level --log-cli-level --log-format --log-cli-format --show-capture "
    "--assert --verbosity --pythonwarnings --doctest-glob --numprocesses --dist --maxprocesses "
    "--max-worker-restart --timeout --timeout-method --reruns --reruns-delay --only-rerun --cov --cov-report "
    "--cov-config --cov-fail-under --html --shard-id --num-shards --splits --group --durations-path --count "
    "--asyncio-mode --randomly-seed".split()
)
_FLAGS = frozenset(
    "--verbose --quiet --exitfirst --forked --strict-markers --strict-config --strict --showlocals --full-trace "
    "--disable-warnings --no-header --no-summary --cache-clear --runxfail --cov-append --cov-branch --no-cov --lf "
    "--last-failed --ff --failed-first --nf --sw --stepwise --pyargs --doctest-modules --noconftest --co "
    "--collect-only --continue-on-collection-errors --keep-duplicates --random-order --self-contained-html".split()
)
_RUNS_NOTHING = frozenset("--co --collect-only --version -V --help -h --fixtures --markers --setup-plan".split())


@dataclass
class Options:
    targets: list[Argument] = field(default_factory=list)
    doubtful: list[Argument] = field(default_factory=list)  # Targets, unless they are an unknown option's value.
    values: dict[str, list[str]] = field(default_factory=dict)  # Every option given; a flag has no values.
    unreadable: bool = False  # Some argument could be any option.

    def last(self, *names: str) -> str | None:
        return next((self.values[name][-1] for name in names if self.values.get(name)), None)

    @property
    def runs_nothing(self) -> bool:
        return not _RUNS_NOTHING.isdisjoint(self.values)


def pytest_arguments(command: Command) -> list[Argument] | None:
    """What follows `pytest`, if that is what the command runs."""
    words = command.words
    if command.program in _PYTEST:
        return command.arguments[1:]
    launched = command.program in _LAUNCHERS and words[1:2] == ["run"]
    interpreted = _MODULE_RUNNERS.fullmatch(command.program) or command.program == UNKNOWN
    for index, word in enumerate(words if launched or interpreted else ()):
        if word.endswith(".py") or word == "-c":
            break
        as_module = word == "-mpytest" or (word == "pytest" and re.fullmatch(r"-[A-Za-z]*m", words[index - 1]))
        if as_module or (launched and word in _PYTEST and words[index - 1] not in ("--with", "--group", "--extra")):
            return command.arguments[index + 1 :]
    return None


def in_its_folder(command: Command) -> Command:
    """The command with its folder unknown, if a launcher such as `uv run --directory` changes folder first."""
    moves = any(word.partition("=")[0] in ("--directory", "--cwd", "-C") for word in command.words)
    return command._replace(folder=UNKNOWN) if moves and "run" in command.words[:4] else command


def read_options(arguments: Sequence[Argument], own: Mapping[str, bool] = {}) -> Options:
    """Sorts pytest's arguments into options and paths.

    `own` are the project's options, each with whether it takes a value.
    """
    options, rest = Options(), list(arguments)[::-1]
    after_unknown_option = only_targets = False
    while rest:
        argument = rest.pop()
        text, doubtful, after_unknown_option = argument.text, after_unknown_option, False
        if only_targets or not text.startswith("-"):
            hidden = text.startswith("@") or (text.startswith(UNKNOWN) and not (doubtful or "/" in text))
            options.unreadable |= hidden
            if not hidden:
                (options.doubtful if doubtful else options.targets).append(argument)
        elif text == "--":
            only_targets = True
        elif text.startswith("--"):
            name, equals, value = text.partition("=")
            options.unreadable |= UNKNOWN in name
            values = options.values.setdefault(name, [])
            if equals or (own.get(name, name in _WITH_VALUE) and rest and not rest[-1].text.startswith("-")):
                values.append(value if equals else _value(rest.pop(), options))
            else:
                after_unknown_option = not (name in _FLAGS or name in _WITH_VALUE or name in own)
        else:
            _read_short(text, rest, options)
    return options


def _read_short(text: str, rest: list[Argument], options: Options) -> None:
    for index, letter in enumerate(text[1:], 2):
        options.unreadable |= letter == UNKNOWN
        values = options.values.setdefault(f"-{letter}", [])
        if letter in _SHORT_WITH_VALUE:
            values.append(text[index:].removeprefix("=") if text[index:] or not rest else _value(rest.pop(), options))
            return


def _value(argument: Argument, options: Options) -> str:
    # The shell turns a glob into several words, of which the option takes only the first.
    options.unreadable |= argument.glob and "/" in argument.text and "::" not in argument.text
    return argument.text


def mark_expressions(script: str) -> list[str]:
    """The `-m` of each pytest command, also where a script or a wrapper is handed one."""
    found = []
    for command in walk(script, {}):
        arguments = pytest_arguments(command)
        if arguments is not None:
            found += read_options(arguments).values.get("-m", [])[-1:]
        elif not _MODULE_RUNNERS.fullmatch(command.program):
            words = command.words
            found += [word for flag, word in pairwise(words) if flag == "-m"]
            found += [match[1] for word in words for match in re.findall(r"""pytest\b.*? -m[ =]*(["'])(.*?)\1""", word)]
    return found
