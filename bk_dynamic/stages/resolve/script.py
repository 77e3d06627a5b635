"""Puts a step's commands together: setup, `cd`, its own, and the preset's wrapper if there is one."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.documents import as_list, map_text
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.resolve.placeholders import leave_quotes, quoted
from bk_dynamic.syntax.interpolation import splice

SLOT = "\0commands\0"  # Where a preset said {{commands}}.
_SLOT_SHOWN = repr(SLOT)[1:-1]
_COMPOUND = re.compile(r"[\n;#]|\|\||[&|\\({]$|^$|^(if|for|while|case|then|do|else)\b")
# With these, && would be a syntax error, or a comment or a here-document would swallow the commands that follow.
_CHAIN_CANNOT_START = re.compile(r"\Z|(then|do|else|elif|fi|done|esac)\b")
_CHAIN_CANNOT_END = re.compile(r"([;&|\\({]|\b(then|do|else))\Z")
_SWALLOWS = re.compile(r"(^|\s)#[^\n]*\Z|(?<!<)<<(?!<)")


def script_of(step: Step) -> list[str]:
    folder = [f"cd {_folder(step.working_dir)}"] if step.working_dir and step.commands else []
    return [*step.setup, *folder, *step.commands]


def assemble(
    step: Step, before: Sequence[str] = (), after: Sequence[str] = (), forward: Sequence[str] = ()
) -> dict[str, Any]:
    """The step's body with its commands. `forward` names variables that must get through a wrapper."""
    script = [*before, *script_of(step), *after]
    if step.wrapped:
        # What sharding adds is no simple command, and must not run on after a failure.
        return _wrapped(step.body, script, forward, step.chained and not (before or after))
    body = dict(step.body)
    if script and step.commands:
        name = "commands" if step.written.fields.commands else "command"
        body[name] = script[0] if len(script) == 1 and isinstance(step.written.raw[name], str) else script
    return body


def _folder(path: str) -> str:
    if not re.search("^~|[$]", path):
        return shlex.quote(path)
    return path if re.fullmatch(r"[\w~${}./:-]+", path) else '"' + re.sub(r'(["`])', r"\\\1", path) + '"'


def _wrapped(template: dict[str, Any], script: list[str], forward: Sequence[str], chained: bool) -> dict[str, Any]:
    text = _one_text(script, chained)
    exports = "export " + " ".join(f"{name}=$${name}" for name in forward) + "; " if forward else ""
    commands = []
    if exports:
        holders = [name for name, value in template.get("env", {}).items() if as_text(value).startswith(SLOT)]
        commands += [f'export {name}="{exports}$${name}"' for name in holders]
    for command in map(as_text, as_list(template.get("commands"))):
        commands += script if command.strip() == SLOT else [_in_command(command, text, exports)]

    def filled(value: str) -> str:
        return splice(*_between(value.split(SLOT), text)) if SLOT in value else value

    # Most of a wrapped step is its preset's long lists, which hold no slot and need no copy.
    body = {name: map_text(value, filled) if _SLOT_SHOWN in repr(value) else value for name, value in template.items()}
    return body | {"commands": commands} if template.get("commands") else body


def _one_text(script: list[str], chained: bool) -> str:
    """One text that fails where the list would, whichever way the wrapper runs it, unless it must be `chained`."""
    lines = [command.strip() for command in script]
    if any(map(_breaks_a_chain if chained else _COMPOUND.search, lines)):
        return "\n".join(["set -e", *script])
    return " && ".join(lines)


def _breaks_a_chain(line: str) -> bool:
    may_swallow = "#" in line or "<<" in line
    return bool(
        _CHAIN_CANNOT_START.match(line)
        or _CHAIN_CANNOT_END.search(line, max(len(line) - len("then"), 0))
        or (may_swallow and _SWALLOWS.search(line))
    )


def _in_command(command: str, text: str, exports: str) -> str:
    result, *rest = command.split(SLOT)
    for part in rest:
        quote = leave_quotes(result)
        prefix = f'{quote}"{exports}"{quote}' if exports else ""
        result = splice(result, prefix, quoted(text, result, as_script=True), part)
    return result


def _between(parts: list[str], separator: str) -> list[str]:
    return [text for part in parts for text in (separator, part)][1:]
