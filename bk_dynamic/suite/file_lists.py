"""Commands that get their paths from another: `find | xargs pytest`, `find -exec pytest` and `pytest $(find)`."""

import re
from collections.abc import Sequence

from bk_dynamic.suite.layout import Layout
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument
from bk_dynamic.syntax.shell.find import Found, found_by
from bk_dynamic.syntax.shell.walk import walk_within

_XARGS_WITH_VALUE = ("-I", "-n", "-P", "-L", "-d", "-s", "--max-args", "--max-procs", "--delimiter")
_XARGS_FLAGS = re.compile(r"-[0rtx]*([nPLds].+)?|--(null|no-run-if-empty|verbose|(max-\w+|delimiter)=.*)")


def with_listed_files(command: Command, layout: Layout) -> list[Command] | None:
    """The commands that really run, or None if this is no such command or its list cannot be worked out."""
    if command.program == "xargs":
        return _of_xargs(command, layout)
    if command.program == "find" and "-exec" in command.words:
        found = _find(command, layout)
        if found is None:
            return None
        if found.together:
            return _run(command, [[*found.command[:-1], *map(Argument, found.paths)]] if found.paths else [])
        # find goes on, and exits 0, when a command that ends in `;` fails.
        return _run(command._replace(tolerated=True), [_filled(found.command, "{}", path) for path in found.paths])
    return _of_substitution(command, layout)


def _of_xargs(command: Command, layout: Layout) -> list[Command] | None:
    rest, slot = command.arguments[1:], ""
    while rest and rest[0].text.startswith("-"):
        option, *rest = rest
        if option.text in _XARGS_WITH_VALUE and rest:
            value, *rest = rest
            slot = value.text if option.text == "-I" else slot
        elif match := re.fullmatch(r"(?:-[0rt]*[Ii]|--replace=?)(.*)", option.text):
            slot = match[1] or "{}"
        elif not _XARGS_FLAGS.fullmatch(option.text):
            return None
    paths = _output(command.fed_by, layout) if command.fed_by and rest else None
    if paths is None:
        return None
    if slot:
        return _run(command, [_filled(rest, slot, path) for path in paths])
    return _run(command, [[*rest, *map(Argument, paths)]] if paths else [])


def _of_substitution(command: Command, layout: Layout) -> list[Command] | None:
    arguments: list[Argument] = []
    for argument in command.arguments:
        inner = walk_within(argument.output_of, command) if argument.output_of else []
        is_one_pipe = inner and all(each.fed_by for each in inner[1:])
        paths = _output(inner[-1], layout) if is_one_pipe else None
        arguments += map(Argument, paths) if paths else [argument]
    return None if arguments == command.arguments else [command._replace(arguments=arguments)]


def _output(command: Command, layout: Layout) -> list[str] | None:
    """The paths that a command prints."""
    if command.program == "find":
        found = _find(command, layout)
        return found.paths if found and not found.command else None
    options = "".join(word[1:] for word in command.words[1:] if word.startswith("-"))
    plain = [word for word in command.words[1:] if not word.startswith("-")]
    paths = _output(command.fed_by, layout) if command.fed_by else None
    if paths is not None and command.program == "sort" and not plain:
        return paths
    is_text = len(plain) == 1 and re.fullmatch(r"[\w./-]+", plain[0])
    if paths is not None and command.program == "grep" and is_text and set(options) <= set("vzE"):
        return [path for path in paths if bool(re.search(plain[0], path)) != ("v" in options)]
    return None


def _find(command: Command, layout: Layout) -> Found | None:
    def list_files(path: str) -> list[str] | None:
        top = layout.locate(command.folder, path)
        if top is None or (top and not layout.tree.has(top)):
            return None
        return [file[len(top) :].lstrip("/") for file in layout.tree.files(top)] or [""]

    return found_by(command.arguments[1:], list_files)


def _filled(template: Sequence[Argument], slot: str, path: str) -> list[Argument]:
    return [argument._replace(text=argument.text.replace(slot, path)) for argument in template]


def _run(outer: Command, lines: Sequence[Sequence[Argument]]) -> list[Command]:
    return [command for line in lines for command in walk_within(as_script(line), outer)]


def as_script(arguments: Sequence[Argument]) -> str:
    """Text that the shell reads as these arguments."""
    quoted = (
        argument.text
        if argument.glob and re.fullmatch(r"[\w./*?\[\]=-]+", argument.text)
        else "'" + argument.text.replace("'", "'\\''") + "'"
        if re.search(rf"[^\w./=:{UNKNOWN}-]|^$", argument.text)
        else argument.text
        for argument in arguments
    )
    return " ".join(quoted)
