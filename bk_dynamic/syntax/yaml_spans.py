"""YAML values with the stretch of text that each takes up, for edits that leave all other text alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # All that YAML counts as the end of a line.
Kind = Literal["scalar", "alias", "list", "mapping"]
_KINDS: dict[type, Kind] = {
    yaml.ScalarEvent: "scalar",
    yaml.AliasEvent: "alias",
    yaml.SequenceStartEvent: "list",
    yaml.MappingStartEvent: "mapping",
}


@dataclass(eq=False)
class Span:
    kind: Kind
    start: int  # Its anchor and its quotes included.
    end: int
    line: int
    text: str = ""  # A scalar's value, or an alias's name.
    quote: str = ""
    anchored: bool = False
    flow: bool = False  # It is written in brackets.
    items: "list[Span]" = field(default_factory=list)  # A mapping's keys and values take turns.
    target: "Span | None" = None  # Of an alias.

    def pairs(self) -> "Iterator[tuple[Span, Span]]":
        return zip(self.items[::2], self.items[1::2], strict=True) if self.kind == "mapping" else iter(())

    def walk(self) -> "Iterator[Span]":
        yield self
        for item in self.items:
            yield from item.walk()


@dataclass(frozen=True)
class Field:
    mapping: Span
    key: Span
    value: Span


def read_spans(text: str) -> list[Span]:
    """Each document that is not empty. Raises yaml.YAMLError."""
    starts = [0, *(match.end() for match in _BREAK.finditer(text)), len(text)]

    def offset(mark: Any) -> int:
        return int(starts[mark.line] + mark.column)

    top = Span("list", 0, 0, 0)
    open_spans, anchors = [top], dict[str, Span]()
    event: Any
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            span = open_spans.pop()
            span.end = offset(event.end_mark) if span.flow else span.items[-1].end
        elif kind := _KINDS.get(type(event)):
            span = Span(kind, offset(event.start_mark), offset(event.end_mark), event.start_mark.line + 1)
            open_spans[-1].items.append(span)
            if kind == "alias":
                span.text, span.target = event.anchor, anchors.get(event.anchor)
                continue
            if event.anchor:
                span.anchored, anchors[event.anchor] = True, span
            if kind == "scalar":
                span.text, span.quote = event.value, event.style or ""
            else:
                span.flow = bool(event.flow_style)
                open_spans.append(span)
    return [document for document in top.items if document.kind != "scalar"]


def span_at(documents: Sequence[Span], route: Sequence[str | int]) -> Span | None:
    """Follows keys and positions, through aliases and merge keys, to where a value is written."""
    span = Span("list", 0, 0, 0, items=list(documents))
    for part in route:
        span = span.target or span
        if isinstance(part, int) and span.kind == "list" and part < len(span.items):
            span = span.items[part]
        elif isinstance(part, str) and (found := field_of(span, part)):
            span = found.value
        else:
            return None
    return span


def field_at(documents: Sequence[Span], route: Sequence[str | int]) -> Field | None:
    """The field at the end of a route."""
    mapping, name = span_at(documents, route[:-1]), route[-1]
    return field_of(mapping, name) if mapping and isinstance(name, str) else None


def field_of(mapping: Span, name: str) -> Field | None:
    mapping = mapping.target or mapping
    own = {key.text: Field(mapping, key, value) for key, value in mapping.pairs()}
    if name in own or "<<" not in own:
        return own.get(name)
    merged = own["<<"].value
    sources = merged.items if merged.kind == "list" else [merged]
    return next(filter(None, (field_of(source, name) for source in sources)), None)
