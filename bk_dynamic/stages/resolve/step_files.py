"""Step files as written: each step's kind, label and checked fields."""

from typing import Any

from bk_dynamic.model.config import Config
from bk_dynamic.model.documents import Map, Seq, as_list, place_of
from bk_dynamic.model.findings import Findings, Place, nearest, suggest
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import BUILDKITE_FIELDS, FILE_DEFAULTS, OUR_FIELDS, StepFields
from bk_dynamic.model.step_files import StepFile, Written
from bk_dynamic.syntax.validation import validate

_KINDS = {
    **dict.fromkeys(("command", "commands", "script", "plugins"), "command"),
    "wait": "wait",
    "waiter": "wait",
    "block": "block",
    "manual": "block",
    "input": "input",
    "trigger": "trigger",
    "group": "group",
}
_ON_ANY_STEP = frozenset(
    "source_file_dependencies unless_changed unless_matched optional after reuse deploys defer bisect".split()
)
_COMMAND_ONLY = OUR_FIELDS - _ON_ANY_STEP
_FILE_FIELDS = frozenset((*FILE_DEFAULTS, "env", "notify", "depends_on"))
_GROUP_FIELDS = _ON_ANY_STEP | frozenset(
    "group label name key id identifier if if_changed skip allow_dependency_failure steps".split()
)
_OTHER_TOOLS_PATHS = ("path", "paths", "watch", "changes")
_GATE_LABEL = "Continue"


def read_step_file(path: str, document: Any, config: Config, findings: Findings) -> StepFile:
    top = document if isinstance(document, Map) else Map(path)
    if isinstance(document, Seq):
        top["steps"] = document
    known = _FILE_FIELDS | (_GROUP_FIELDS if "group" in top else {"steps"})
    for name, value in top.items():
        if name not in known and not name.startswith(("x-", ".")) and not _holds_anchor(value):
            _report_unknown(top, name, known, config, findings, "ignored")
    fields = _validated(top.changed({name: top[name] for name in top if name in _FILE_FIELDS}), findings)
    if "group" in top:
        group = top.changed({name: top[name] for name in top if name in _GROUP_FIELDS})
        steps = list(filter(None, [read_step(group, place_of(top), config, findings)]))
    else:
        steps = _read_steps(top, config, findings)
    return StepFile(path, top, fields, steps)


def _holds_anchor(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else as_list(value)
    return getattr(value, "anchored", False) or any(
        _holds_anchor(item) for item in inner if isinstance(item, dict | list)
    )


def _read_steps(parent: Map, config: Config, findings: Findings) -> list[Written]:
    items = parent.get("steps")
    if not isinstance(items, Seq):
        findings.error(place_of(parent, "steps"), "bad-field", "expected `steps:` with a list of steps; add it")
        return []
    steps = (read_step(item, place_of(items, index), config, findings) for index, item in enumerate(items))
    return [step for step in steps if step]


def read_step(item: Any, place: Place, config: Config, findings: Findings) -> Written | None:
    raw = _plain_form(item, place)
    if raw is None:
        hint = suggest(as_text(item), ("wait", "block", "input"), "a step is a mapping, such as `command: make test`")
        findings.error(place, "bad-value", f'"{as_text(item)[:60]}" is not a step{hint}')
        return None
    shadowing = {name: raw[name] for name in config.extra_fields if name in OUR_FIELDS and name in raw}
    if shadowing:
        raw = raw.changed({name: value for name, value in raw.items() if name not in shadowing})
    kind = _kind(raw)
    for name in raw:
        if name not in BUILDKITE_FIELDS and name not in OUR_FIELDS:
            _report_unknown(raw, name, BUILDKITE_FIELDS | OUR_FIELDS, config, findings, "uploaded as written")
        elif kind not in ("command", None) and name in _COMMAND_ONLY:
            findings.error(
                place_of(raw, name), "bad-field", f"`{name}` has no meaning on a {kind}; move it to a command"
            )
    fields = _validated(raw, findings)
    if kind is None:
        findings.error(place, "bad-field", "the step has no command, plugins, trigger, block, input or group; add one")
    if fields.command and fields.commands:
        message = "the step has both `command` and `commands`, and Buildkite would drop one; join them"
        findings.error(place_of(raw, "command"), "repeated-field", message)
    key = fields.key or fields.identifier or fields.id or ""
    children = _read_group(raw, config, findings) if kind == "group" else ()
    label = _label(raw, fields, kind or "command")
    return Written(kind or "command", raw, fields, label, key, bool(key), children, shadowing=shadowing)


def _read_group(raw: Map, config: Config, findings: Findings) -> list[Written]:
    children: list[Written] = []
    for child in _read_steps(raw, config, findings):
        if child.kind == "group":
            findings.error(child.place, "nested-group", "Buildkite allows no group inside a group; move it up a level")
        children += child.children if child.kind == "group" else [child]
    if raw.get("steps") == []:
        findings.warn(place_of(raw, "steps"), "empty-group", "the group has no steps; add one, or remove the group")
    return children


def _plain_form(item: Any, place: Place) -> Map | None:
    """A step as one flat mapping. Buildkite also takes a bare word, and fields nested under the kind."""
    if item in ("wait", "waiter", "block", "manual", "input"):
        kind = _KINDS[item]
        return Map(*place).changed({kind: None if kind == "wait" else _GATE_LABEL})
    if not isinstance(item, Map):
        return None
    if len(item) == 1 and (name := next(iter(item))) in _KINDS and name not in ("plugins", "group"):
        inner, kind = item[name], _KINDS[name]
        if isinstance(inner, Map) and kind in ("command", "trigger"):
            return inner if _kind(inner) else item
        if isinstance(inner, Map):
            return inner.changed({kind: inner.get("label") or inner.get("name") or _GATE_LABEL, **inner})
    return item


def _kind(raw: Map) -> str | None:
    if as_text(raw.get("type")) in _KINDS:
        return _KINDS[raw["type"]]
    if "group" in raw and "steps" in raw:
        return "group"
    unheard_of = "trigger" if "type" in raw else None  # Like a trigger, a type that we do not know is left alone.
    return next((kind for name, kind in _KINDS.items() if name in raw), unheard_of)


def _label(raw: Map, fields: StepFields, kind: str) -> str:
    own = raw.get(kind) if kind != "command" else None
    if label := fields.label or fields.name or (as_text(own) if not isinstance(own, dict | list) else ""):
        return label
    commands = "\n".join(fields.commands or fields.command or []).strip()
    return commands.split("\n")[0] or kind


def _validated(raw: Map, findings: Findings) -> StepFields:
    return validate(StepFields, raw, findings) or StepFields()


def _report_unknown(raw: Map, name: str, known: frozenset[str], config: Config, findings: Findings, fate: str) -> None:
    if name in config.extra_fields:
        return
    close = nearest(name, known, 0.8)
    if name in _OTHER_TOOLS_PATHS and "source_file_dependencies" in known:
        fix = 'to select the step by its files, write "source_file_dependencies"'
        findings.warn(place_of(raw, name), "unknown-field", f'unknown field "{name}" is {fate}; {fix}', name)
    elif close in OUR_FIELDS or close == "if_changed":
        findings.error(place_of(raw, name), "bad-field", f'unknown field "{name}"; did you mean "{close}"?')
    else:
        fix = f'did you mean "{close}"?' if close else "if it is the project's own, list it in `extra_fields`"
        findings.warn(place_of(raw, name), "unknown-field", f'unknown field "{name}" is {fate}; {fix}', name)
