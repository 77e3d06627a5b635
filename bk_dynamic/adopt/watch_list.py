"""monorepo-diff's `watch` list as steps that select themselves."""

from collections.abc import Collection
from typing import Any, NamedTuple

from bk_dynamic.adopt.source import Note, key_of, label_of
from bk_dynamic.adopt.splicing import NewStep
from bk_dynamic.adopt.watch_paths import as_glob
from bk_dynamic.adopt.watch_steps import CannotConvertError, Fields, WatchSteps
from bk_dynamic.model.documents import Map, Seq, flatten, place_of
from bk_dynamic.model.keys import slug, unused
from bk_dynamic.model.scalars import as_text


class Watched(NamedTuple):
    steps: list[NewStep]
    notes: list[Note]


class _Paths(NamedTuple):
    include: list[str]
    skip: list[str]
    excepted: list[str]

    def fields(self) -> Fields:
        changed = {"include": self.include, "exclude": self.skip} if self.skip else self.include
        return {"if_changed": changed} | ({"unless_changed": self.excepted} if self.excepted else {})


def watched_steps(watches: Any, reader: WatchSteps, taken: Collection[str], all_keyed: bool) -> Watched:
    """Convert the list. A step without a key gets one that is not `taken`, if `all_keyed` or a default names it."""
    if not isinstance(watches, Seq) or not all(isinstance(watch, Map) for watch in watches):
        raise CannotConvertError("its `watch` is not a list of mappings")
    notes: list[Note] = []
    found: dict[str, tuple[NewStep, _Paths]] = {}  # The plugin uploads equal steps once.
    defaults: list[NewStep] = []
    for watch, line in zip(watches, watches.lines, strict=True):
        if watch.get("regex_paths"):
            raise CannotConvertError(f"line {line} has `regex_paths`, and our paths are globs")
        if "default" in watch and watch["default"] is not None:
            defaults = [NewStep(step, line) for step in reader.of(_default_config(watch))]
            continue
        paths = _Paths(*(_globs(watch, name, notes) for name in ("path", "skip_path", "except_path")))
        for step in reader.of(watch.get("config")):
            identity = repr(sorted(step.items()))
            first, earlier = found.get(identity, (NewStep(step, line), paths))
            if (earlier.skip, earlier.excepted) != (paths.skip, paths.excepted):
                raise CannotConvertError(f'"{label_of(step)}" is in two watches that leave out different paths')
            found[identity] = first, paths._replace(include=list(dict.fromkeys(earlier.include + paths.include)))
    steps = [step._replace(fields=_selected(step.fields, paths.fields())) for step, paths in found.values()] + defaults
    steps = _with_keys(steps, taken) if all_keyed or defaults else steps
    watched = steps[: len(found)]
    otherwise = {"if_changed": "**"} | (
        {"unless_matched": [key_of(step.fields) for step in watched]} if watched else {}
    )
    last = [step._replace(fields=_selected(step.fields, otherwise)) for step in steps[len(found) :]]
    return Watched(watched + last, notes)


def _default_config(watch: Map) -> Any:
    """Find the default's `config`, which may stand beside `default`, under it, or be its value."""
    default = watch["default"]
    inner = default.get("config", default) if isinstance(default, dict) else None
    return watch.get("config") or inner or None


def _globs(watch: Map, name: str, notes: list[Note]) -> list[str]:
    globs = []
    for path, place in flatten(watch.get(name), place_of(watch, name)):
        if "$" in as_text(path):
            raise CannotConvertError(f"the path on line {place.line} has a variable")
        if glob := as_glob(as_text(path)):
            globs.append(glob)
        else:
            notes.append(Note(place, f'"{path}" is left out, as it matches no file for monorepo-diff either'))
    return globs


def _selected(step: Fields, selection: Fields) -> Fields:
    """Add the fields of `selection`. They go above a group's steps, where a reader looks for them."""
    inner = {"steps": step["steps"]} if "steps" in step else {}
    return {name: value for name, value in step.items() if name != "steps"} | selection | inner


def _with_keys(steps: list[NewStep], taken: Collection[str]) -> list[NewStep]:
    used = {*taken, *(key_of(each) for step in steps for each in (step.fields, *step.fields.get("steps", ())))}
    keyed = []
    for step in steps:
        key = key_of(step.fields) or unused(slug(label_of(step.fields), 40) or "step", used)
        used.add(key)
        keyed.append(step if key_of(step.fields) else step._replace(fields=_selected(step.fields, {"key": key})))
    return keyed
