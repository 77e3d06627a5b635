"""Follows a script: each command that it runs, with its folder and variables."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from bk_dynamic.syntax.shell.assignments import assigned
from bk_dynamic.syntax.shell.commands import SHELLS, Command, unwrapped
from bk_dynamic.syntax.shell.expansion import SCRIPT_FOLDER, START, UNKNOWN, Argument, arguments
from bk_dynamic.syntax.shell.state import BUILTINS, State, absolute
from bk_dynamic.syntax.shell.statements import Statement, parse_shell
from bk_dynamic.syntax.shell.status import is_swallowed, options_after
from bk_dynamic.syntax.shell.words import ShellError, Word, as_written

_TESTS = ("[", "test", "grep", "command", "which")
_OPTION = re.compile(r"[-+]\w+|--[\w-]*|pipefail")
_MOST_COMMANDS = 5000
_DEEPEST = 8


ReadScript = Callable[[str], str | None]


def walk(text: str, env: Mapping[str, str], read_script: ReadScript = lambda _: None) -> list[Command]:
    """The commands that the text runs. A `$(...)` is followed only if it holds pytest."""
    return list(_Walker(read_script).script(text, job_shell(env), Command([], ".", {})))


def walk_on(text: str, state: State, read_script: ReadScript) -> list[Command]:
    """The commands that the text runs in a shell, within every `$(...)` too. `state` is brought up to date."""
    return list(_Walker(read_script, into_substitutions=True).script(text, state, Command([], ".", {})))


def job_shell(env: Mapping[str, str]) -> State:
    """The shell as the agent starts it."""
    known = {**env, "PWD": START, "BUILDKITE_BUILD_CHECKOUT_PATH": START}
    return State({name: [Argument(value)] for name, value in known.items()}, options=frozenset("e"))


def walk_within(text: str, outer: Command, read_script: ReadScript = lambda _: None) -> list[Command]:
    """The commands of a text that `outer` runs, in its folder and with its variables."""
    state = State(dict(outer.variables), outer.folder, options=frozenset("e"))
    return list(_Walker(read_script).script(text, state, outer))


class _Walker:
    def __init__(self, read_script: ReadScript, into_substitutions: bool = False) -> None:
        self.read_script, self.into_substitutions = read_script, into_substitutions
        self.steps, self.depth = 0, 0

    def script(self, text: str, state: State, outer: Command) -> Iterator[Command]:
        self.depth += 1
        try:
            if self.depth > _DEEPEST:
                raise ShellError("scripts call one another too deeply")
            yield from self.statements(parse_shell(text), state, outer)
        except ShellError as error:
            yield outer._replace(arguments=[Argument(UNKNOWN), Argument(text)], folder=UNKNOWN, fault=str(error))
        self.depth -= 1

    def statements(self, statements: Sequence[Statement], state: State, outer: Command) -> Iterator[Command]:
        judged = not outer.conditional  # The body of an `if` is held flat, with its condition and both branches.
        guarded = False  # After || or after a test and &&.
        tests = False  # The pipe so far holds a test.
        last: Command | None = None
        is_new_caller = outer.arguments and not (outer.callers and outer.callers[0].arguments is outer.arguments)
        callers = (outer, *outer.callers) if is_new_caller else outer.callers
        for index, statement in enumerate(statements):
            self.steps += 1
            if self.steps > _MOST_COMMANDS:
                raise ShellError(f"it runs more than {_MOST_COMMANDS:,} commands")
            guarded = {"||": True, "&&": guarded or tests, "|": guarded}.get(statement.before, False)
            context = outer._replace(
                conditional=outer.conditional or guarded or state.left,
                tolerated=outer.tolerated or (judged and is_swallowed(statements, index, state.options)),
                wrappers=outer.wrappers + (("&",) if statement.after == "&" else ()),
                fed_by=last if statement.before == "|" else None,
                callers=callers,
            )
            apart = "|" in (statement.before, statement.after) or statement.after == "&"
            commands = list(self.statement(statement, state.copy() if apart else state, context))
            last = commands[0] if len(commands) == 1 else None
            yield from commands
            tests = statement.first_word in _TESTS or (tests and statement.before == "|")

    def statement(self, statement: Statement, state: State, context: Command) -> Iterator[Command]:
        before = state.copy() if context.conditional or statement.kind == "maybe" else None
        for part in [part for word in statement.words for part in word if part.kind == "command"]:
            if self.into_substitutions or "pytest" in part.text:
                yield from self.script(part.text, state.copy(), context._replace(conditional=True))
        if statement.kind == "simple":
            yield from self.simple(statement, state, context)
        elif statement.kind == "function":
            state.functions[statement.first_word] = statement.body
        elif statement.kind == "for":
            left_before = state.left
            for value in [value for word in statement.words[1:] for value in arguments(word, state.variables)]:
                state.variables[statement.first_word] = [value._replace(splits=False)]
                may_be_empty = not (value.known or value.output_of.startswith("find "))
                left, inner = state.left, context._replace(conditional=context.conditional or may_be_empty)
                yield from self.statements(statement.body, state, inner)
                state.left = left or (state.left and _may_run(statement.body, "break", "return", "exit"))
            state.left = left_before or (state.left and _may_run(statement.body, "return", "exit"))
        else:
            inner = context._replace(conditional=True) if statement.kind == "maybe" else context
            yield from self.statements(statement.body, state.copy() if statement.kind == "subshell" else state, inner)
        if before and (statement.kind == "maybe" or statement.before in ("&&", "||")):
            state.forget_changes(before)

    def simple(self, statement: Statement, state: State, context: Command) -> Iterator[Command]:
        own: dict[str, list[Argument]] = {}
        exporting = statement.first_word in ("export", "declare", "local", "readonly")
        rest = list(statement.words[exporting:])
        while rest and ((pair := assigned(rest[0], state.variables | own)) or exporting):
            own |= {pair.name: pair.values} if pair else {}
            rest.pop(0)
        inputs = [word[0].text for word in rest if word[0].kind == "input"]
        found = [argument for word in rest if word[0].kind != "input" for argument in arguments(word, state.variables)]
        if not found:
            if not exporting and "PYTEST_ADDOPTS" in own.keys() - state.variables.keys():
                own["PYTEST_ADDOPTS"] = [Argument(UNKNOWN)]  # pytest sees it only if the image has exported it.
            state.variables |= own
            return
        written = " ".join(map(as_written, rest)).strip()
        command = unwrapped(
            context._replace(arguments=found, folder=state.folder, variables=state.variables | own, written=written)
        )
        if command.program in SHELLS and any(_ends_early(word) for word in rest[:-1]):
            command = command._replace(fault="a quote inside the -c script ends it early, so the rest is lost")
        yield from self.run(command, inputs, state)

    def run(self, command: Command, inputs: list[str], state: State) -> Iterator[Command]:
        program, rest = command.program, command.arguments[1:]
        plain = [argument for argument in rest if not _OPTION.fullmatch(argument.text)]
        if program in BUILTINS:
            state.run_builtin(program, plain)
        elif program == "set":
            state.options = options_after(state.options, command.words[1:])
        elif program in state.functions:
            body, caller, left = (
                state.functions.pop(program),
                dict(state.variables),
                state.left,
            )  # Popped, so recursion ends.
            state.set_parameters(rest)
            yield from self.statements(body, state, command)
            state.functions[program], state.left = body, left or (state.left and _may_run(body, "exit"))
            state.set_parameters(caller.get("@", [Argument(UNKNOWN, splits=True)]))
        elif program in SHELLS and plain and any(re.fullmatch(r"-\w*c\w*", argument.text) for argument in rest):
            child = _new_shell(command, state)
            child.set_parameters(plain[2:])
            inner = command._replace(wrappers=(*command.wrappers, program, *(a.text for a in rest if a not in plain)))
            yield from self.script(plain[0].text, child, inner)
        elif program in SHELLS and inputs and not plain:
            yield from self.script(inputs[0], _new_shell(command, state), command)
        elif program == "eval":
            yield from self.script(" ".join(argument.text for argument in rest), state, command)
        else:
            ends_quietly = program in ("exit", "return") and (command.words[1:] == ["0"] or not command.conditional)
            state.left |= ends_quietly or program in ("continue", "break")
            if inputs:
                command = command._replace(arguments=[*command.arguments, *map(Argument, inputs)])
            yield from self.script_file(command, plain, state)

    def script_file(self, command: Command, plain: list[Argument], state: State) -> Iterator[Command]:
        sourced = command.program in ("source", ".")
        file = (plain or [Argument("")])[0] if sourced or command.program in SHELLS else command.arguments[0]
        if file is command.arguments[0] and "/" not in file.text:  # It is found on PATH.
            yield command
            return
        path = posixpath.normpath(posixpath.join(state.folder, file.text))
        text = self.read_script(path)
        if text is None or (file is command.arguments[0] and not re.match(r"#!.*\b(ba|z|da)?sh\b|(?!#!)", text)):
            yield command
            return
        inner = state if sourced else State(dict(command.variables), state.folder)
        inner.variables[SCRIPT_FOLDER] = [absolute(posixpath.dirname(path) or ".")]
        if not sourced:
            position = command.arguments.index(file)
            first_line = text.partition("\n")[0].split() if text.startswith("#!") and not position else []
            inner.options = options_after(frozenset(), [*command.words[:position], *first_line])
            inner.set_parameters(command.arguments[position + 1 :])
        within = command._replace(script=command.script or file.text, file=path)
        nothing = within._replace(arguments=[Argument(":")])  # So that a script that only sets variables is on record.
        yield from list(self.script(text, inner, within)) or [nothing]


def _new_shell(command: Command, state: State) -> State:
    return State(dict(command.variables), state.folder, options_after(frozenset(), command.words[1:]))


def _may_run(statements: Sequence[Statement], *words: str) -> bool:
    return any(statement.first_word in words or _may_run(statement.body, *words) for statement in statements)


def _ends_early(word: Word) -> bool:
    """Whether a quoted script ends too soon, as 'pytest -m 'fast and gpu'' does at `fast`."""
    return len(word) > 1 and word[0].quoted and " " in word[0].text and word[-1].kind == "text" and not word[-1].quoted
