"""A step that runs the monorepo-diff plugin, as the steps that it would upload."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.adopt.source import Note, Source, SourceStep, key_of, label_of, needed_keys
from bk_dynamic.adopt.splicing import NewStep
from bk_dynamic.adopt.watch_list import watched_steps
from bk_dynamic.adopt.watch_steps import CannotConvertError, Fields, WatchSteps
from bk_dynamic.model.documents import Map, as_list, dig, place_of, texts
from bk_dynamic.model.plugins import plugin_name
from bk_dynamic.model.scalars import as_text
from bk_dynamic.stages.conditions import both
from bk_dynamic.syntax.interpolation import names_in

# The fields of the plugin's step that are handed down, or that matter only to a job that no longer runs.
_UNDERSTOOD = frozenset(
    "label name key id identifier type if branches depends_on allow_dependency_failure plugins agents image env "
    "priority retry soft_fail timeout_in_minutes command commands".split()
)
_TARGET = r"main|master|\$+\{?BUILDKITE_(?:PULL_REQUEST_BASE|PIPELINE_DEFAULT)_BRANCH\b(?::?-[\w./${}-]+?)?\}?"
_OTHER_VARIABLE = r"origin/\$+\{?(\w+)(?::?-[\w./${}-]+?)?\}?"
_BRANCH = rf"(?:(?:origin/)?(?:{_TARGET})|{_OTHER_VARIABLE})"
_HEAD = r"(?:HEAD|\$+\{?BUILDKITE_COMMIT\}?)"
_LAST_COMMIT = re.compile(rf"git diff --name-only {_HEAD}(?:~1?|\^1?)(?:(?: |\.\.\.?){_HEAD})?")
_SINCE_TARGET = re.compile(
    rf"(?:git fetch[^;&|]*&& )?git diff --name-only (?:--merge-base )?"
    rf"(?:{_BRANCH}|\$+\(git merge-base (?:{_BRANCH} {_HEAD}|{_HEAD} {_BRANCH})\))(?:(?: |\.\.\.?){_HEAD}?)?"
)


class Converted(NamedTuple):
    steps: Sequence[NewStep]
    notify: Sequence[Any]
    notes: Sequence[Note]


def options_of(step: SourceStep) -> Map | None:
    """Find the step's options for monorepo-diff, if it runs that plugin."""
    plugins = (pair for item in as_list(step.raw.get("plugins")) if isinstance(item, dict) for pair in item.items())
    found = (options for name, options in plugins if plugin_name(name).startswith("monorepo-diff"))
    return next((options for options in found if isinstance(options, Map)), None)


def convert(host: SourceStep, options: Map, source: Source, taken: set[str]) -> Converted:
    """Turn the plugin's step into those that it would upload. Raises CannotConvertError."""
    _check_host(host)
    reader, key = WatchSteps(options), key_of(host.raw)
    awaited = bool(key) and any(key in needed_keys(step.raw) for step in source.steps())
    waits = options.get("wait") in (True, "true")
    bypasses = "depends_on" in host.raw  # Its steps get that too, and so would pass a wait.
    watched = watched_steps(options.get("watch"), reader, taken, awaited or (waits and bypasses))
    _check_steps(host, [step.fields for step in watched.steps])
    keys = [key_of(step.fields) for step in watched.steps]
    steps = list(watched.steps)
    if waits:
        steps.append(NewStep({"wait": None}, place_of(options, "wait").line))
    for index, hook in enumerate(as_list(options.get("hooks"))):
        fields = {"command": reader.once(dig(hook, "command"))} | ({"depends_on": keys} if waits and bypasses else {})
        fields |= {"key": f"{key}-hook-{index + 1}"} if awaited else {}
        steps.append(NewStep(fields, place_of(options, "hooks", index).line))
    if awaited:  # To depend on the plugin's step was to depend on all that it uploaded.
        ahead = [key_of(step.fields) for step in steps if "wait" not in step.fields]
        place = {name: host.raw[name] for name in ("agents", "image") if name in host.raw}
        fields = {"label": label_of(host.raw), "key": key, "command": "true", "depends_on": ahead, **place}
        steps.append(NewStep(fields, max(step.line for step in steps)))
    steps = [step._replace(fields=_under(host.raw, step.fields)) for step in steps]
    _check_variables(host, [step.fields for step in steps])
    notes = [*_comparison(options), *watched.notes, *reader.notes]
    return Converted(steps, reader.once(as_list(options.get("notify"))), notes)


def _comparison(options: Map) -> list[Note]:
    command = " ".join(as_text(options.get("diff") or "git diff --name-only HEAD~1").replace('"', "").split())
    if _LAST_COMMIT.fullmatch(command):
        text = (
            "monorepo-diff's `diff` saw only the last commit, but a pull request or a branch now counts all of its "
            "commits; to keep the old way, set BUILDKITE_GIT_DIFF_BASE: HEAD~1 in the planning step's env"
        )
    elif match := _SINCE_TARGET.fullmatch(command):
        text = "in place of `diff`, a branch now compares with its merge base, and the default branch with its parent"
        if variable := next(filter(None, match.groups()), None):
            fix = f"set BUILDKITE_GIT_DIFF_BASE: origin/${{{variable}}} in the planning step's env"
            text += f"; if {variable} is not the branch that it merges into, {fix}"
    else:
        raise CannotConvertError(
            "only its own `diff` command knows what it compares; remove `diff` and run init again, and if our "
            "comparison will not do, write that command's output to the file in BUILDKITE_CHANGED_FILES_PATH"
        )
    return [Note(place_of(options, "diff"), text)]


def _check_host(host: SourceStep) -> None:
    if others := [name for name in host.raw if name not in _UNDERSTOOD]:
        raise CannotConvertError(f"its `{others[0]}` cannot be handed down to the watched steps")
    if sum(len(item) if isinstance(item, dict) else 1 for item in as_list(host.raw["plugins"])) > 1:
        raise CannotConvertError("it has other plugins, which may prepare what the watched steps use")
    if not re.fullmatch(r"|true|echo [^\n;&|]*", host.commands):
        raise CannotConvertError("it has a command of its own")


def _check_steps(host: SourceStep, steps: Sequence[Fields]) -> None:
    if not steps:
        raise CannotConvertError("it watches for no step")
    if host.group is not None and any("steps" in step for step in steps):
        raise CannotConvertError("it stands in a group and uploads one, and groups do not nest")
    every = [*steps, *(inner for step in steps for inner in step.get("steps", ()))]
    keys = [key_of(step) for step in every if key_of(step)]
    if len(set(keys)) < len(keys):
        raise CannotConvertError("two of its steps have the same key")
    for step in every if host.held and "depends_on" not in host.raw else ():
        if "depends_on" in step and set(keys).isdisjoint(needed_keys(step)):
            raise CannotConvertError(f'the `depends_on` of "{label_of(step)}" would pass the wait or block ahead')


def _check_variables(host: SourceStep, steps: list[Fields]) -> None:
    used = {name for text in texts(steps) for name in names_in(text)}
    if own := sorted(used.intersection(env if isinstance(env := host.raw.get("env"), dict) else ())):
        raise CannotConvertError(f"its steps read {own[0]} from its own `env`; move that to the top-level `env`")


def _under(host: Map, step: Fields) -> Fields:
    """Give a step the conditions and prerequisites of the plugin's step, which held back all that it uploaded."""
    step = dict(step)
    if host.get("if"):
        step["if"] = both(as_text(host["if"]), as_text(step["if"])) if step.get("if") else host["if"]
    if "depends_on" in host and "wait" not in step:
        lenient = host.get("allow_dependency_failure") in (True, "true")
        needs = [{"step": key, "allow_failure": True} for key in needed_keys(host)] if lenient else host["depends_on"]
        step["depends_on"] = [*as_list(needs), *as_list(step.get("depends_on"))]
    if host.get("branches") and "steps" in step:
        step["steps"] = [_on_branches(host["branches"], inner) for inner in step["steps"]]
    elif host.get("branches"):
        step = _on_branches(host["branches"], step)
    if step.get("if") and step.get("branches"):
        raise CannotConvertError(f'"{label_of(step)}" would get both `if` and `branches`, which Buildkite refuses')
    return step


def _on_branches(branches: Any, step: Fields) -> Fields:
    if step.get("if") or step.get("branches", branches) != branches:
        raise CannotConvertError(f'its `branches` cannot be joined with the condition of "{label_of(step)}"')
    return step | {"branches": branches}
