"""What to tell the user about steps that are carried over as they are."""

import re
from collections.abc import Iterator, Sequence

from bk_dynamic.adopt.source import Note, Source, SourceStep, key_of, label_of
from bk_dynamic.model.documents import Map, flatten, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.text import some
from bk_dynamic.syntax.globs import is_glob

_DEPLOY = re.compile(
    r"(?<![a-z])((re)?deploy(s|ing|ment)?|publish(ing)?|releas(e|ing)|promot(e|ion)|roll[ -]?out|ship|shipit)(?![a-z])"
    r"|terraform[ _-]apply",
    re.IGNORECASE,
)
_NOT_WORK = ("block", "input", "wait", "waiter", "manual")


def remarks(steps: Source, tree: Tree, findings: Findings) -> Iterator[Note]:
    """Note what will differ for these steps. What cannot be carried over goes to the findings."""
    every = list(steps.steps())
    for step in every:
        yield from _patterns(step, tree, findings)
    if filtered := [step for step in every if step.raw.get("if_changed") is not None]:
        text = (
            "a step with if_changed now also runs when its own definition changes, "
            "so the build that adds these files runs every one of them"
        )
        yield Note(place_of(filtered[0].raw, "if_changed"), text)
    yield from _deploys(every)
    yield from _uploads(every)


def without_a_queue(steps: Source) -> Iterator[Note]:
    """Note that a planning step without `agents` may find none."""
    commands = [step for step in steps.steps() if step.commands]
    if commands and all(step.raw.get("agents") for step in commands):
        text = "every step names its agents; unless the default queue has some, give the planning step `agents` too"
        yield Note(commands[0].place, text)


def _patterns(step: SourceStep, tree: Tree, findings: Findings) -> Iterator[Note]:
    value, place = step.raw.get("if_changed"), place_of(step.raw, "if_changed")
    lists = [value.get("include"), value.get("exclude")] if isinstance(value, dict) else value
    for pattern, at in ((as_text(item), at) for item, at in flatten(lists, place)):
        if "$" in pattern:
            findings.error(at, "bad-path", f'variables are not replaced in if_changed; write "{pattern}" out')
        elif pattern.endswith("/") or (not is_glob(pattern) and tree.files(pattern)):
            text = f'"{pattern}" matches no file, here as for Buildkite; for a folder write "{pattern.rstrip("/")}/**"'
            yield Note(at, text)


def _deploys(steps: Sequence[SourceStep]) -> Iterator[Note]:
    """Ask about each step or group whose name looks like a deploy's. In a step with paths, so may its commands."""
    for step in steps:
        holders = (step.raw, step.group or Map())
        if any("deploys" in holder for holder in holders) or not step.raw.keys().isdisjoint(_NOT_WORK):
            continue
        texts = [key_of(step.raw), *(as_text(step.raw.get(name)) for name in ("label", "name", "group", "trigger"))]
        if any(holder.get("if_changed") is not None for holder in holders):
            texts.append(step.commands)
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(texts))  # As in DeployProd.
        if _DEPLOY.search(words):
            fix = "if it is one, add `deploys: true`, so that it is never reused and only its own paths start it"
            yield Note(step.place, f'"{label_of(step.raw)}" looks like a deploy; {fix}')


def _uploads(steps: Sequence[SourceStep]) -> Iterator[Note]:
    conditional = (step for step in steps if {"if", "if_changed"} & {*step.raw, *(step.group or ())})
    keys = [key for step in conditional if (key := key_of(step.raw))]
    uploader: Place | None = next((step.place for step in steps if "pipeline upload" in step.commands), None)
    if keys and uploader:
        text = (
            "a step that its `if` or if_changed leaves out is no longer uploaded as skipped, "
            f"so steps that are uploaded later must not depend on {some(keys)}"
        )
        yield Note(uploader, text)
