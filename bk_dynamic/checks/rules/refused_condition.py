"""An `if` that we can read, but that github.com/buildkite/conditional refuses.

That library means to do as the server does. It may lag behind, so these are warnings, and builds upload the condition.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.checks.outline import Outline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import Map, as_list, place_of
from bk_dynamic.model.findings import Place, nearest, suggest
from bk_dynamic.syntax.conditions import VARIABLE_TYPES, tokens_of

# Variables that hold one of a few words. They are not text to Buildkite.
_CHOICES = {
    "build.source": "api ui webhook trigger_job schedule pipeline_trigger",
    "build.state": "creating started running scheduled blocked passed failing failed canceling canceled skipped "
    "not_run",
    "build.blocked_state": "failed passed running",
    "step.type": "command wait input trigger group",
    "step.state": "ignored waiting_for_dependencies ready waiting_for_input running failing canceled finished",
    "step.outcome": "neutral passed soft_failed hard_failed errored",
}
_READABLE = frozenset(
    "BRANCH TAG MESSAGE COMMIT PIPELINE_SLUG PIPELINE_NAME PIPELINE_ID ORGANIZATION_SLUG REPO GIT_DIFF_BASE "
    "TRIGGERED_FROM_BUILD_ID TRIGGERED_FROM_BUILD_NUMBER TRIGGERED_FROM_BUILD_PIPELINE_SLUG "
    "TRIGGERED_FROM_BUILD_JOB_ID REBUILT_FROM_BUILD_ID REBUILT_FROM_BUILD_NUMBER PULL_REQUEST PULL_REQUEST_BASE_BRANCH "
    "PULL_REQUEST_REPO PULL_REQUEST_USING_MERGE_REFSPEC MERGE_QUEUE_BASE_BRANCH MERGE_QUEUE_BASE_COMMIT GITHUB_ACTION "
    "GITHUB_COMMENT_ID GITHUB_DEPLOYMENT_ID GITHUB_DEPLOYMENT_TASK GITHUB_DEPLOYMENT_ENVIRONMENT "
    "GITHUB_DEPLOYMENT_PAYLOAD GITHUB_EVENT GITHUB_REVIEW_ID GITHUB_CHECK_RUN_CONCLUSION GITHUB_CHECK_RUN_NAME "
    "GITHUB_DEPLOYMENT_STATUS_ENVIRONMENT GITHUB_DEPLOYMENT_STATUS_STATE GITHUB_RELEASE_DRAFT "
    "GITHUB_RELEASE_PRERELEASE GITHUB_RELEASE_TAG GITHUB_REVIEW_STATE".split()
)
_REGEX_FEATURES = {
    "a lookbehind": r"\(\?<[=!]",
    "an atomic group": r"\(\?>",
    "a named group": r"\(\?(P?<|')",
    "a conditional group": r"\(\?\(",
    "a possessive quantifier": r"([?*+]|\{\d+(,\d*)?\})\+",
}
_PLAIN_IN_REGEX = re.compile(r"\\.|\[\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\(\?#[^)]*\)")  # Escapes, classes and comments.
_ENV_CALLS = ("env", "build.env")
_Refusal = tuple[str, str]  # The token that is refused, and why.


def check(survey: Survey, outline: Outline) -> None:
    unreadable = {finding.place for finding in survey.findings if finding.rule == "bad-condition"}
    for condition, place in _conditions(survey, outline):
        tokens = tokens_of(condition) if isinstance(condition, str) and place not in unreadable else []
        for refusals in (_negations, _env_calls, _choices, _regexes):
            for token, why in refusals(tokens):
                survey.findings.warn(place, "refused-condition", f"Buildkite may refuse this `if`: {why}", token)


def _conditions(survey: Survey, outline: Outline) -> Iterator[tuple[Any, Place]]:
    """Find each `if`: a step's as it is uploaded, and as written those of groups, waits and notifications."""
    for step in survey.steps:
        yield step.body.get("if"), place_of(step.written.raw, "if")
    for item in outline.items:
        notifications = [each for each in as_list(item.raw.get("notify")) if isinstance(each, Map)]
        for holder in [item.raw, *notifications] if item.raw.keys() & {"steps", "wait"} else notifications:
            yield holder.get("if"), place_of(holder, "if")


def _around(tokens: Sequence[str], start: int, size: int) -> Iterator[tuple[str, ...]]:
    """For each token, give the `size` tokens from `start` places away on. Beyond the ends they are empty."""
    padded = [""] * -start + [*tokens] + [""] * size
    return (tuple(padded[index : index + size]) for index in range(len(tokens)))


def _text_of(token: str) -> str | None:
    """The text between a token's quotes, unless it is no text or a variable is filled into it."""
    return token[1:-1] if len(token) > 1 and token[0] in "'\"" and "$" not in token else None


def _negations(tokens: Sequence[str]) -> Iterator[_Refusal]:
    for token, operand in _around(tokens, 0, 2):
        is_not_true_or_false = VARIABLE_TYPES.get(operand) not in (None, VARIABLE_TYPES["build.fixed"])
        if token == "!" and (is_not_true_or_false or operand in _ENV_CALLS or operand.startswith(("'", '"', "["))):
            yield f"!{operand}", f"the ! applies to {operand} alone; put the whole comparison in brackets, as !(...)"


def _env_calls(tokens: Sequence[str]) -> Iterator[_Refusal]:
    for call, _, argument, end in _around(tokens, 0, 4):
        name = _text_of(argument) if call in _ENV_CALLS and end == ")" else None
        if name is None:
            continue
        own = name.removeprefix("BUILDKITE_")
        if not re.fullmatch(r"\w+", name, re.ASCII):
            yield name, f'"{name}" is not the name of a variable; use letters, digits and _'
        elif own != name and own not in _READABLE:
            variable = nearest(f"build.{own.removeprefix('BUILD_')}", VARIABLE_TYPES, 0.9)
            fix = f"write {variable}" if variable else f'to have it filled in at upload, write "${{{name}}}"'
            yield name, f"`{call}` cannot read {name}; {fix}"


def _choices(tokens: Sequence[str]) -> Iterator[_Refusal]:
    for left, before, token, after, right in _around(tokens, -2, 5):
        if token not in _CHOICES:
            continue
        words, compared = _CHOICES[token].split(), _text_of(right) if after in ("==", "!=") else None
        is_on_the_right = before in ("==", "!=") and left != "null"
        if after in ("=~", "!~") or before in ("includes", "[", ",") or is_on_the_right:
            yield token, f'{token} is a choice, not text; compare it as in {token} == "{words[0]}"'
        elif compared is not None and compared not in words:
            yield compared, f'"{compared}" is no {token}{suggest(compared, words)}'


def _regexes(tokens: Sequence[str]) -> Iterator[_Refusal]:
    for token in (token for token in tokens if token.startswith("/")):
        syntax = _PLAIN_IN_REGEX.sub("x", token)
        if feature := next((name for name, sign in _REGEX_FEATURES.items() if re.search(sign, syntax)), None):
            yield token, f"{token} has {feature}; write it without"
