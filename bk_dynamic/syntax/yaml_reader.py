"""YAML text to values with places.

Values are built from the parser's events. PyYAML's own composer recurses in C, where deep nesting crashes the
process, and it accepts a repeated key in silence.
"""

from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from bk_dynamic.model import limits
from bk_dynamic.model.documents import Map, Seq, as_list
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.scalars import read_scalar
from bk_dynamic.syntax.text import decode

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
ScalarReader = Callable[[str], Any]  # Gives the value of a scalar that has neither quotes nor a tag.
_HINTS = {
    "cannot start any token": "quote a value that starts with @, ` or %",
    "tab character": "indent with spaces, not tabs",
    "alphabetic or numeric": 'quote a value that starts with * or &, as in "**/*.md"',
    "mapping values are not allowed": 'quote a value that holds ": ", and check the indentation',
    "end of stream": "close the quote",
    "escape": "use single quotes around text with backslashes",
    "tag": 'quote a value that starts with !, as in "!docs/"',
}


def read_documents(data: bytes, file: str, findings: Findings, plain: ScalarReader = read_scalar) -> list[Any] | None:
    """Each document of a file, or None if it cannot be read at all."""
    text = ""
    try:
        text = decode(data, file, limits.FILE_BYTES)
        return _Reader(text, file, findings, plain).documents()
    except MistakesError as error:
        findings.extend(error.findings)
    except yaml.MarkedYAMLError as error:
        cause = f"{error.problem} {error.context or ''}".strip()
        unclosed = "end of stream" in cause or "expected ':'" in cause
        mark = error.context_mark if unclosed and error.context_mark else error.problem_mark
        line = mark.line + 1 if mark else 1
        findings.error(Place(file, line), "bad-yaml", _explained(cause, text.split("\n")[max(line - 2, 0) : line]))
    except yaml.reader.ReaderError as error:
        place = Place(file, text.encode().count(b"\n", 0, error.position) + 1)
        findings.error(place, "bad-yaml", "YAML allows no control character here; remove it")
    except UnicodeError:
        findings.error(Place(file), "bad-yaml", "an escape is not valid Unicode; write the character itself")
    return None


def _explained(cause: str, lines: list[str]) -> str:
    """Says why YAML does not parse.

    `lines` end with the one at fault. What cannot be seen in an editor is said first.
    """
    if any("\xa0" in line for line in lines):
        return "this line or the one above has a no-break space, as text from a web page may; type a plain one"
    if lines and lines[-1].lstrip(" ").startswith("\t"):
        return "the line is indented with a tab; use spaces"
    if lines and lines[-1].startswith("```"):
        return "this is a Markdown fence, not YAML; remove the line"
    hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "check the indentation and the quotes")
    return f"{cause}; {hint}"


def read_mapping(data: bytes, file: str, findings: Findings, plain: ScalarReader = read_scalar) -> Map | None:
    documents = read_documents(data, file, findings, plain)
    if documents is None:
        return None
    if len(documents) > 1:
        findings.error(Place(file), "bad-yaml", "the file holds several YAML documents; remove the `---` between them")
    elif documents and not isinstance(documents[0], Map):
        findings.error(Place(file), "bad-value", "the top level must be a mapping of `name: value` lines")
    else:
        return documents[0] if documents else Map(file)
    return None


class _Reader:
    def __init__(self, text: str, file: str, findings: Findings, plain: ScalarReader) -> None:
        self.next = _Parser(text).get_event
        self.file, self.findings, self.plain = file, findings, plain
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}  # The value, and its values, characters and depth.
        self.values = self.characters = self.deepest = 0

    def documents(self) -> list[Any]:
        found = []
        while (event := self.next()) is not None:
            if type(event) is DocumentStartEvent and (value := self.value(self.next(), 0)) is not None:
                found.append(value)
        return found

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is ScalarEvent and event.anchor is None:
            if event.style or event.tag is not None:
                return self.scalar(event)
            text = event.value  # Nearly all scalars are plain, and need none of the checks of `scalar`.
            self.values += 1
            self.characters += len(text)
            return self.plain(text)
        if kind is AliasEvent:
            return self.alias(event, depth)
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, depth
        self.values += 1
        self.check_limits(event)
        if kind is ScalarEvent:
            value = self.scalar(event)
        else:
            value = self.mapping(event, depth + 1) if kind is MappingStartEvent else self.sequence(event, depth + 1)
            value.anchored = event.anchor is not None
        if event.anchor is not None:
            self.anchors[event.anchor] = value, self.values - values, self.characters - characters, self.deepest - depth
        self.deepest = max(deepest, self.deepest)
        return value

    def scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        self.values += 1
        self.characters += len(text)
        if "\0" in text:
            raise MistakesError([Finding(self.place(event), "bad-yaml", "no path or command can hold \\0; remove it")])
        if tag is None:
            return text if event.style else self.plain(text)
        if not tag.startswith("tag:yaml.org,2002:"):
            written = f"{tag} {text}".strip()
            message = f'YAML reads an unquoted {tag} as a tag and drops it; quote it: "{written}"'
            self.findings.error(self.place(event), "bad-yaml", message)
            return written
        return read_scalar(text) if tag.endswith((":int", ":float", ":bool", ":null")) else text

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            message = f"*{event.anchor} names no anchor that ends above it; define &{event.anchor}, or quote the value"
            raise MistakesError([Finding(self.place(event), "bad-yaml", message)])
        value, values, characters, height = self.anchors[event.anchor]
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth + height)
        self.check_limits(event)
        return value

    def sequence(self, start: Any, depth: int) -> Seq:
        items = Seq(self.file, start.start_mark.line + 1)
        while type(event := self.next()) is not SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self.value(event, depth))
        return items

    def mapping(self, start: Any, depth: int) -> Map:
        pairs = Map(self.file, start.start_mark.line + 1)
        written: dict[str, int] = {}
        while type(event := self.next()) is not MappingEndEvent:
            line = event.start_mark.line + 1
            key, value = self.value(event, depth), self.value(self.next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                self.merge(pairs, value, event)
            elif type(key) is str and key not in written:
                pairs[key] = value
                pairs.lines[key] = written[key] = line
            elif key is None or isinstance(key, list | dict):
                message = "a key must be plain text; quote a value that starts with { or ["
                self.findings.error(self.place(event), "bad-yaml", message)
            elif (key := as_text(key)) in written:
                message = f'"{key}" is set twice, here and at {Place(self.file, written[key])}; keep one'
                self.findings.error(self.place(event), "repeated-field", message)
            else:
                pairs[key] = value
                pairs.lines[key] = written[key] = line
        return pairs

    def merge(self, pairs: Map, sources: Any, event: Any) -> None:
        for source in as_list(sources):
            if not isinstance(source, Map):
                self.findings.error(self.place(event), "bad-yaml", "`<<` merges mappings only; point it at one")
                continue
            for key, value in source.items():
                if key not in pairs:
                    pairs[key], pairs.lines[key] = value, source.lines[key]

    def check_limits(self, event: Any) -> None:
        if self.deepest > limits.NESTING:
            message = f"values nest more than {limits.NESTING} deep; flatten them"
        elif self.values > limits.YAML_VALUES or self.characters > limits.YAML_CHARACTERS:
            message = f"with its aliases expanded the file passes {limits.YAML_VALUES:,} values or 64 MiB; use fewer"
        else:
            return
        raise MistakesError([Finding(self.place(event), "limit", message)])

    def place(self, event: Any) -> Place:
        return Place(self.file, event.start_mark.line + 1)
