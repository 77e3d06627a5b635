"""An entry that matches no tracked file. Usually the file moved, and the step no longer runs when it changes."""

import posixpath
from collections.abc import Iterable, Iterator

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.findings import nearest
from bk_dynamic.model.paths import Entry
from bk_dynamic.plan.file_index import FileIndex


def check(survey: Survey) -> None:
    lanes, index = survey.lanes, FileIndex(survey.project.tree.tracked)
    lists = lanes.paths.lists + [step.all_paths for step in survey.steps]
    entries = (entry for each in (lanes.registered(), *lists) for entry in _with_exclusions(each))
    for entry in dict.fromkeys(entries):
        if not index.matching(entry):
            survey.findings.warn(
                entry.place, "dead-path", f'"{entry.written}" matches no tracked file; {_fix(entry, index)}'
            )


def _with_exclusions(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry._replace(unless=(), key=None)
        yield from _with_exclusions(entry.unless)


def _fix(entry: Entry, index: FileIndex) -> str:
    if not entry.glob:
        folder, name = posixpath.split(entry.pattern)
        start = len(folder) + bool(folder)
        siblings = {file[start:].partition("/")[0] for file in index.matching(entry._replace(pattern=folder))}
        if close := nearest(name, siblings, 0.8):
            return f'did you mean "{posixpath.join(folder, close)}"?'
        if len(moved := [file for file in index.files if file.endswith(f"/{name}")]) == 1:
            return f'has it moved to "{moved[0]}"?'
    return "correct or remove it"
