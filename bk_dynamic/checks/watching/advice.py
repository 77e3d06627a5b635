"""Turns gaps into one finding for each step, and into the edits that would close them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bk_dynamic.checks.lint_report import Addition, ListAddress
from bk_dynamic.checks.outline import Item, Outline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.gaps import Gap, Watching
from bk_dynamic.checks.watching.reads import CONFTEST, FILE, IMPORT, TARGET
from bk_dynamic.checks.watching.writing import Additions, Lack, by_entry
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count, some

_PHRASES = {  # In the order of their weight.
    TARGET: ("test file", "that it runs"),
    FILE: ("file", "that its commands read"),
    CONFTEST: ("file", "loaded with conftest.py"),
    IMPORT: ("file", "that its tests import"),
}
_FEWEST_TO_SHARE = 3


class Advice(NamedTuple):
    finding: Finding
    entries: list[str]  # Those to add.


def advise(gaps: Sequence[Gap], watching: Watching) -> Iterator[Advice]:
    """Gives one finding for each step. Steps that miss nothing but a conftest.py and its imports share one."""
    by_step: dict[str, list[Gap]] = {}
    for gap in gaps:
        if gap.package:
            yield Advice(gap.finding, [str(gap.package)])
        else:
            by_step.setdefault(f"{gap.step.place} {gap.step.key}", []).append(gap)
    by_conftest: dict[str, list[list[Gap]]] = {}
    for own in by_step.values():
        if all(gap.read.kind == CONFTEST for gap in own):
            by_conftest.setdefault(min((gap.read.reader for gap in own), key=len), []).append(own)
        else:
            yield _for_step(own, watching)
    for conftest, steps in by_conftest.items():
        each = [_for_step(own, watching) for own in steps]
        yield from each if len(steps) < _FEWEST_TO_SHARE else [_shared(conftest, steps, each)]


def additions_for(gaps: Sequence[Gap], survey: Survey, watching: Watching, outline: Outline) -> list[Addition]:
    """The edits that close the gaps."""
    packages, lacks = [], []
    for gap in gaps:
        path, kind, reader = gap.read
        for address, listed in _lists(gap.step, outline):
            if gap.package:
                is_listed = any(entry.pattern == path for entry in listed)
                if address.route[-1] != "if_changed" and not is_listed:
                    packages.append(Addition(address, gap.package))
            elif not (watching.lists(listed, path) or watching.excludes(gap.step, path)):
                lacks.append(Lack(address, path, reader if kind == CONFTEST else ""))
    return list(dict.fromkeys([*packages, *Additions(survey.project, watching.index.files).of(lacks)]))


def _shared(conftest: str, steps: list[list[Gap]], each: list[Advice]) -> Advice:
    labels = [f'"{own[0].step.label}"' for own in steps]
    entries = list(dict.fromkeys(entry for advice in each for entry in advice.entries))
    message = (
        f"{count(len(labels), 'step')} ({some(labels, 2)}) do not watch all that is loaded with "
        f"{conftest}; add {some(entries)}"
    )
    return Advice(each[0].finding._replace(message=message), entries)


def _for_step(gaps: list[Gap], watching: Watching) -> Advice:
    step = gaps[0].step
    by_kind = {kind: paths for kind in _PHRASES if (paths := [gap.read.path for gap in gaps if gap.read.kind == kind])}
    paths = [path for each in by_kind.values() for path in each]
    excluded = [path for path in paths if watching.excludes(step, path)]
    entries = list(by_entry([path for path in paths if path not in excluded], watching.index.files))
    parts = [f"{count(len(each), _PHRASES[kind][0])} {_PHRASES[kind][1]}" for kind, each in by_kind.items()]
    fixes = [f"{verb} {some(names)}" for verb, names in (("add", entries), ("stop excluding", excluded)) if names]
    message = f'"{step.label}" does not watch {", ".join(parts)}; {", and ".join(fixes)}'
    return Advice(Finding(gaps[0].place, next(iter(by_kind)), message, "warning"), entries)


def _lists(step: Step, outline: Outline) -> Iterator[tuple[ListAddress, Entries]]:
    """Each list that must match for the step to run. A sweep's job, or a preset's field, is written in none."""
    item: Item | None = outline.item((step.parent or step).written.raw)
    if item is None:
        return
    of_group = item.outer.list_of_paths() if item.outer else None
    of_mirror = item.list_of_paths("mirror", step.mirror) if step.mirror else None
    if own := of_mirror or item.list_of_paths() or of_group:
        yield own, step.paths
    if of_group and step.group_paths is not None and not of_mirror:
        yield of_group, step.group_paths
