"""Follows a script: each command that it runs, with its folder and variables."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bk_dynamic.suite.shell_expansion import UNKNOWN, Argument, arguments, assigned
from bk_dynamic.suite.shell_syntax import Statement, parse_shell
from bk_dynamic.suite.shell_words import ShellError, Word

_SHELLS = ("bash", "sh", "zsh", "dash")
# Programs that run the rest of their arguments: how many plain arguments come first, and the options with a value.
_WRAPPERS: dict[str, tuple[int, tuple[str, ...]]] = {
    "timeout": (1, ("-s", "-k", "--signal", "--kill-after")),
    "env": (0, ("-u", "--unset")),
    "nice": (0, ("-n",)),
    "taskset": (1, ()),
    "sudo": (0, ("-u",)),
    "xvfb-run": (0, ("-s", "-n")),
    **dict.fromkeys(("exec", "command", "nohup", "stdbuf", "time", "numactl"), (0, ())),
}
_MOST_COMMANDS = 5000
_DEEPEST = 8


class Command(NamedTuple):
    arguments: list[Argument]
    folder: str  # Where it runs, from where the script started. May hold UNKNOWN.
    variables: Mapping[str, list[Argument]]
    conditional: bool = False
    tolerated: bool = False  # Its failure does not fail the script.
    wrappers: tuple[str, ...] = ()  # The programs that lead to it, and their options.
    fault: str = ""  # Why it cannot be read, or how its quotes went wrong.
    script: str = ""  # The file that holds it, if the step does not.

    @property
    def program(self) -> str:
        return posixpath.basename(self.arguments[0].text) if self.arguments else ""

    def __str__(self) -> str:
        return " ".join(" ".join(argument.text for argument in self.arguments).replace(UNKNOWN, "$...").split())[:100]


@dataclass
class _State:
    variables: dict[str, list[Argument]]
    folder: str = "."
    stack: list[str] = field(default_factory=list)
    functions: dict[str, tuple[Statement, ...]] = field(default_factory=dict)
    left: bool = False  # After an `exit 0` that may have run.

    def copy(self) -> "_State":
        return replace(self, variables=dict(self.variables), stack=list(self.stack), functions=dict(self.functions))


ReadScript = Callable[[str], str | None]


def walk(text: str, env: Mapping[str, str], read_script: ReadScript = lambda _: None) -> list[Command]:
    state = _State({name: [Argument(value)] for name, value in env.items()})
    return list(_Walker(read_script).script(text, state, Command([], ".", {})))


class _Walker:
    def __init__(self, read_script: ReadScript) -> None:
        self.read_script, self.steps, self.depth = read_script, 0, 0

    def script(self, text: str, state: _State, outer: Command) -> Iterator[Command]:
        self.depth += 1
        try:
            if self.depth > _DEEPEST:
                raise ShellError("scripts call one another too deeply")
            yield from self.statements(parse_shell(text), state, outer)
        except ShellError as error:
            yield outer._replace(arguments=[Argument(UNKNOWN), Argument(text)], folder=UNKNOWN, fault=str(error))
        self.depth -= 1

    def statements(self, statements: Sequence[Statement], state: _State, outer: Command) -> Iterator[Command]:
        guarded = False  # In a list that began with a test, or after ||.
        for index, statement in enumerate(statements):
            self.steps += 1
            if self.steps > _MOST_COMMANDS:
                raise ShellError(f"it runs more than {_MOST_COMMANDS:,} commands")
            guarded = statement.before == "||" or (guarded and statement.before in ("&&", "|"))
            rescue = statements[index + 1] if statement.after == "||" and index + 1 < len(statements) else None
            context = outer._replace(
                conditional=outer.conditional or guarded or state.left,
                tolerated=outer.tolerated or statement.after == "&" or _first_word(rescue) in ("true", ":", "echo"),
                wrappers=outer.wrappers + (("&",) if statement.after == "&" else ()),
            )
            apart = "|" in (statement.before, statement.after) or statement.after == "&"
            yield from self.statement(statement, state.copy() if apart else state, context)
            guarded = guarded or _first_word(statement) in ("[", "test", "grep", "command", "which")

    def statement(self, statement: Statement, state: _State, context: Command) -> Iterator[Command]:
        before = state.copy() if context.conditional or statement.kind == "maybe" else None
        for part in (part for word in statement.words for part in word if part.kind == "command"):
            if "pytest" in part.text:
                yield from self.script(part.text, state.copy(), context._replace(conditional=True))
        if statement.kind == "simple":
            yield from self.simple(statement.words, state, context)
        elif statement.kind == "function":
            state.functions[_first_word(statement)] = statement.body
        elif statement.kind == "for":
            for value in [value for word in statement.words[1:] for value in arguments(word, state.variables)]:
                state.variables[_first_word(statement)] = [value._replace(splits=False)]
                yield from self.statements(statement.body, state, context)
        else:
            inner = context._replace(conditional=True) if statement.kind == "maybe" else context
            yield from self.statements(statement.body, state.copy() if statement.kind == "subshell" else state, inner)
        if before and (statement.kind == "maybe" or statement.before in ("&&", "||")):
            _forget_changes(before, state)

    def simple(self, words: Sequence[Word], state: _State, context: Command) -> Iterator[Command]:
        own: dict[str, list[Argument]] = {}
        exporting = _bare_first(words) in ("export", "declare", "local", "readonly")
        rest = list(words[exporting:])
        while rest and ((pair := assigned(rest[0], state.variables | own)) or exporting):
            own |= {pair[0]: [pair[1]]} if pair else {}
            rest.pop(0)
        inputs = [word[0].text for word in rest if word[0].kind == "input"]
        found = [argument for word in rest if word[0].kind != "input" for argument in arguments(word, state.variables)]
        if not found:
            state.variables |= own
            return
        command = _unwrapped(context._replace(arguments=found, folder=state.folder, variables=state.variables | own))
        if command.program in _SHELLS and any(_ends_early(word) for word in rest[:-1]):
            command = command._replace(fault="a quote inside the -c script ends it early, so the rest is lost")
        yield from self.run(command, inputs, state)

    def run(self, command: Command, inputs: list[str], state: _State) -> Iterator[Command]:
        program, rest = command.program, command.arguments[1:]
        plain = [argument for argument in rest if not re.fullmatch(r"[-+]\w+|--[\w-]*|pipefail", argument.text)]
        child = _State(dict(command.variables), state.folder)
        if program in ("cd", "pushd", "popd", "unset", "shift", "read"):
            _builtin(program, plain, state)
        elif program in state.functions:
            body, caller = state.functions.pop(program), dict(state.variables)  # Popped, so that recursion ends.
            _set_parameters(state, rest)
            yield from self.statements(body, state, command)
            state.functions[program], state.left = body, False
            _set_parameters(state, caller.get("@", [Argument(UNKNOWN, splits=True)]))
        elif program in _SHELLS and plain and any(re.fullmatch(r"-\w*c\w*", argument.text) for argument in rest):
            _set_parameters(child, plain[2:])
            inner = command._replace(wrappers=(*command.wrappers, program, *(a.text for a in rest if a not in plain)))
            yield from self.script(plain[0].text, child, inner)
        elif program in _SHELLS and inputs and not plain:
            yield from self.script(inputs[0], child, command)
        elif program == "eval":
            yield from self.script(" ".join(argument.text for argument in rest), state, command)
        else:
            state.left |= program in ("exit", "return") and [argument.text for argument in rest] == ["0"]
            yield from self.script_file(
                command._replace(arguments=[*command.arguments, *map(Argument, inputs)]), plain, state
            )

    def script_file(self, command: Command, plain: list[Argument], state: _State) -> Iterator[Command]:
        sourced = command.program in ("source", ".")
        file = (plain or [Argument("")])[0] if sourced or command.program in _SHELLS else command.arguments[0]
        path = posixpath.normpath(posixpath.join(state.folder, file.text))
        text = self.read_script(path) if file is not command.arguments[0] or "/" in file.text else None
        if text is None or (file is command.arguments[0] and not re.match(r"#!.*\b(ba|z|da)?sh\b|(?!#!)", text)):
            yield command
            return
        inner = state if sourced else _State(dict(command.variables), state.folder)
        if not sourced:
            _set_parameters(inner, command.arguments[command.arguments.index(file) + 1 :])
        yield from self.script(text, inner, command._replace(script=command.script or file.text))


def _first_word(statement: Statement | None) -> str:
    return _bare_first(statement.words) if statement else ""


def _bare_first(words: Sequence[Word]) -> str:
    return words[0][0].text if words and words[0] else ""


def _ends_early(word: Word) -> bool:
    """As in 'pytest -m 'fast and gpu'', whose first word ends, unquoted, at `fast`."""
    return len(word) > 1 and word[0].quoted and " " in word[0].text and word[-1].kind == "text" and not word[-1].quoted


def _unwrapped(command: Command) -> Command:
    while command.program in _WRAPPERS and [a.text for a in command.arguments[:2]] != ["command", "-v"]:
        positional, with_value = _WRAPPERS[command.program]
        rest, seen, variables = command.arguments[1:], [command.program], dict(command.variables)
        while rest and (rest[0].text.startswith("-") or re.match(r"\w+=", rest[0].text) or positional):
            first = rest.pop(0)
            name, equals, value = first.text.partition("=")
            if first.text.startswith("-"):
                seen += [first.text, *([rest.pop(0).text] if first.text in with_value and rest else [])]
            elif equals:
                variables[name] = [Argument(value)]
            else:
                positional -= 1
        if not rest:
            break
        command = command._replace(arguments=rest, variables=variables, wrappers=(*command.wrappers, *seen))
    return command


def _builtin(program: str, plain: list[Argument], state: _State) -> None:
    target = plain[0].text if plain else UNKNOWN
    if program in ("unset", "read"):
        state.variables |= {name.text: [Argument("" if program == "unset" else UNKNOWN)] for name in plain}
    elif program == "shift":
        _set_parameters(state, [Argument(UNKNOWN, splits=True)] if plain else state.variables.get("@", [])[1:])
    elif program == "popd":
        state.folder = state.stack.pop() if state.stack else UNKNOWN
    else:
        state.stack += [state.folder] if program == "pushd" else []
        lost = UNKNOWN in target or target[:1] in ("~", "-") or plain[0].glob
        lost = lost or (UNKNOWN in state.folder and not target.startswith("/"))
        state.folder = UNKNOWN if lost else posixpath.normpath(posixpath.join(state.folder, target))


def _set_parameters(state: _State, values: list[Argument]) -> None:
    absent = Argument("" if all(value.known for value in values) else UNKNOWN)
    state.variables |= {str(n + 1): [values[n] if n < len(values) else absent] for n in range(9)} | {"@": values}


def _forget_changes(before: _State, state: _State) -> None:
    """What a conditional command changed is unknown afterwards."""
    if state.folder != before.folder:
        state.folder = UNKNOWN
    for name, value in state.variables.items():
        if before.variables.get(name) != value:
            state.variables[name] = [Argument(UNKNOWN)]
