"""The review of a CI change as the cells of a table, for the page and the annotation."""

from collections.abc import Callable, Iterator

from markupsafe import Markup

from bk_dynamic.model.review import Review
from bk_dynamic.render.markup import joined, lines
from bk_dynamic.render.review import alike_steps, edit_lines

REVIEW_HEADER = ("Change", "Steps", "Lanes", "Fields", "Caused by")
_Writer = Callable[[str], Markup]


def review_cells(review: Review, text: _Writer, code: _Writer) -> Iterator[list[str]]:
    """The rows under REVIEW_HEADER. `text` and `code` are the page's or the annotation's."""
    for steps in alike_steps(review):
        change, fields = steps[0].change, []
        for edit in steps[0].fields:
            first, *more = edit_lines(edit, change)
            fields += [code(f"{edit.field}: {first}".rstrip()), *map(code, more)]
        names = [joined([text(step.label), code(step.key)], " ") for step in steps]
        places = dict.fromkeys(edit.place for edit in steps[0].fields) or [steps[0].place]
        lanes = ", ".join(dict.fromkeys(lane for step in steps for lane in step.lanes))
        yield [change, _few(names, 10), lanes, _few(fields, 40), _few([code(str(each)) for each in places], 10)]


def _few(items: list[Markup], most: int) -> Markup:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return lines([*items[:most], *more])
