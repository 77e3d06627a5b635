"""Entries that never match. Usually the file moved, and the step no longer runs when it changes."""

import posixpath
from collections.abc import Iterable, Iterator

from bk_dynamic.checks.lint_report import Removal
from bk_dynamic.checks.rules.moved_paths import MovedPaths
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import flatten
from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.select.stage import unreadable_packages
from bk_dynamic.stages.through_links import index_of
from bk_dynamic.suite.selection import Selection
from bk_dynamic.syntax.globs import foreign_syntax, is_glob
from bk_dynamic.syntax.shell.expansion import UNKNOWN


def check(survey: Survey) -> dict[Finding, Removal]:
    """Returns what `--fix` may do about each finding."""
    tree, lanes = survey.project.tree, survey.lanes
    index, on_disk = index_of(tree.tracked, tree), FileIndex(tree.files())
    lists = [tuple(lanes.registered()), *lanes.paths.lists, *(step.all_paths for step in survey.steps)]
    # These make less run, so a guess at what one meant is never applied.
    narrowing = {*_with_exclusions(lanes.paths.skip_if_only)}
    narrowing.update(_with_exclusions(other for each in lists for entry in each for other in entry.unless))
    removals, moved = {}, MovedPaths(tree.tracked)
    entries = dict.fromkeys(entry for each in lists for entry in _with_exclusions(each))
    survey.findings.extend(unreadable_packages(entries))
    for entry in (entry for entry in entries if not entry.rule):  # Those are errors if they match nothing.
        if (advice := foreign_syntax(entry.written)) and not (_is_a_real_name(entry, index) and index.matching(entry)):
            survey.findings.warn(entry.place, "unsupported-glob", f'"{entry.written}" {advice}', entry.written)
        elif not index.matching(entry):
            dead = f'"{entry.written}" matches no tracked file'
            if on_disk.matching(entry):
                survey.findings.warn(entry.place, "dead-path", f"{dead}; add the file to git", entry.written)
                continue
            meant = None if entry.glob else moved.surely_meant(entry.pattern)
            finding = Finding(
                entry.place, "dead-path", f"{dead}; {_hint(entry, meant, moved)}", "warning", entry.written
            )
            survey.findings.extend([finding])
            removals[finding] = Removal(entry.place, entry.written, None if entry in narrowing else meant)
    for entry in _own_entries(survey):
        if entry.unless and index.matching(entry._replace(unless=())) and not index.matching(entry):
            hiding = next(other for other in entry.unless if _overlap(entry, other, index))
            message = f'all that "{entry.written}" matches is excluded by "{hiding.written}", whatever their order'
            message += "; narrow the exclusion, or remove the entry"
            survey.findings.warn(entry.place, "excluded-path", message, entry.written)
    for step in survey.steps:
        for selection in survey.selections(step):
            _check_left_out(step, selection, survey, on_disk, moved)
    return removals


def _check_left_out(step: Step, selection: Selection, survey: Survey, files: FileIndex, moved: MovedPaths) -> None:
    """Warns of an --ignore or a --deselect that names no file. pytest says nothing, and runs the moved tests."""
    if selection.start is None or not selection.files:
        return
    for option in ("--ignore", "--deselect"):
        for value in selection.options.values.get(option, ()):
            written = value.partition("::")[0]
            if option == "--ignore":
                path = survey.suite.locate(selection.command.folder, written)
            else:  # It is the start of a test's id, which is from the root folder.
                path = None if UNKNOWN in written else posixpath.normpath(posixpath.join(selection.root, written))
            # The settings file may name what only a checkout in use has, such as build/.
            if not path or not any(value in word for word in selection.command.words) or _may_exist(path, survey):
                continue
            if option == "--deselect" and "::" not in value and any(file.startswith(path) for file in files.files):
                continue
            meant = moved.surely_meant(path)
            if is_glob(path):
                hint = "use --ignore-glob for a pattern"
            elif option == "--deselect" and survey.project.tree.has(posixpath.join(selection.start, written)):
                hint = f"write it from pytest's root folder, as {posixpath.join(selection.start, written)}"
            else:
                hint = f'has it moved to "{meant}"?' if meant else "correct or remove it"
            message = f"`{option} {value}` leaves out nothing, since there is no {path}; {hint}"
            survey.findings.warn(step.commands_place, "dead-path", message, value)


def _may_exist(path: str, survey: Survey) -> bool:
    tree = survey.project.tree
    return tree.has(path) or any(folder in tree.submodules or folder in tree.links for folder in folders_up(path))


def _with_exclusions(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry._replace(unless=(), key=None)
        yield from _with_exclusions(entry.unless)


def _own_entries(survey: Survey) -> Iterator[Entry]:
    """The entries that stand in one list with their exclusions.

    To exclude part of a key, or in a mirror, is no mistake.
    """
    lists: list[Entries] = [*survey.lanes.paths.lists]
    for step in survey.steps:
        inherited = {entry.place for entry in step.parent.all_paths} if step.parent else ()
        lists.append(tuple(entry for entry in step.all_paths if entry.place not in inherited))
    yield from dict.fromkeys(entry for each in lists for entry in each if entry.key is None)
    written = {(key, *item) for key, listed in survey.project.registry.items() for item in _texts(*listed)}
    yield from (entry for entry in survey.lanes.registered() if (entry.key, entry.written, entry.place) in written)


def _texts(value: object, place: Place) -> Iterator[tuple[str, Place]]:
    return ((text, at) for text, at in flatten(value, place) if isinstance(text, str))


def _overlap(entry: Entry, other: Entry, index: FileIndex) -> bool:
    return not set(index.matching(entry._replace(unless=()))).isdisjoint(index.matching(other))


def _is_a_real_name(entry: Entry, index: FileIndex) -> bool:
    """Whether what looks like a foreign glob is the name of a folder, such as `(admin)` or `[user-id]`."""
    parts = entry.written.split("/")
    last = max((number for number, part in enumerate(parts, 1) if foreign_syntax(part)), default=len(parts))
    return bool(index.matching(entry._replace(pattern="/".join(parts[:last]), glob=False)))


def _hint(entry: Entry, meant: str | None, moved: MovedPaths) -> str:
    if meant and not meant.startswith(entry.pattern):
        return f'has it moved to "{meant}"?'
    close = meant or (None if entry.glob else moved.spelt_alike(entry.pattern))
    return f'did you mean "{close}"?' if close else "correct or remove it"
