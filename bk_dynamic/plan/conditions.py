"""Judges conditions: true, false, or None for one that only Buildkite can judge."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.syntax.conditions import ConditionError, Node, parse_condition
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.interpolation import InterpolationError, interpolate

_UNKNOWN = object()
_ENV_CALL = re.compile(r"""(?<![\w.])(?:build\.)?env\(\s*(["'])(\w+)\1\s*\)""")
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


def judge(text: str, build: Build) -> bool | None:
    """A step's `if`, as Buildkite will judge it. Raises ConditionError."""
    return _judge(text, build, _variables(build))


def judge_rule(text: str, build: Build, place: Place, findings: Findings) -> bool | None:
    """A condition in the config, where a pull request never passes for the default branch."""
    variables = _variables(build)
    if build.is_pull_request and build.branch == build.default_branch:
        variables["build.branch"] = f"pull-request:{build.branch}"
        build = Build({**build.env, "BUILDKITE_BRANCH": variables["build.branch"]})
    try:
        return _judge(text, build, variables)
    except ConditionError as error:
        findings.error(place, "bad-condition", f"bad condition: {error}")
        return False


def never_holds(text: str) -> bool:
    """Whether it is false in every build, as `if: false` is."""
    try:
        return "$" not in text and _truth(_evaluate(parse_condition(text), {}, None)) is False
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


def _judge(text: str, build: Build, variables: dict[str, Any]) -> bool | None:
    try:
        node = parse_condition(interpolate(text, build.env))
    except InterpolationError as error:
        raise ConditionError(str(error)) from None
    return _truth(_evaluate(node, variables, build.env))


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


def _evaluate(node: Node, variables: Mapping[str, Any], env: Mapping[str, str] | None) -> Any:
    operator = node.operator
    if operator == "value":
        return node.operands[0]
    if operator == "variable":
        return variables.get(node.operands[0], _UNKNOWN)
    values = [_evaluate(operand, variables, env) for operand in node.operands]
    if operator in ("&&", "||"):
        decisive = operator == "||"
        truths = [_truth(value) for value in values]
        return decisive if decisive in truths else _UNKNOWN if None in truths else not decisive
    if operator == "?" and values[0] is not _UNKNOWN:
        return values[1] if values[0] else values[2]
    if operator == "unknown" or any(value is _UNKNOWN for value in values):
        return _UNKNOWN
    return _apply(operator, values, env)


def _apply(operator: str, values: list[Any], env: Mapping[str, str] | None) -> Any:
    if operator == "list":
        return values
    if operator == "!":
        return not values[0]
    if operator in ("env", "build.env"):
        return _UNKNOWN if env is None else env.get(values[0], "" if operator == "env" else None)
    left, right = values
    if operator in ("==", "!="):
        return (left == right) == (operator == "==")
    subjects = (left or []) if operator == "includes" else [left]
    if not isinstance(right, tuple):
        return right in subjects
    # Buildkite does not document whether ^ and $ hold at every line, so both readings must agree.
    found = {any(text is not None and regex.search(text) for text in subjects) for regex in right}
    return _UNKNOWN if len(found) > 1 else found.pop() != (operator == "!~")
