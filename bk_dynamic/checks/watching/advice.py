"""Turns gaps into one finding for each step, and into the entries that would close them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bk_dynamic.checks.lint_report import Addition, ListAddress
from bk_dynamic.checks.outline import Item, Outline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.gaps import Gap, Watching
from bk_dynamic.checks.watching.reads import CONFTEST, FILE, IMPORT, KINDS, TARGET
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count, some

_PHRASES = {
    TARGET: ("test file", "that it runs"),
    FILE: ("file", "that its commands read"),
    CONFTEST: ("file", "loaded with conftest.py"),
    IMPORT: ("file", "that its tests import"),
}
_FEWEST_FOR_A_FOLDER = 4
_FEWEST_TO_SHARE = 3


class Advice(NamedTuple):
    finding: Finding
    entries: list[str]
    additions: list[Addition]


def advise(gaps: Sequence[Gap], survey: Survey, watching: Watching, outline: Outline) -> Iterator[Advice]:
    """Steps that miss nothing but a conftest.py and its imports share one finding."""
    by_step: dict[str, list[Gap]] = {}
    for gap in gaps:
        by_step.setdefault(f"{gap.step.place} {gap.step.key}", []).append(gap)
    adviser, by_conftest = _Adviser(survey, watching, outline), dict[str, list[list[Gap]]]()
    for own in by_step.values():
        if all(gap.read.kind == CONFTEST for gap in own):
            by_conftest.setdefault(min((gap.read.reader for gap in own), key=len), []).append(own)
        else:
            yield adviser.for_step(own)
    for conftest, steps in by_conftest.items():
        each = list(map(adviser.for_step, steps))
        yield from each if len(steps) < _FEWEST_TO_SHARE else [_shared(conftest, steps, each)]


def _shared(conftest: str, steps: list[list[Gap]], each: list[Advice]) -> Advice:
    labels = [f'"{own[0].step.label}"' for own in steps]
    entries = list(dict.fromkeys(entry for advice in each for entry in advice.entries))
    message = (
        f"{count(len(labels), 'step')} ({some(labels, 2)}) do not watch all that is loaded with "
        f"{conftest}; add {some(entries)}"
    )
    return Advice(each[0].finding._replace(message=message), entries, [new for own in each for new in own.additions])


class _Adviser:
    def __init__(self, survey: Survey, watching: Watching, outline: Outline) -> None:
        self._survey, self._watching, self._outline = survey, watching, outline

    def for_step(self, gaps: list[Gap]) -> Advice:
        step = gaps[0].step
        by_kind = {kind: paths for kind in KINDS if (paths := [gap.read.path for gap in gaps if gap.read.kind == kind])}
        paths = [path for each in by_kind.values() for path in each]
        excluded = [path for path in paths if self._is_excluded(step, path)]
        entries = self._entries([path for path in paths if path not in excluded])
        parts = [f"{count(len(each), _PHRASES[kind][0])} {_PHRASES[kind][1]}" for kind, each in by_kind.items()]
        fixes = [f"add {some(list(entries))}"] * bool(entries)
        fixes += [f"stop excluding {some(excluded)}"] * bool(excluded)
        message = f'"{step.label}" does not watch {", ".join(parts)}; {", and ".join(fixes)}'
        additions = [
            Addition(address, self._as_entry(entry, address))
            for address, listed in self._lists(step)
            for entry, files in entries.items()
            if not all(self._watching.lists(listed, file) for file in files)
        ]
        return Advice(Finding(gaps[0].place, next(iter(by_kind)), message, "warning"), list(entries), additions)

    def _is_excluded(self, step: Step, path: str) -> bool:
        """By the list itself, so that no entry added to it could match."""
        return any(self._watching.lists(entry.unless, path) for entry in step.all_paths if entry.key is None)

    def _entries(self, paths: list[str]) -> dict[str, list[str]]:
        """Each entry, with the paths that it stands for: a folder for most of its files, but never a top-level one."""
        inside = Counter(folder for path in paths for folder in folders_up(path.rpartition("/")[0]))

        def suits(folder: str) -> bool:
            is_broad = "/" not in folder or folder.rpartition("/")[2] in ("test", "tests")
            if is_broad or inside[folder] < _FEWEST_FOR_A_FOLDER:
                return False
            files = files_below(self._watching.index.files, folder)
            return 2 * inside[folder] > sum(not file.endswith("/__init__.py") for file in files)

        entries: dict[str, list[str]] = {}
        folders = set(filter(suits, inside))
        for path in paths:
            around = [f"{folder}/" for folder in folders_up(path) if folder in folders]
            entries.setdefault(around[-1] if around else path, []).append(path)
        return entries

    def _lists(self, step: Step) -> Iterator[tuple[ListAddress, Entries]]:
        """Each list that must match for the step to run. A sweep's job, or a preset's field, is written in none."""
        item: Item | None = self._outline.item((step.parent or step).written.raw)
        if item is None:
            return
        of_group = item.outer.list_of_paths() if item.outer else None
        of_mirror = item.list_of_paths("mirror", step.mirror) if step.mirror else None
        if own := of_mirror or item.list_of_paths() or of_group:
            yield own, step.paths
        if of_group and step.group_paths is not None and not of_mirror:
            yield of_group, step.group_paths

    def _as_entry(self, path: str, address: ListAddress) -> str:
        text = re.sub(r"[*?{\[\\]", r"\\\g<0>", path)
        if address.route[-1] == "if_changed" and text.endswith("/"):
            return f"{text}**"  # The form that the agent reads too.
        return f"./{text}" if text in self._survey.project.registry or text.startswith("!") else text
