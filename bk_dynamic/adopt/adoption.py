"""From a pipeline to the step file, the config and the planning step, with a note for all that will differ."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.adopt.monorepo_diff import convert, options_of
from bk_dynamic.adopt.planning_step import planning_pipeline
from bk_dynamic.adopt.remarks import remarks, without_a_queue
from bk_dynamic.adopt.source import Note, Source, key_of, needed_keys, read_source
from bk_dynamic.adopt.splicing import NewStep, Slot, Spliced, Splicer
from bk_dynamic.adopt.starter import Settings, starter_config
from bk_dynamic.adopt.trial import try_out
from bk_dynamic.adopt.watch_steps import CannotConvertError
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.config import DEFAULT_CONFIG
from bk_dynamic.model.documents import Map, place_of
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.syntax.interpolation import InterpolationError

# A pipeline that already uses our fields is mended in the config, which init has yet to write.
_FOR_THE_CONFIG = ("unknown-key", "unknown-device", "unknown-mirror", "no-hardware")


class Adoption(NamedTuple):
    steps: str
    config: str
    pipeline: str
    notes: Sequence[Note]


class _Rewritten(NamedTuple):
    spliced: Spliced
    first_replaced: Map
    notify: Sequence[Any]
    notes: Sequence[Note]


def already_plans(source: Source) -> bool:
    return any(
        re.search(r"\bbk-dynamic upload\b", step.commands)
        or "bk-dynamic" in map(plugin_name, plugin_list(step.raw.get("plugins")))
        for step in source.steps()
    )


def adopt(source: Source, pipeline_file: str, workspace: Workspace, steps_file: str, plugin: str) -> Adoption:
    """Make the new files' texts. Raises MistakesError, with the source's lines, if it cannot be carried over."""
    rewritten = _without_monorepo_diff(source)
    text, origins = rewritten.spliced

    def in_source(place: Place) -> Place:
        return Place(source.path, origins[min(place.line, len(origins)) - 1]) if place.file == steps_file else place

    steps, findings = read_source(steps_file, text.encode()), Findings()
    settings = Settings(steps_file, any(step.raw.get("if_changed") is not None for step in steps.steps()))
    any_outside_key = starter_config(settings._replace(outside_keys=["*"]))
    files = {pipeline_file: "", steps_file: text, workspace.config: any_outside_key}
    trial = try_out(workspace.tree, files, workspace.config)
    notes = [*rewritten.notes, *remarks(steps, workspace.tree, findings), *_outside(steps, trial.outside_keys)]
    if not (source.top.get("agents") or rewritten.first_replaced.get("agents")):
        notes += without_a_queue(steps)
    found = [finding._replace(place=in_source(finding.place)) for finding in (*trial.findings, *findings)]
    if errors := list(filter(_stops, found)):
        raise MistakesError(errors)
    config = None if workspace.config == DEFAULT_CONFIG else workspace.config
    as_json = pipeline_file.endswith(".json")
    planning = planning_pipeline(source.top, rewritten.first_replaced, rewritten.notify, plugin, config, as_json)
    notes += [*planning.notes, *(Note(finding.place, finding.message) for finding in found)]
    settings = settings._replace(outside_keys=trial.outside_keys, jobs_per_matrix=trial.largest_matrix)
    placed = {note._replace(place=in_source(note.place)) for note in notes}
    return Adoption(text, starter_config(settings), planning.text, sorted(placed))


def _stops(finding: Finding) -> bool:
    """Whether it keeps init from writing. A key that is also in pipeline.yml does not: that may soon be replaced."""
    in_pipeline = finding.rule == "repeated-key" and " is also in " in finding.message
    return finding.severity == "error" and finding.rule not in _FOR_THE_CONFIG and not in_pipeline


def _outside(steps: Source, keys: Sequence[str]) -> list[Note]:
    places = {
        key: place_of(step.raw, "depends_on") for step in reversed([*steps.steps()]) for key in needed_keys(step.raw)
    }
    text = "so the config lists it in `outside_keys`; correct it if no other job uploads that step"
    return [Note(places.get(key, Place(steps.path)), f'no step here has the key "{key}", {text}') for key in keys]


def _without_monorepo_diff(source: Source) -> _Rewritten:
    """Write out the steps that monorepo-diff watches for. One that cannot be converted goes on running the plugin."""
    splicer, taken = Splicer(source.text), {key_of(step.raw) for step in source.steps()}
    replacements: dict[Slot, Sequence[NewStep]] = {}
    replaced: list[Map] = []
    notify: list[Any] = []
    notes: list[Note] = []
    for host in source.steps():
        if (options := options_of(host)) is None:
            continue
        try:
            if (slot := splicer.slot(host.route)) is None:
                raise CannotConvertError("it shares text with another part of the file through an anchor")
            converted = convert(host, options, source, taken)
        except (CannotConvertError, InterpolationError) as error:
            notes.append(Note(host.place, f"this step still runs monorepo-diff as before, because {error}"))
            continue
        replacements[slot] = converted.steps
        replaced.append(host.raw)
        taken |= {key_of(step.fields) for step in converted.steps}
        notify += converted.notify
        notes += converted.notes
    return _Rewritten(splicer.replaced(replacements), replaced[0] if replaced else Map(), notify, notes)
