"""Puts several steps in the place of one. All other text stays as it is, and that step's comments move with its parts.

A library that loads and dumps would keep most comments, but would indent and wrap the whole file anew.
"""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bk_dynamic.adopt.source import Route
from bk_dynamic.adopt.yaml_text import yaml_text
from bk_dynamic.syntax.yaml_spans import Span, read_spans


class NewStep(NamedTuple):
    fields: dict[str, Any]
    line: int  # Of the source, where what it is made from starts.


class Slot(NamedTuple):
    """The text that a step takes up: whole lines with its dash, unless its list is written in brackets."""

    span: Span
    start: int
    end: int
    indent: str
    flow: bool


class Spliced(NamedTuple):
    text: str
    origins: Sequence[int]  # For each line, the source's.


class Splicer:
    def __init__(self, text: str) -> None:
        self._text, self._documents = text, read_spans(text)

    def slot(self, route: Route) -> Slot | None:
        """Find a step's text. None if other text shares the step or a part of it, through an anchor."""
        holder = span = Span("list", 0, 0, 0, items=self._documents)
        for part in route:
            fields = {key.text: value for key, value in span.pairs()}
            found = fields.get(part) if isinstance(part, str) else next(iter(span.items[part:]), None)
            if found is None:
                return None
            holder, span = span, found
        own = set(span.walk())
        if any(each.target in own and each not in own for document in self._documents for each in document.walk()):
            return None
        text = self._text
        if holder.flow:
            before = text[text.rfind("\n", 0, span.start) + 1 : span.start]
            return Slot(span, span.start, span.end, " " * max(len(before), 1), True)
        dashes = list(re.finditer(r"^( *)-(?=\s)", text[: span.start], re.MULTILINE))
        last = len(text[: span.end].rstrip())
        end = text.find("\n", last) + 1 or len(text)
        return Slot(span, dashes[-1].start(), end, dashes[-1][1], False) if dashes else None

    def replaced(self, steps: Mapping[Slot, Sequence[NewStep]]) -> Spliced:
        parts, origins, position = [], [1], 0
        for slot in sorted(steps, key=lambda slot: slot.start):
            parts.append(self._text[position : slot.start])
            origins += range(self._line(position) + 1, self._line(slot.start) + 1)
            comments = self._comments(slot, steps[slot])
            for index, step in enumerate(steps[slot]):
                parts.append(_written(step, comments[index], slot, index == len(steps[slot]) - 1))
                origins[-1:] = [step.line] * (parts[-1].count("\n") + 1)
            position = slot.end
            origins[-1] = self._line(position)
        origins += range(self._line(position) + 1, self._line(len(self._text)) + 1)
        return Spliced("".join(parts) + self._text[position:], origins)

    def _line(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    def _comments(self, slot: Slot, steps: Sequence[NewStep]) -> list[list[str]]:
        """Give each new step the comments that stood above or within what it is made from."""
        masked = list(self._text[slot.start : slot.end])
        for scalar in (span for span in slot.span.walk() if span.kind == "scalar"):
            start = self._text.find("\n", scalar.start) if scalar.quote in ("|", ">") else scalar.start
            for offset in range(start - slot.start, min(scalar.end, slot.end) - slot.start):
                masked[offset] = masked[offset] if masked[offset].isspace() else "x"
        starts = {step.line: index for index, step in reversed(list(enumerate(steps)))}
        comments: list[list[str]] = [[] for _ in steps]
        waiting: list[str] = []
        owner = 0
        for number, line in enumerate("".join(masked).split("\n"), self._line(slot.start)):
            waiting += re.findall(r"(?:^|\s)(#.*)", line)
            if line.strip()[:1] not in ("", "#"):
                owner = starts.get(number, owner)
                comments[owner] += waiting
                waiting = []
        comments[owner] += waiting
        return comments


def _written(step: NewStep, comments: Sequence[str], slot: Slot, is_last: bool) -> str:
    if slot.flow:
        newline = f"\n{slot.indent}"
        text = newline.join([*comments, json.dumps(step.fields, ensure_ascii=False)])
        return (newline if comments else "") + text + ("" if is_last else f",{newline}")
    text = "\n".join([*comments, yaml_text([step.fields])])
    return textwrap.indent(text, slot.indent, lambda line: line != "\n") + ("" if is_last else "\n")
