"""Adds YAML lists, and adds, changes and removes their items. Every other character stays.

A library that loads and dumps would keep most comments, but would indent and wrap the whole file anew.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from bk_dynamic.syntax.scalars import read_scalar
from bk_dynamic.syntax.yaml_spans import Field, Span, read_spans

_REST_OF_LINE = re.compile(r"[ \t]*(,?)[ \t]*(#[^\r\n]*)?(?=[\r\n]|\Z)")
_COMMA = re.compile(r"[ \t]*,[ \t]*")

Value = str | tuple[str, str]  # A scalar, or a mapping of one field.


class LayoutError(ValueError):
    pass


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class Editor:
    """Gathers edits to one text. No two may touch the same item."""

    def __init__(self, text: str) -> None:
        self._text, self.documents = text, read_spans(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._splices: list[_Splice] = []
        self._becomes: dict[Span, list[str]] = {}  # What should be read in the place of each value.

    def append(self, field: Field, values: Sequence[Value]) -> None:
        """Adds items. A single value, or an alias of a list, becomes the first item of a list."""
        span = field.value
        last = span.items[-1] if span.items else span
        quote = last.quote or field.key.quote
        written = [_written(value, quote) for value in values]
        self._expect_after(span, values)
        if span.start == span.end:  # The field has no value.
            self._becomes[span].pop(0)
            self._splices.append(_Splice(span.end, span.end, f" [{', '.join(written)}]"))
        elif span.kind != "list":
            self._make_list(field, written)
        elif not span.items:
            self._splices.append(_Splice(span.end - 1, span.end - 1, ", ".join(written)))
        elif span.flow:
            self._append_in_brackets(last, written)
        else:
            self._add_lines(last, [re.sub(r"-(?=.*-)", " ", self._before(last)) + each for each in written])

    def add_fields(self, mapping: Span, fields: Mapping[str, Any]) -> None:
        """Adds fields at the end of a mapping. Each holds a list of values, or more such fields."""
        parts = [part for field in fields.items() for part in field]
        last = list(mapping.walk())[-1]
        if self._text.startswith(("|", ">"), last.start) and not self._text.endswith("\n", last.start, last.end):
            # A line break at the end of the file would become part of a block of text, so they go first.
            first, indent = mapping.items[0], " " * len(self._before(mapping.items[0]))
            self._becomes[first] = [*_as_read(parts), *_content(first)]
            text = self._newline.join([*_block_lines(fields, indent), indent]).lstrip()
            self._splices.append(_Splice(first.start, first.start, text))
            return
        self._expect_after(mapping, parts)
        quote = mapping.items[0].quote if mapping.items else ""
        if mapping.flow:
            end = mapping.items[-1].end if mapping.items else mapping.end - 1
            inner = _written(fields, quote)[1:-1]
            self._splices.append(_Splice(end, end, f", {inner}" if mapping.items else inner))
            return
        # A block of text ends only after the empty lines that follow it.
        last_character = len(self._text[: mapping.end].rstrip())
        end = last_character + len(re.split(r"[\r\n]", self._text[last_character:], maxsplit=1)[0])
        lines = _block_lines(fields, " " * len(self._before(mapping.items[0])))
        self._splices.append(_Splice(end, end, "".join(self._newline + line for line in lines)))

    def replace(self, item: Span, value: str) -> None:
        self._becomes[item] = [value]
        self._splices.append(_Splice(item.start, item.end, _quoted(value, item.quote)))

    def remove(self, holder: Span, items: Collection[Span]) -> None:
        """Removes items from a list. One item must stay. A comment beside an item stays, on its line."""
        for item in items:
            self._becomes[item] = []
            before, rest = self._before(item), _REST_OF_LINE.match(self._text, item.end)
            if rest and re.fullmatch(r"[ \t]*" if holder.flow else r" *- +", before):
                if rest[2]:
                    self._splices.append(_Splice(item.start - len(before.lstrip()), rest.start(2)))
                else:
                    self._splices.append(_Splice(item.start - len(before) - len(self._newline), rest.end()))
            else:
                comma = _COMMA.match(self._text, item.end)
                self._splices.append(_Splice(item.start, comma.end() if comma else item.end))
        kept, last = [item for item in holder.items if item not in items], holder.items[-1]
        if (
            last in items
            and not _COMMA.match(self._text, last.end)
            and (comma := _COMMA.match(self._text, kept[-1].end))
        ):
            space = comma[0].replace(",", "") if self._text.startswith("#", comma.end()) else ""
            self._splices.append(_Splice(comma.start(), comma.end(), space))

    def result(self) -> str:
        """The edited text. Raises LayoutError unless it reads as the old one with just these edits."""
        parts, position = [], 0
        for splice in sorted(self._splices, key=lambda splice: splice.start):
            parts += [self._text[position : splice.start], splice.text]
            position = max(position, splice.end)
        text = "".join(parts) + self._text[position:]
        spans = [span for document in self.documents for span in document.walk()]
        wanted = [value for span in spans for value in self._becomes.get(span, _content(span))]
        try:
            got = [value for document in read_spans(text) for span in document.walk() for value in _content(span)]
        except yaml.YAMLError:
            got = []
        if got != wanted:
            raise LayoutError("a list in it is laid out in a way that cannot be edited safely")
        return text

    def _expect_after(self, span: Span, values: Iterable[Any]) -> None:
        leaf = list(span.walk())[-1]
        self._becomes[leaf] = [*self._becomes.get(leaf, _content(leaf)), *_as_read(list(values))]

    def _make_list(self, field: Field, written: list[str]) -> None:
        span, before = field.value, self._before(field.value)
        if field.mapping.flow:
            self._splices += [
                _Splice(span.start, span.start, "["),
                _Splice(span.end, span.end, f", {', '.join(written)}]"),
            ]
            return
        if before.strip():
            indent = " " * (len(self._before(field.key)) + 2)
            start = span.start - len(before) + len(before.rstrip())
            self._splices.append(_Splice(start, span.start, f"{self._newline}{indent}- "))
        else:
            indent = before
            self._splices.append(_Splice(span.start, span.start, "- "))
        self._add_lines(span, [f"{indent}- {each}" for each in written])

    def _append_in_brackets(self, last: Span, written: list[str]) -> None:
        before, rest = self._before(last), _REST_OF_LINE.match(self._text, last.end)
        if before.strip() or not rest:
            self._splices.append(_Splice(last.end, last.end, f", {', '.join(written)}"))
            return
        self._splices.append(_Splice(last.end, last.end, "" if rest[1] else ","))
        self._add_lines(last, [*(f"{before}{each}," for each in written[:-1]), before + written[-1] + rest[1]])

    def _add_lines(self, after: Span, lines: list[str]) -> None:
        rest = _REST_OF_LINE.match(self._text, after.end)
        end = rest.end() if rest else after.end
        self._splices.append(_Splice(end, end, "".join(self._newline + line for line in lines)))

    def _before(self, span: Span) -> str:
        return self._text[self._text.rfind("\n", 0, span.start) + 1 : span.start]


def _content(span: Span) -> list[str]:
    return [] if span.kind == "list" else [span.text if span.kind == "scalar" else f"{span.kind} {span.text}"]


def _as_read(value: Any) -> list[str]:
    """What `_content` will give for the spans of a new value."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [text for item in value for text in _as_read(item)]
    pairs = [value] if isinstance(value, tuple) else value.items()
    return ["mapping ", *(text for name, item in pairs for text in (name, *_as_read(item)))]


def _block_lines(fields: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in fields.items():
        yield f"{indent}{_quoted(name, '')}:"
        if isinstance(value, list):
            yield from (f"{indent}  - {_written(item, '')}" for item in value)
        else:
            yield from _block_lines(value, f"{indent}  ")


def _written(value: Any, quote: str) -> str:
    """A value on one line."""
    if isinstance(value, str):
        return _quoted(value, quote)
    if isinstance(value, list):
        return f"[{', '.join(_written(item, quote) for item in value)}]"
    pairs = [value] if isinstance(value, tuple) else value.items()
    return "{" + ", ".join(f"{_quoted(name, quote)}: {_written(item, quote)}" for name, item in pairs) + "}"


def _quoted(value: str, quote: str) -> str:
    """A scalar in its neighbour's quotes, if those can hold it."""
    if not quote and re.fullmatch(r"[\w.][\w./*+@=-]*", value) and read_scalar(value) == value:
        return value
    return (
        f"'{value}'"
        if quote == "'" and value.isprintable() and "'" not in value
        else json.dumps(value, ensure_ascii=False)
    )
