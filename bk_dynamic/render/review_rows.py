"""The review of a CI change as the cells of a table. It is apart so that text and JSON import nothing for HTML."""

from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from bk_dynamic.model.review import Review
from bk_dynamic.render.labels import plain_label
from bk_dynamic.render.markup import joined, lines, tag
from bk_dynamic.render.review import alike_steps, edit_lines


def review_cells(
    review: Review, text: Callable[[str], Markup], code: Callable[[str], Markup]
) -> Iterator[list[Markup]]:
    """Make rows of two cells: steps, and their fields. `text` and `code` are the page's or the annotation's."""
    for steps in alike_steps(review):
        change, fields = steps[0].change, []
        for edit in steps[0].fields:
            first, *more = edit_lines(edit, change)
            fields += [code(f"{edit.field}: {first}".rstrip()), *map(code, more)]
        names = [joined([tag("strong", text(plain_label(step.label))), code(step.key)], " ") for step in steps]
        lanes = ", ".join(dict.fromkeys(lane for step in steps for lane in step.lanes))
        places = dict.fromkeys(edit.place for edit in steps[0].fields) or [steps[0].place]
        causes = [joined(["caused by ", code(str(place))]) for place in places]
        opening = text(f"{change} in {lanes}:" if lanes else f"{change}:")
        yield [lines([opening, *_few(names, 10)]), lines([*_few(fields, 40), *_few(causes, 10)])]


def _few(items: Sequence[Markup], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else list(items)
