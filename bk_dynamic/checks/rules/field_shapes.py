"""The values that Buildkite's documentation and its agent allow in each field. Where they differ, either is taken."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, Union

Shape = Union["Scalar", "ListOf", "Record", "OneOf"]


class Scalar(NamedTuple):
    wanted: str
    takes: Callable[[str], bool] = lambda _: True
    longest: int | None = None


class ListOf(NamedTuple):
    item: Shape
    wanted: str = "a list"


class Record(NamedTuple):
    fields: Mapping[str, Shape]
    required: tuple[str, ...] = ()
    others: Shape | None = None  # Of any field that is not named; None if there should be no other.
    wanted: str = "a mapping"


class OneOf(NamedTuple):
    choices: tuple[Shape, ...]
    wanted: str


def _either(*choices: Shape) -> OneOf:
    flat = [each for choice in choices for each in (choice.choices if isinstance(choice, OneOf) else [choice])]
    return OneOf(tuple(flat), ", or ".join(choice.wanted for choice in choices))


def _word(*words: str) -> Scalar:
    return Scalar(" or ".join(words), lambda text: text in words)


def _number(least: int | None = None) -> Scalar:
    def takes(text: str) -> bool:
        return re.fullmatch(r"-?[0-9]{1,18}", text) is not None and (least is None or int(text) >= least)

    return Scalar("a whole number" + ("" if least is None else f" from {least} up"), takes)


_TEXT, _FLAG = Scalar("text"), _word("true", "false")
_TEXTS = _either(_TEXT, ListOf(_TEXT, "a list of texts"))
_TEXT_BY_NAME = Record({}, others=_TEXT, wanted="a mapping of names to text")
ANYTHING = Scalar("anything")  # It is not looked into.
_SKIP = Scalar("true, false or a reason", longest=70)
_STATUS = _either(_number(), _word("*"))
_SOFT_FAIL = _either(
    _FLAG,
    ListOf(
        Record({"exit_status": _STATUS}, ("exit_status",), wanted="a mapping such as `exit_status: 1`"),
        "a list such as [{exit_status: 1}]",
    ),
)
_RETRY_RULE = Record(
    {"exit_status": _either(_STATUS, ListOf(_number())), "limit": _number(0), "signal": _TEXT, "signal_reason": _TEXT}
)
_RETRY = Record(
    {
        "automatic": _either(_FLAG, _RETRY_RULE, ListOf(_RETRY_RULE)),
        "manual": _either(_FLAG, Record({"allowed": _FLAG, "permit_on_passed": _FLAG, "reason": _TEXT})),
    },
    wanted="a mapping such as `automatic: {limit: 2}`",
)
_VALUES = ListOf(_TEXT, "a list of values")
_ADJUSTMENT = Record(
    {"with": _either(_TEXT, _VALUES, _TEXT_BY_NAME), "skip": _SKIP, "soft_fail": _SOFT_FAIL}, ("with",)
)
_MATRIX = Record(
    {"setup": _either(_VALUES, Record({}, others=_TEXTS)), "adjustments": ListOf(_ADJUSTMENT)},
    ("setup",),
    wanted="a mapping with `setup`",
)
_PLUGIN = Record({}, others=ANYTHING, wanted="a mapping of its name to its options")
_CHECKOUT: Mapping[str, Shape] = {
    **dict.fromkeys(("skip", "submodules", "lfs"), _FLAG),
    **dict.fromkeys(("ssh_secret", "commit_verification"), _TEXT),
    "depth": _number(1),
    "flags": _TEXT_BY_NAME,
    "sparse": Record({"paths": _TEXTS}),
}
_INPUT_FIELD: Mapping[str, Shape] = {
    **dict.fromkeys(("text", "select", "hint", "format"), _TEXT),
    **dict.fromkeys(("required", "multiple"), _FLAG),
    "key": Scalar("letters, digits, /, - or _", lambda text: re.fullmatch(r"[\w/:-]+", text, re.ASCII) is not None),
    "default": _TEXTS,
    "options": ListOf(Record({"label": _TEXT, "value": _TEXT, "hint": _TEXT, "required": _FLAG}, ("label", "value"))),
}
_NOTIFICATION = Record(
    dict.fromkeys(("email", "basecamp_campfire", "webhook", "pagerduty_change_event", "if"), _TEXT)
    | {"slack": _either(_TEXT, Record({"channels": ListOf(_TEXT), "message": _TEXT}))}
    | {"github_commit_status": Record({"context": _TEXT}), "github_check": Record({}, others=ANYTHING)}
)
_BUILD = dict.fromkeys(("branch", "commit", "message"), _TEXT) | dict.fromkeys(("env", "meta_data"), _TEXT_BY_NAME)

STEP: Mapping[str, Shape] = {
    **dict.fromkeys(("async", "cancel_on_build_failing"), _FLAG),
    **dict.fromkeys(("concurrency_group", "image", "prompt", "submit", "trigger", "type", "group"), _TEXT),
    **dict.fromkeys(("block", "input", "wait"), _either(_TEXT, Record({}, others=ANYTHING))),
    **dict.fromkeys(("allowed_teams", "artifact_paths"), _TEXTS),
    "agents": _either(_TEXT_BY_NAME, ListOf(Scalar("text such as queue=gpu", lambda text: "=" in text))),
    "blocked_state": _word("passed", "failed", "running"),
    "build": Record(_BUILD),
    "cache": _either(_TEXTS, Record({"paths": _TEXTS, "name": _TEXT, "size": _TEXT})),
    "checkout": Record(_CHECKOUT),
    "concurrency": _number(1),
    "concurrency_method": _word("ordered", "eager"),
    "fields": ListOf(Record(_INPUT_FIELD, ("key",))),
    "matrix": _either(_VALUES, _MATRIX),
    "notify": ListOf(_either(_word("github_check", "github_commit_status"), _NOTIFICATION)),
    "parallelism": _number(1),
    "plugins": _either(ListOf(_either(_TEXT, _PLUGIN)), _PLUGIN),
    "priority": _number(),
    "retry": _RETRY,
    "secrets": _either(ListOf(_either(_TEXT, _TEXT_BY_NAME)), _TEXT_BY_NAME),
    "signature": Record({"algorithm": _TEXT, "value": _TEXT, "signed_fields": ListOf(_TEXT)}, others=ANYTHING),
    "skip": _SKIP,
    "soft_fail": _SOFT_FAIL,
    "timeout_in_minutes": _number(0),
}
