"""The text of a file with lint's advice followed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bk_dynamic.checks.lint_report import Addition, Removal
from bk_dynamic.checks.yaml_edits import Editor, LayoutError, Value
from bk_dynamic.syntax.yaml_spans import Field, Span, field_at, field_of, span_at

_LISTS = (
    "source_file_dependencies",
    "if_changed",
    "registry",
    "run_all",
    "run_all_with_optional",
    "fallback",
    "skip_if_only",
)


class Edited(NamedTuple):
    text: str
    added: int = 0
    removed: int = 0
    corrected: int = 0


def with_additions(text: str, additions: Sequence[Addition]) -> Edited:
    """Adds entries to their lists, and makes the lists that are not there. Raises LayoutError."""
    editor, added = Editor(text), 0
    entries: dict[Field, dict[Value, None]] = {}
    new_fields: dict[Span, dict[str, Any]] = {}
    for addition in additions:
        if field := field_at(editor.documents, addition.to.route):
            entries.setdefault(field_of(field.value, "include") or field, {})[addition.entry] = None
            continue
        mapping, names = _nearest_mapping(editor.documents, addition.to.route)
        fields = new_fields.setdefault(mapping, {})
        for name in names[:-1]:
            fields = fields.setdefault(name, {})
        fields.setdefault(names[-1], []).append(addition.entry)
        added += 1
    by_list = {field.value: values for field, values in entries.items()}
    for field, values in entries.items():
        through_anchor = by_list.get(field.value.target, {}) if field.value.target else {}
        present = {span.text for span in (field.value.target or field.value).walk() if span.kind == "scalar"}
        if own := [value for value in values if value not in through_anchor and value not in present]:
            editor.append(field, own)
            added += len(own)
    for mapping, fields in new_fields.items():
        editor.add_fields(mapping, fields)
    return Edited(editor.result(), added=added)


def _nearest_mapping(documents: Sequence[Span], route: Sequence[str | int]) -> tuple[Span, list[str]]:
    """The last mapping on a route, and the names that are missing below it."""
    for length in (len(route) - 1, len(route) - 2):
        span, names = span_at(documents, route[:length]), route[length:]
        are_names = all(isinstance(name, str) for name in names)
        if span and span.kind == "mapping" and are_names and not field_of(span, str(names[0])):
            return span, list(map(str, names))
    raise LayoutError("a list of paths cannot be found in it")


def with_removals(text: str, removals: Sequence[Removal], is_registry: bool) -> Edited:
    """Removes or corrects dead entries.

    A list keeps its last path, dead or not: with none, its step would run always or never. Raises LayoutError.
    """
    editor, removed, corrected = Editor(text), 0, 0
    dead = {(removal.place.line, removal.entry): removal for removal in removals}
    roots = editor.documents if is_registry else list(_path_fields(editor.documents))
    for holder in _holders(roots):
        gone, present = [], {item.text for item in holder.items}
        for item in holder.items[1::2] if holder.kind == "mapping" else holder.items:
            removal = dead.get((item.line, item.text.strip().removeprefix("!").strip()))
            if removal is None or item.kind != "scalar" or item.anchored:
                continue
            if removal.replacement and removal.replacement not in present and not _excludes(item):
                editor.replace(item, removal.replacement)
                present.add(removal.replacement)
                corrected += 1
            elif holder.kind == "list":
                gone.append(item)
        if all(item in gone or _excludes(item) for item in holder.items):
            gone = [item for item in gone if _excludes(item)]
        if gone and len(gone) < len(holder.items):
            editor.remove(holder, set(gone))
            removed += len(gone)
    return Edited(editor.result(), removed=removed, corrected=corrected)


def _excludes(item: Span) -> bool:
    return item.text.lstrip().startswith("!")


def _path_fields(documents: Sequence[Span]) -> Iterator[Span]:
    """A mapping of each field that holds paths, so that a command with the same text is not taken for one."""
    for span in (span for document in documents for span in document.walk()):
        for key, value in span.pairs():
            if key.text in _LISTS:
                yield Span("mapping", key.start, value.end, key.line, items=[key, value])


def _holders(roots: Sequence[Span]) -> list[Span]:
    """Each list and mapping within them, once, wherever its anchor is."""
    found: dict[Span, None] = {}
    waiting = list(roots)
    while waiting:
        span = waiting.pop()
        span = span.target or span
        if span.items and span not in found:
            found[span] = None
            waiting += span.items
    return list(found)
