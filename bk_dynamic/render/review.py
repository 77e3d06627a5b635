"""What an edit of the CI files does to each step: as text and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.review import ADDED, CHANGED, REMOVED, FieldEdit, Review, StepEdit
from bk_dynamic.model.text import count
from bk_dynamic.render.labels import plain_label
from bk_dynamic.render.terminal import Page

_STYLES = {ADDED: "green", REMOVED: "red", CHANGED: "yellow"}
_LONGEST = 160
_CONTEXT = 40


def review_data(review: Review) -> dict[str, Any]:
    def field(edit: FieldEdit) -> dict[str, Any]:
        return {"field": edit.field, "before": edit.before, "after": edit.after, **edit.place._asdict()}

    steps = [
        {"change": step.change, "key": step.key, "label": step.label, "lanes": step.lanes}
        | {**step.place._asdict(), "fields": list(map(field, step.fields))}
        for step in review.steps
    ]
    return {"ref": review.against, "steps": steps, "not_compared": review.not_compared}


def review_phrase(review: Review) -> str:
    counts = Counter(step.change for step in review.steps)
    said = ", ".join(f"{count(counts[change], 'step')} {change}" for change in _STYLES if counts[change])
    phrase = f"Against {review.against}: {said or 'no step differs'}"
    if review.not_compared:
        phrase += f"; not compared, for mistakes in their files: {', '.join(review.not_compared)}"
    return phrase


def add_review(page: Page, review: Review) -> None:
    page.heading(review_phrase(review))
    for steps in alike_steps(review):
        for step in steps:
            where = f"  [{', '.join([step.key, *step.lanes])}]  {step.place}"
            page.line(f"  {step.change} {plain_label(step.label)}", _STYLES[step.change], where, "dim")
        for edit in steps[0].fields:
            first, *more = edit_lines(edit, steps[0].change)
            cause = f"  ({edit.place})" if steps[0].change == CHANGED else ""
            page.line(f"      {edit.field}: {first}".rstrip(), None, cause, "dim")
            for line in more:
                page.line(f"        {line}")


def alike_steps(review: Review) -> list[list[StepEdit]]:
    """Group the steps that change in the same way, as by an edit of a preset, to show that once for them all."""
    groups: dict[str, list[StepEdit]] = {}
    for step in sorted(review.steps, key=lambda step: list(_STYLES).index(step.change)):
        groups.setdefault(repr((step.change, step.fields)), []).append(step)
    return list(groups.values())


def edit_lines(edit: FieldEdit, change: str) -> Sequence[str]:
    """Write what follows the field's name, and then the lines below it."""
    if change != CHANGED:
        return [_shown(_written(edit.after if change == ADDED else edit.before))]
    old, new = _items(edit.before), _items(edit.after)
    if old is not None and new is not None:
        from difflib import SequenceMatcher

        differing = []
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            gone, come = (old[start:end], new[new_start:new_end]) if kind != "equal" else ([], [])
            same = _same_start(gone[0], come[0]) if gone and come else 0
            differing += [
                f"{mark} {_shown(item, same)}" for mark, items in (("-", gone), ("+", come)) for item in items
            ]
        if differing:
            return ["", *differing]
    before, after = _written(edit.before), _written(edit.after)
    same = _same_start(before, after)
    return [f"{_shown(before, same)} -> {_shown(after, same)}"]


def _items(value: Any) -> list[str] | None:
    """Split a list or a script into lines. None for a value of one line."""
    if isinstance(value, list) or (isinstance(value, str) and "\n" in value):
        return [line for item in (value if isinstance(value, list) else [value]) for line in str(item).split("\n")]
    return [] if value is None else None


def _written(value: Any) -> str:
    return "(not set)" if value is None else json.dumps(value, ensure_ascii=False)


def _same_start(one: str, other: str) -> int:
    differing = (index for index, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differing, min(len(one), len(other)))


def _shown(text: str, same: int = 0) -> str:
    """Cut a long value to the part where it starts to differ, which is after its first `same` characters."""
    if len(text) <= _LONGEST:
        return text
    start = max(same - _CONTEXT, 0)
    end = start + _LONGEST
    return f"{'...' if start else ''}{text[start:end]}{'...' if len(text) > end else ''}"
