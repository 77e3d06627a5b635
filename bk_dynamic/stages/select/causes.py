"""Which edit changed a step's field: one in its own file, or one in a file that all steps share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from bk_dynamic.model.documents import Map, Seq, as_list, dig, place_of
from bk_dynamic.model.findings import Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.select.fields import Fields, Path, leaves

Named = Mapping[str, tuple[Any, Place]]  # Presets, or registry keys.


class Difference(NamedTuple):
    field: str
    before: Any
    after: Any


class _Typed(NamedTuple):
    """A value that was typed in or taken out."""

    path: Path
    texts: set[str]
    place: Place


class Causes:
    """The file is found by trial: take back one file's edits, and see whether the field is as it was."""

    def __init__(self, now: Project, before: Project, fields_in: Callable[[Project], Mapping[str, Fields]]) -> None:
        """`fields_in` resolves the lane in another version of the project, and gives each step's fields by key."""
        self._now, self._before = now, before
        self._without = cache(lambda file: fields_in(self._taken_back(file)))
        self._edited = cache(lambda file: now.documents.get(file) != before.documents.get(file))
        self._typed_in = cache(lambda file: list(self._shared_edits(file) if file in self._shared else ()))
        self._around_steps = cache(self._edits_around_steps)

    def of_field(self, step: Step, old: Step, difference: Difference) -> Place:
        file = self._shared_file(step, difference)
        if file:
            return _likeliest(difference, self._typed_in(file)) or Place(file)
        own = [*_edits(old.written.raw, step.written.raw, step.place), *self._around_steps(step.place.file)]
        return _likeliest(difference, own) or step.place

    def of_presence(self, step: Step) -> Place:
        """The place of the edit that added or removed a step."""
        if self._edited(step.place.file) or not self._shared:
            return step.place
        file = self._shared[0]
        return _likeliest(Difference("lanes.mirrors", None, step.place.file), self._typed_in(file)) or Place(file)

    def _shared_file(self, step: Step, difference: Difference) -> str | None:
        own_edited = self._edited(step.place.file)
        if len(self._shared) == 1 and not own_edited:
            return self._shared[0]
        tried = {file: self._without(file).get(step.key, {}).get(difference.field) for file in self._shared}
        # A file whose old version is unusable with the rest gives no fields, which is not the same as lacking one.
        restoring = (file for file, value in tried.items() if value == difference.before and self._without(file))
        altering = (file for file, value in tried.items() if value != difference.after and not own_edited)
        return next(restoring, None) or next(altering, None)

    @cached_property
    def _shared(self) -> list[str]:
        """The edited files other than step files, the config first."""
        now, before = self._now, self._before
        files = [now.written.file] if now.config != before.config else []
        if now.config.priority == before.config.priority and now.priority != before.priority:
            files.append(str(dig(now.config.priority, "policy")))
        for new, old in ((now.presets, before.presets), (now.registry, before.registry)):
            for name in sorted(new.keys() | old.keys()):
                if name not in new or name not in old or new[name][0] != old[name][0]:
                    files.append((new.get(name) or old[name])[1].file)
        return list(dict.fromkeys(files))

    def _taken_back(self, file: str) -> Project:
        now, before = self._now, self._before

        def named(new: Named, old: Named) -> Named:
            kept = {name: each for name, each in new.items() if each[1].file != file}
            return kept | {name: each for name, each in old.items() if each[1].file == file}

        project = replace(
            now, presets=named(now.presets, before.presets), registry=named(now.registry, before.registry)
        )
        if file == now.written.file:
            return replace(project, config=before.config, written=before.written, priority=before.priority)
        return replace(project, priority=before.priority) if file == dig(now.config.priority, "policy") else project

    def _shared_edits(self, file: str) -> Iterator[_Typed]:
        now, before = self._now, self._before
        if file == now.written.file:
            yield from _edits(before.written, now.written, Place(file))
            return
        for new, old in ((now.presets, before.presets), (now.registry, before.registry)):
            for name, (value, place) in new.items():
                if place.file == file:
                    yield from _edits(old[name][0] if name in old else None, value, place)

    def _edits_around_steps(self, file: str) -> list[_Typed]:
        """The edits to a file's own `env`, `agents` and the like."""
        pairs = zip(self._before.documents.get(file, ()), self._now.documents.get(file, ()), strict=False)
        tops = [[top.changed({**top, "steps": None}) for top in pair if isinstance(top, Map)] for pair in pairs]
        return [typed for pair in tops if len(pair) == 2 for typed in _edits(pair[0], pair[1], Place(file))]


def _edits(before: Any, after: Any, place: Place) -> Iterator[_Typed]:
    """Each difference between two values, with its place. A value that was taken out is placed at what held it."""
    old, new = dict(leaves(before)), dict(leaves(after))
    for path in (path for path in new | old if old.get(path) != new.get(path)):
        items = as_list(new.get(path))
        first_new = [index for index, item in enumerate(items) if item not in as_list(old.get(path))][:1]
        at = place_of(after, *path, *first_new) if isinstance(after, Map | Seq) else place
        yield _Typed(path, _texts(old.get(path)) ^ _texts(new.get(path)), at)


def _likeliest(difference: Difference, candidates: Sequence[_Typed]) -> Place | None:
    """The line is a best guess: the first edit whose values, and then whose names, are most like the field's."""
    names, texts = set(difference.field.split(".")), _texts(difference.before) ^ _texts(difference.after)

    def likeness(typed: _Typed) -> tuple[int, int]:
        within = sum(any(part in text for text in texts) for part in typed.texts)
        return within + len(typed.texts & texts), len(names.intersection(typed.path))

    return max(candidates, key=likeness).place if candidates else None


def _texts(value: Any) -> set[str]:
    return {str(item) for item in as_list(value)}
