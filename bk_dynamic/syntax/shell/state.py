"""What is known of a shell at some point in a script."""

import posixpath
from dataclasses import dataclass, field

from bk_dynamic.syntax.shell.expansion import START, UNKNOWN, Argument
from bk_dynamic.syntax.shell.statements import Statement

BUILTINS = ("cd", "pushd", "popd", "unset", "shift", "read")


@dataclass
class State:
    variables: dict[str, list[Argument]]
    folder: str = "."
    options: frozenset[str] = frozenset()  # Of `e` and `pipefail`.
    stack: list[str] = field(default_factory=list)
    functions: dict[str, tuple[Statement, ...]] = field(default_factory=dict)
    left: bool = False  # After an `exit 0`, `return` or `continue` that may have run.

    def copy(self) -> "State":
        return State(dict(self.variables), self.folder, self.options, list(self.stack), dict(self.functions), self.left)

    def run_builtin(self, program: str, plain: list[Argument]) -> None:
        """Applies a builtin such as `cd`. `plain` are its arguments, less the options."""
        target = plain[0].text if plain else UNKNOWN
        if program in ("unset", "read"):
            self.variables |= {name.text: [Argument("" if program == "unset" else UNKNOWN)] for name in plain}
        elif program == "shift":
            self.set_parameters([Argument(UNKNOWN, splits=True)] if plain else self.variables.get("@", [])[1:])
        elif program == "popd":
            self.folder = self.stack.pop() if self.stack else UNKNOWN
        else:
            self.stack += [self.folder] if program == "pushd" else []
            lost = UNKNOWN in target or target[:1] in ("~", "-") or plain[0].glob
            lost = lost or (UNKNOWN in self.folder and not target.startswith("/"))
            self.folder = UNKNOWN if lost else posixpath.normpath(posixpath.join(self.folder, target))
        self.variables["PWD"] = [absolute(self.folder)]

    def set_parameters(self, values: list[Argument]) -> None:
        absent = Argument("" if all(value.known for value in values) else UNKNOWN)
        self.variables |= {str(n + 1): [values[n] if n < len(values) else absent] for n in range(9)} | {"@": values}

    def forget_changes(self, before: "State") -> None:
        """What a conditional command changed is unknown afterwards."""
        if self.folder != before.folder:
            self.folder = UNKNOWN
        for name, value in self.variables.items():
            if before.variables.get(name) != value:
                self.variables[name] = [Argument(UNKNOWN)]


def absolute(folder: str) -> Argument:
    return Argument(UNKNOWN if UNKNOWN in folder else posixpath.join(START, folder).removesuffix("/."))
