"""A step that would not run when its own tests change."""

import posixpath

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.text import count, some
from bk_dynamic.plan.file_index import FileIndex


def check(survey: Survey) -> None:
    index = FileIndex(survey.suite.files)
    for step in survey.steps:
        if step.undeclared:
            continue
        watched = index.union((*step.paths, *survey.lanes.paths.run_all))
        if files := [file for file in survey.files_run_by(step) if file not in watched]:
            folder = posixpath.commonpath(files)
            entries = some(files) if len(files) <= 3 or not folder else f"{folder}/"
            message = f'"{step.label}" runs {count(len(files), "test file")} that it does not watch ({some(files)})'
            place = place_of(step.written.raw, "source_file_dependencies")
            survey.findings.warn(place, "uncovered-target", f"{message}; add {entries} to its source_file_dependencies")
