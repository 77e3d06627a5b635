"""`{{field}}` and `{{field|default}}` in presets, mirror labels and sweep templates."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from bk_dynamic.model.documents import Map, Seq
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.interpolation import InterpolationError, escape, splice
from bk_dynamic.syntax.scalars import read_scalar

# Buildkite's {{matrix}} and Go templates such as docker's {{.Id}} are not ours.
PLACEHOLDER = re.compile(r"\{\{ *(?!matrix\b(?![-_]))([A-Za-z_][\w.-]*) *(?:\|([^{}]*))?\}\}")
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]+")
_READ_AGAIN = re.compile(r"(?:sh +(?:-\w+ +)*-\w*c|\beval|\bssh\b[^\n]*) +\Z")
_COMMAND_FIELDS = ("command", "commands", "setup")
_TEXT_FIELDS = ("label", "name", "key", "group", "env", "device", "working_dir", *_COMMAND_FIELDS)


class PlaceholderError(ValueError):
    pass


class Verbatim(NamedTuple):
    """A value that is already written for the agent, such as a step's own label."""

    value: Any


def fill(template: Any, lookup: Callable[[str], Any], field: str = "") -> Any:
    """A copy with its placeholders filled. A value stays text for the agent and, in a command, for the shell."""
    if isinstance(template, dict):
        # An `env` holds text at any depth: Kubernetes refuses a number there.
        filled = {
            name: fill(value, lookup, name if name == "env" else field or name) for name, value in template.items()
        }
        return template.changed(filled) if isinstance(template, Map) else filled
    if isinstance(template, list):
        items = [fill(item, lookup, field) for item in template]
        return template.changed(items) if isinstance(template, Seq) else items
    if not isinstance(template, str) or "{{" not in template:
        return template
    parts, position = [], 0
    for match in PLACEHOLDER.finditer(template):
        value = _look_up(match, lookup)
        plain = value.value if isinstance(value, Verbatim) else value
        if match[0] == template and field not in _TEXT_FIELDS and isinstance(plain, int | float):
            return plain
        text = value_text(plain)
        if field in _COMMAND_FIELDS and not text.startswith("\0"):  # NUL marks a slot that is filled later.
            text = quoted(text, template[: match.start()])
        parts += [template[position : match.start()], text if isinstance(value, Verbatim) else escape(text)]
        position = match.end()
    try:
        return splice(*parts, template[position:])
    except InterpolationError as error:
        raise PlaceholderError(str(error)) from None


def _look_up(match: re.Match[str], lookup: Callable[[str], Any]) -> Any:
    name, default = match[1], match[2]
    value = lookup(name)
    if (value.value if isinstance(value, Verbatim) else value) is not None:
        return value
    if default is None:
        raise PlaceholderError(f"{match[0]} has no value; set the field, or give a default: {{{{{name}|default}}}}")
    default = default.strip()
    return Verbatim(read_scalar(default) if as_text(read_scalar(default)) == default else default)


def value_text(value: Any) -> str:
    """A placeholder's value as text.

    A list of numbers is spaced, for a shell loop. Other lists and mappings are JSON.
    """
    if isinstance(value, list) and all(isinstance(item, int | float) for item in value):
        return " ".join(map(as_text, value))
    return as_text(value)


def quoted(text: str, before: str, as_script: bool = False) -> str:
    """`text` as it must be written after `before` for the shell to read it as one piece of text."""
    if _PLAIN_WORD.fullmatch(text):
        return text
    quote, read_again = _quote_state(before)
    if not text and quote:
        return text
    if quote not in ("", "'", '"') or (read_again and not as_script):
        fix = "put it in `env` and use the variable"
        raise PlaceholderError(f'"{text[:40]}" cannot be kept as text at this spot in a command; {fix}')
    inner = text.replace("'", "'\"'\"'")
    return inner if quote == "'" else f"{quote}'{inner}'{quote}"


def leave_quotes(before: str) -> str:
    """The quote that is open after `before`, which both closes and reopens it."""
    return _quote_state(before)[0]


def _quote_state(before: str) -> tuple[str, bool]:
    """The innermost open quote, and whether a second shell will read what is in it."""
    stack: list[tuple[str, bool]] = [("", False)]
    for match in re.finditer(r"\\.|\\\Z|\$\(|(?<!<)<<(?!<)|(?<!\S)#|['\"`()\n]", before, re.DOTALL):
        token, (state, again) = match[0], stack[-1]
        if state == "'" and token.endswith("'"):
            stack.pop()
        elif state in ("'", "<<", "\\"):
            continue
        elif (token, state) in (('"', '"'), ("`", "`"), ("\n", "#")) or (token, state, len(stack) > 1) == (
            ")",
            "",
            True,
        ):
            stack.pop()
        elif state != "#" and (token in ("$(", "`", "\\") or (not state and token in ("'", '"', "(", "<<", "#"))):
            again = again or _READ_AGAIN.search(before, max(0, match.start() - 200), match.start()) is not None
            stack.append(("" if token.endswith("(") else token, again))
    return stack[-1][0], stack[-1][1] or _READ_AGAIN.search(before[-200:]) is not None
