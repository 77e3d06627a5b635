"""What the config says of commands that cannot be read."""

import posixpath
from typing import NamedTuple

from bk_dynamic.model.checks_config import DescribedCommand
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.paths import Entries
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.suite.expressions import Expression, ExpressionError, parse_expression
from bk_dynamic.suite.invocation import EVERYTHING
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.shell.commands import Command


class Description(NamedTuple):
    """An entry of `audit.commands`."""

    patterns: list[str]
    place: Place
    files: tuple[str, ...] = ()
    marks: Expression = EVERYTHING


class Described(NamedTuple):
    command: Command  # The one that matched, which may be the script around the one that was asked about.
    description: Description


def read_description(
    entry: DescribedCommand, paths: Entries, place: Place, suite: Suite, findings: Findings
) -> Description:
    """Like pytest, it takes a file that it names, whatever that is called."""
    named = {path.pattern for path in paths}
    files = sorted(
        file
        for file in FileIndex(suite.files if paths else ()).union(paths)
        if file in named or suite.inis.nearest(posixpath.dirname(file)).is_test_file(file)
    )
    if paths and not files:
        findings.warn(place, "empty-selection", "`runs` matches no test file; correct it, or write [] for none")
    try:
        return Description(entry.match, place, tuple(files), parse_expression(entry.marks or ""))
    except ExpressionError as error:
        findings.error(place, "bad-value", f"`marks` is not a pytest expression: {error}")
        return Description(entry.match, place)


def describe(command: Command, descriptions: list[Description]) -> Described | None:
    for each in (command, *command.callers) if descriptions else ():
        texts = each.texts
        for description in descriptions:
            if any(any_name_matches(description.patterns, text) for text in texts):
                return Described(each, description)
    return None
