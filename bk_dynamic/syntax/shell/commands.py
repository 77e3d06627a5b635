"""One command of a script, seen through the programs that merely pass it on."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.syntax.shell.expansion import START, UNKNOWN, Argument

SHELLS = ("bash", "sh", "zsh", "dash")
# Programs that run the rest of their arguments: how many plain arguments come first, and the options with a value.
_WRAPPERS: dict[str, tuple[int, tuple[str, ...]]] = {
    "timeout": (1, ("-s", "-k", "--signal", "--kill-after")),
    "env": (0, ("-u", "--unset", "-C", "--chdir")),
    "nice": (0, ("-n",)),
    "taskset": (1, ()),
    "sudo": (0, ("-u",)),
    "xvfb-run": (0, ("-s", "-n")),
    **dict.fromkeys(("exec", "command", "nohup", "stdbuf", "time", "numactl"), (0, ())),
}


class Command(NamedTuple):
    arguments: list[Argument]
    folder: str  # Where it runs, from where the script started. May hold UNKNOWN.
    variables: Mapping[str, list[Argument]]
    conditional: bool = False
    tolerated: bool = False  # Its failure does not fail the script.
    wrappers: tuple[str, ...] = ()  # The programs that lead to it, and their options.
    fault: str = ""  # Why it cannot be read, or how its quotes went wrong.
    script: str = ""  # The file that holds it, if the step does not.
    file: str = ""  # The innermost script that holds it, from where the job started.
    written: str = ""  # Before any expansion, and less its quotes.
    callers: "tuple[Command, ...]" = ()  # The scripts, shells and functions that it runs within, innermost first.
    fed_by: "Command | None" = None  # What stands before it in a pipe.

    @property
    def words(self) -> list[str]:
        return [argument.text for argument in self.arguments]

    @property
    def program(self) -> str:
        return self.arguments[0].text.rpartition("/")[2] if self.arguments else ""

    @property
    def texts(self) -> list[str]:
        """What a pattern in the config may match: the command as written, and as it runs."""
        return [" ".join(text.split()) for text in (self.written, " ".join(self.words)) if text]

    @property
    def pattern(self) -> str:
        """A short pattern that matches it, or what ran it, as in `eval $X`, if nothing of it is known."""
        text = re.sub(r"[\x00-\x1f]+", "*", self.texts[0] if self.texts else "")
        if self.callers and (self.fault or text.startswith("*")):
            return self.callers[0].pattern
        return text if len(text) <= 100 else f"{text[:100]}*"

    def __str__(self) -> str:
        return " ".join(" ".join(self.words).replace(UNKNOWN, "$...").replace(START, "$PWD").split())[:100]


def unwrapped(command: Command) -> Command:
    while command.program in _WRAPPERS and command.words[:2] != ["command", "-v"]:
        positional, with_value = _WRAPPERS[command.program]
        rest, seen, variables = command.arguments[1:], [command.program], dict(command.variables)
        while rest and (rest[0].text.startswith("-") or re.match(r"\w+=", rest[0].text) or positional):
            first = rest.pop(0)
            name, equals, value = first.text.partition("=")
            if first.text.startswith("-"):
                seen += [first.text, *([rest.pop(0).text] if first.text in with_value and rest else [])]
                variables |= {seen[-1]: [Argument("")]} if seen[0] == "env" and first.text in with_value else {}
            elif equals:
                variables[name] = [Argument(value)]
            else:
                positional -= 1
        if not rest:
            break
        folder = (
            UNKNOWN if seen[0] == "env" and any(word.startswith(("-C", "--chdir")) for word in seen) else command.folder
        )
        command = command._replace(
            arguments=rest, folder=folder, variables=variables, wrappers=(*command.wrappers, *seen)
        )
    return command
