"""Judges conditions: true, false, or None for one that only Buildkite can judge."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.syntax.conditions import ConditionError, Node, Regex, parse_condition
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.interpolation import InterpolationError, interpolate

_UNKNOWN = object()
_ENV_CALL = re.compile(r"""(?<![\w.])(?:build\.)?env\(\s*(["'])(\w+)\1\s*\)""")
# Buildkite's own variables that `build.env` reads. It is documented for no others.
_SERVER_ANSWERS = re.compile(
    r"BUILDKITE_(BRANCH|TAG|MESSAGE|COMMIT|REPO|ORGANIZATION_SLUG|PIPELINE_(SLUG|NAME|ID)|PULL_REQUEST(_BASE_BRANCH|_REPO)?"
    r"|(TRIGGERED_FROM_BUILD|REBUILT_FROM_BUILD|MERGE_QUEUE|GITHUB)_\w+)"
)
# Known only if the job has the variable.
_REPORTED = {
    "build.id": "BUILD_ID",
    "build.commit": "COMMIT",
    "build.source": "SOURCE",
    "build.source_event": "GITHUB_EVENT",
    "build.source_action": "GITHUB_ACTION",
    "build.author.name": "BUILD_AUTHOR",
    "build.author.email": "BUILD_AUTHOR_EMAIL",
    "build.creator.name": "BUILD_CREATOR",
    "build.creator.email": "BUILD_CREATOR_EMAIL",
    "pipeline.id": "PIPELINE_ID",
    "pipeline.slug": "PIPELINE_SLUG",
    "pipeline.repository": "REPO",
    "organization.id": "ORGANIZATION_ID",
    "organization.slug": "ORGANIZATION_SLUG",
}


class _Facts(NamedTuple):
    variables: Mapping[str, Any]
    env: Callable[[str], Any]  # A variable's value, None, or _UNKNOWN.
    as_server: bool = False  # Buildkite will judge it too, so wherever its answer could differ, ours is none.


class _Partial(NamedTuple):
    """A list of which the job is told too little."""

    sure: list[str]
    possible: list[str] | None  # None is anything.


def judge(text: str, build: Build) -> bool | None:
    """Judges a step's `if` as Buildkite will. Raises ConditionError."""
    variables = _variables(build)
    teams = {
        name: _Partial(value, None) for name, value in variables.items() if name.endswith(".teams")
    }  # Less the private.
    variables |= teams | {"build.pull_request.labels": _labels(build)}
    return _judge(text, build, _Facts(variables, lambda name: _on_server(name, build), as_server=True))


def judge_rule(text: str, build: Build, place: Place, findings: Findings) -> bool | None:
    """Judges a condition in the config, where a pull request never passes for the default branch."""
    if build.catches_up:  # It is planned as a push, whatever started it.
        build = Build({**build.env, "BUILDKITE_SOURCE": "webhook"})
    if build.is_pull_request and build.branch == build.default_branch:
        build = Build({**build.env, "BUILDKITE_BRANCH": f"pull-request:{build.branch}"})
    try:
        return _judge(text, build, _Facts(_variables(build), build.env.get))
    except ConditionError as error:
        findings.error(place, "bad-condition", f"bad condition: {error}")
        return False


def never_holds(text: str) -> bool:
    """Whether it is false in every build, as `if: false` is."""
    try:
        return "$" not in text and _truth(_evaluate(parse_condition(text), _Facts({}, lambda _: _UNKNOWN))) is False
    except ConditionError:
        return False


def branch_allowed(filters: Sequence[str], branch: str) -> bool:
    patterns = " ".join(filters).split()
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    refused = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return (not wanted or any_name_matches(wanted, branch)) and not any_name_matches(refused, branch)


def inline_env(text: str, env: Mapping[str, str]) -> str:
    """Write in the values of a file's variables. They are uploaded on each step, where `build.env` does not look."""

    def value(call: re.Match[str]) -> str:
        if call[2] not in env:
            return call[0]
        return "'" + env[call[2]].replace("\\", "\\\\").replace("'", "\\'") + "'"

    return _ENV_CALL.sub(value, text)


def both(first: str, second: str) -> str:
    """One condition from two, either of which may end in a comment."""
    return " && ".join(f"({text}\n)" if "//" in text else f"({text.strip()})" for text in (first, second))


def _judge(text: str, build: Build, facts: _Facts) -> bool | None:
    try:
        node = parse_condition(interpolate(text, build.env))
    except InterpolationError as error:
        raise ConditionError(str(error)) from None
    return _truth(_evaluate(node, facts))


def _on_server(name: str, build: Build) -> Any:
    server = build.server
    if name.startswith("BUILDKITE_"):
        return (server.values or build.env).get(name) if _SERVER_ANSWERS.fullmatch(name) else _UNKNOWN
    return _UNKNOWN if server.values is None or name in server.doubtful else server.values.get(name)


def _labels(build: Build) -> _Partial:
    """The job gets them joined by commas, so neighbours may really be one label. A space after a comma shows that."""
    parts = [part for part in re.split(r",(?! )", build.get("PULL_REQUEST_LABELS")) if part]
    return _Partial(parts, [",".join(parts[start : end + 1]) for end in range(len(parts)) for start in range(end)])


def _variables(build: Build) -> dict[str, Any]:
    known: dict[str, Any] = {name: build.get(variable) for name, variable in _REPORTED.items() if build.get(variable)}
    for who in ("creator", "author"):
        if teams := build.get(f"BUILD_{who.upper()}_TEAMS"):
            known[f"build.{who}.teams"] = teams.split(":")
    if build.get("BUILD_NUMBER").isdecimal():
        known["build.number"] = int(build.get("BUILD_NUMBER"))
    pull_request = {
        "id": build.get("PULL_REQUEST"),
        "base_branch": build.get("PULL_REQUEST_BASE_BRANCH") or _UNKNOWN,
        "draft": build.get("PULL_REQUEST_DRAFT") == "true",
        "repository": build.get("PULL_REQUEST_REPO") or _UNKNOWN,
        "repository.fork": _UNKNOWN if build.from_fork is None else build.from_fork,
        "label": _UNKNOWN,
    }
    for name, value in pull_request.items():
        known[f"build.pull_request.{name}"] = value if build.is_pull_request else None
    for name in ("base_branch", "base_commit"):
        absent = _UNKNOWN if build.in_merge_queue else None
        known[f"build.merge_queue.{name}"] = build.get(f"MERGE_QUEUE_{name.upper()}") or absent
    return known | {
        "build.branch": build.branch,
        "build.tag": build.get("TAG") or None,
        "build.message": build.get("MESSAGE") or None,
        "build.pull_request.labels": build.labels,
        "pipeline.default_branch": build.default_branch,
    }


def _truth(value: Any) -> bool | None:
    return None if value is _UNKNOWN else bool(value)


def _evaluate(node: Node, facts: _Facts) -> Any:
    operator = node.operator
    if operator == "value":
        return node.operands[0]
    if operator == "variable":
        return facts.variables.get(node.operands[0], _UNKNOWN)
    values = [_evaluate(operand, facts) for operand in node.operands]
    if operator in ("&&", "||"):
        decisive = operator == "||"
        truths = [_truth(value) for value in values]
        return decisive if decisive in truths else _UNKNOWN if None in truths else not decisive
    if operator == "?" and values[0] is not _UNKNOWN:
        return values[1] if values[0] else values[2]
    if operator == "unknown" or any(value is _UNKNOWN for value in values):
        return _UNKNOWN
    return _apply(operator, values, facts)


def _apply(operator: str, values: list[Any], facts: _Facts) -> Any:
    if operator == "list":
        return values
    if operator == "!":
        return not values[0]
    if operator in ("env", "build.env"):
        value = facts.env(values[0])
        return "" if value is None and operator == "env" else value
    left, right = values
    if operator in ("==", "!="):
        if any(isinstance(side, _Partial) and side.possible != [] for side in values) and None not in values:
            return _UNKNOWN
        left, right = (side.sure if isinstance(side, _Partial) else side for side in values)
        return (left == right) == (operator == "==")
    if isinstance(left, _Partial):
        found = _any_is(left.sure, right, facts)
        return _UNKNOWN if not found and (left.possible is None or _any_is(left.possible, right, facts)) else found
    found = _any_is((left or []) if operator == "includes" else [left], right, facts)
    return found if found is _UNKNOWN else found != (operator == "!~")


def _any_is(subjects: Sequence[str | None], wanted: Any, facts: _Facts) -> Any:
    if not isinstance(wanted, Regex):
        return wanted in subjects
    texts = [text for text in subjects if text is not None]
    if facts.as_server and wanted.has_classes and not all(map(str.isascii, texts)):
        return _UNKNOWN
    found = {any(map(reading.search, texts)) for reading in wanted.readings}
    return _UNKNOWN if len(found) > 1 else found.pop()
