"""One command of a script, seen through the programs that merely pass it on."""

import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.syntax.shell.expansion import START, UNKNOWN, Argument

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

    @property
    def words(self) -> list[str]:
        return [argument.text for argument in self.arguments]

    @property
    def program(self) -> str:
        return posixpath.basename(self.arguments[0].text) if self.arguments else ""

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
