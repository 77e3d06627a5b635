"""The agent's `$NAME` interpolation: done in full, done for some names only, and defeated."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bk_dynamic.model import limits

_SPECIAL = re.compile(r"\\\\|\\\$|\$\$|\$\{|\$[^\W\d_]\w*|\$|\}")
_OPENING = re.compile(r"([^\W\d_]\w*)(:-|-|\?|:\s*[-+]?\d{1,9}\s*(?::\s*[-+]?\d{1,9}\s*)?(?=\})|(?=\}))")
_OPEN_NAME = re.compile(r"\$[^\W\d_]\w*")
_ONE_NAME = re.compile(r"\$([^\W\d_]\w*)|\$\{([^\W\d_]\w*)\}")
# The agent reads `\$` as an escape, so a backslash before `$` is spelt as the default of a variable that is never set.
_BACKSLASH = "${BK_DYNAMIC_UNSET-\\}"


class InterpolationError(ValueError):
    pass


class Reference(NamedTuple):
    written: str
    name: str
    operator: str = ""
    argument: str = ""


def pieces(text: str) -> Iterator[str | Reference]:
    """References, escapes and the text between them, each as written."""
    position = 0
    while match := _SPECIAL.search(text, position):
        yield text[position : match.start()]
        found, position = match[0], match.end()
        if found == "${":
            reference = _braced(text, match.start(), 0)
            position = match.start() + len(reference.written)
            yield reference
        else:
            yield Reference(found, found[1:]) if _OPEN_NAME.fullmatch(found) else found
    yield text[position:]


def as_written(piece: str | Reference) -> str:
    return piece.written if isinstance(piece, Reference) else piece


def _braced(text: str, start: int, depth: int) -> Reference:
    opening = _OPENING.match(text, start + 2) if depth < limits.NESTING else None
    position = opening.end() if opening else 0
    while opening and (match := _SPECIAL.search(text, position)):
        if match[0] == "}":
            return Reference(text[start : match.end()], opening[1], opening[2], text[opening.end() : match.start()])
        position = match.start() + len(
            _braced(text, match.start(), depth + 1).written if match[0] == "${" else match[0]
        )
    written = text[start : start + 40].split("\n")[0]
    written = written[: written.find("}") + 1] or written
    raise InterpolationError(f"the agent cannot interpolate {written}; write ${written} to leave it to the job's shell")


def interpolate(text: str, env: Mapping[str, str]) -> str:
    """What the agent makes of `text`."""
    if "$" not in text:
        return text
    return "".join(
        _value(piece, env) if isinstance(piece, Reference) else "$" if piece in ("$$", "\\$") else piece
        for piece in pieces(text)
    )


def _value(reference: Reference, env: Mapping[str, str]) -> str:
    value = env.get(reference.name)
    if (reference.operator == ":-" and not value) or (reference.operator == "-" and value is None):
        return interpolate(reference.argument, env)
    if reference.operator.startswith(":") and reference.operator != ":-":
        offset, *length = map(int, reference.operator[1:].split(":"))
        return (value or "").encode(errors="replace")[offset:][: length[0] if length else None].decode(errors="replace")
    return value or ""


def expand(text: str, ours: Mapping[str, str], env: Mapping[str, str]) -> str:
    """Replace the names in `ours`, and leave all else for the agent. Its values are text for the agent too."""
    if "$" not in text:
        return text
    parts = list(pieces(text))
    if not any(name in text for name in ours):
        return text
    expanded = [_expanded(part, ours, env) if isinstance(part, Reference) else part for part in parts]
    if all(new == as_written(old) for new, old in zip(expanded, parts, strict=True)):
        return text
    if sum(map(len, expanded)) > len(text) + limits.VARIABLE_CHARACTERS:
        raise InterpolationError("the variables here expand to more than 128 KiB; shorten them")
    return splice(*expanded)


def _expanded(reference: Reference, ours: Mapping[str, str], env: Mapping[str, str]) -> str:
    name, operator = reference.name, reference.operator
    if name not in ours:
        argument = expand(reference.argument, ours, env)
        if argument == reference.argument:
            return reference.written
        if "}" not in argument:
            return f"${{{name}{operator}{argument}}}"
        return f"${{{name}}}" if env.get(name) or (operator != ":-" and name in env) else argument
    if operator == ":-":
        return ours[name] if interpolate(ours[name], env) else expand(reference.argument, ours, env)
    if operator.startswith(":") and (copied := _ONE_NAME.fullmatch(ours[name])):
        return f"${{{copied[1] or copied[2]}{operator}}}"  # Left to the agent, so that the value stays out of the plan.
    if operator.startswith(":"):
        return escape(_value(reference, {name: interpolate(ours[name], env)}))
    return ours[name]


def splice(*parts: str) -> str:
    """Join texts so that the agent reads each as it would alone."""
    joined: list[str] = []
    for part in filter(None, parts):
        if joined:
            joined[-1] = _closed(joined[-1], part[0])
        joined.append(part)
    return "".join(joined)


def _closed(text: str, following: str) -> str:
    if following in "$\\" and (len(text) - len(text.rstrip("\\"))) % 2:
        return _closed(text[:-1], "$") + _BACKSLASH
    if "$" not in text or not (following.isalnum() or following in "_${\\"):
        return text
    last = [piece for piece in pieces(text) if piece][-1]
    if last == "$":
        return text + "$"
    if isinstance(last, Reference) and last.written[1] != "{" and (following.isalnum() or following == "_"):
        return f"{text[: -len(last.written)]}${{{last.name}}}"
    return text


def escape(text: str) -> str:
    """Text that the agent turns back into exactly `text`."""
    if "$" not in text:
        return text
    return re.sub(r"\\\\|\\(?=\$)|\$", lambda match: {"\\": _BACKSLASH, "$": "$$"}.get(match[0], match[0]), text)


def names_in(text: str) -> set[str]:
    """The variables that the agent reads for `text`, those within defaults included."""
    references = [piece for piece in pieces(text) if isinstance(piece, Reference)] if "$" in text else []
    return {name for reference in references for name in (reference.name, *names_in(reference.argument))}
