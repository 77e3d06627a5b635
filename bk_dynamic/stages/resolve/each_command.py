"""A step rule's `each_command`: text around each of a step's commands."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bk_dynamic.model.findings import suggest
from bk_dynamic.stages.resolve.placeholders import PLACEHOLDER, PlaceholderError, leave_quotes, quoted
from bk_dynamic.syntax.interpolation import splice

_NAMES = ("command", "preview", "number", "count")
_PREVIEW_CHARACTERS = 80
# Without these, a preview is plain text to the agent, to Buildkite's {{matrix}} and within either kind of quotes.
_NOT_PLAIN = re.compile(r"['\"`$\\!{}]")
_CONTINUATIONS = ("\\", "&&", "|")
_OPENERS, _CLOSERS = frozenset(("if", "for", "while", "until", "case")), frozenset(("fi", "done", "esac"))
_CODE = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)
_LONGEST_STATEMENT = 200  # In items of a list.


class _Slot(NamedTuple):
    before: str  # The line's text since the last slot.
    name: str
    quote: str  # The quote that is open here, if any.


class _Line(NamedTuple):
    slots: list[_Slot]
    end: str
    is_command: bool  # It is {{command}} and nothing else.


class EachCommand:
    """A template for the text around a command. Raises PlaceholderError if it cannot be used."""

    def __init__(self, template: Sequence[str]) -> None:
        self._lines = list(map(_read_line, template))
        if not any(slot.name == "command" for line in self._lines for slot in line.slots):
            raise PlaceholderError("no line has {{command}}, so the step's commands would be lost; add it")

    def around(self, lines: list[str], values: dict[str, str]) -> list[str]:
        """Puts the template around a command. `lines` are one command, with what earlier rules have put around it."""
        result = []
        for slots, end, is_command in self._lines:
            if is_command:
                result += lines
                continue
            parts = []
            for before, name, quote in slots:
                if name == "command":
                    text = "\n".join(lines).strip()
                    parts += [before, quoted(text, quote, as_script=True) if quote else text]
                else:
                    parts += [before, values[name] if quote or name != "preview" else f"'{values[name]}'"]
            text = "".join(parts) + end
            result.append(splice(*parts, end) if "$" in text else text)
        return result


def with_each(commands: Sequence[str], templates: Sequence[EachCommand]) -> list[str]:
    """The first template is the innermost."""
    statements, result = list(_statements(commands)), []
    for number, statement in enumerate(statements, 1):
        preview = _NOT_PLAIN.sub("", statement[:_PREVIEW_CHARACTERS]).replace("\n", " ").strip()
        values = {"preview": preview, "number": str(number), "count": str(len(statements))}
        lines = [statement]
        for template in templates:
            lines = template.around(lines, values)
        result += lines
    return result


def _read_line(line: str) -> _Line:
    slots, position = [], 0
    for match in PLACEHOLDER.finditer(line):
        if match[1] not in _NAMES:
            raise PlaceholderError(f"{match[0]} has no meaning here{suggest(match[1], _NAMES)}")
        quote = leave_quotes(line[: match.start()])
        if quote not in ("", "'", '"'):
            raise PlaceholderError(f"{match[0]} stands in a comment, a here-document or backticks; move it out")
        slots.append(_Slot(line[position : match.start()], match[1], quote))
        position = match.end()
    return _Line(
        slots,
        line[position:],
        [slot.name for slot in slots] == ["command"] and bool(PLACEHOLDER.fullmatch(line.strip())),
    )


def _statements(commands: Sequence[str]) -> Iterator[str]:
    """Joins the items that form one statement.

    Buildkite runs a list as one script, so an `if` may span several items. Nothing must come between those.
    """
    start = 0
    while start < len(commands):
        end = start + 1
        if end < len(commands) and _may_be_unfinished(commands[start]):
            ends = range(end, min(start + _LONGEST_STATEMENT, len(commands)) + 1)
            found = next((end for end in ends if _is_finished("\n".join(commands[start:end]))), None)
            if found is None:  # The shell reader cannot follow this script, so its items are taken as they are.
                yield from filter(str.strip, commands[start:])
                return
            end = found
        statement = "\n".join(commands[start:end])
        # A comment alone is no command, and the shell refuses braces around one.
        if _CODE.search(statement):
            yield statement
        start = end


def _may_be_unfinished(text: str) -> bool:
    """Whether a statement may go on in the next item. This quick look spares most builds the shell reader."""
    if (
        text.count("'") % 2
        or text.count('"') % 2
        or "<<" in text
        or text.rstrip().endswith((*_CONTINUATIONS, "{", "("))
    ):
        return True
    words = text.replace(";", " ").split()
    if _OPENERS.isdisjoint(words):
        return False
    return sum(word in _OPENERS for word in words) != sum(word in _CLOSERS for word in words)


def _is_finished(text: str) -> bool:
    from bk_dynamic.syntax.shell.statements import parse_shell
    from bk_dynamic.syntax.shell.words import ShellError

    try:
        parse_shell(text.replace("$$", "$"))
    except ShellError:
        return False
    ends = re.findall(r"(?<!<)<<-?[ \t]*['\"\\]?([A-Za-z_]\w*)", text)
    return not text.rstrip().endswith(_CONTINUATIONS) and set(ends) <= set(map(str.strip, text.split("\n")))
