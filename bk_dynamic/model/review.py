"""What an edit of the CI files does to each step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.findings import Place

ADDED, REMOVED, CHANGED = "added", "removed", "changed"


class FieldEdit(NamedTuple):
    field: str  # Such as agents.queue.
    before: Any  # None if the step did not have it.
    after: Any
    place: Place  # Of the edit that caused it, which may be in a preset, the registry or the config.


class StepEdit(NamedTuple):
    change: str  # added, removed or changed.
    key: str
    label: str
    place: Place  # Of the step; or of the edit that added or removed it, if its own file is as it was.
    fields: Sequence[FieldEdit]  # An added or removed step has all of its own.
    lanes: Sequence[str] = ()


class Review(NamedTuple):
    against: str  # The commit or file that stands for "before".
    steps: Sequence[StepEdit]
    not_compared: Sequence[str] = ()  # Lanes whose files have mistakes, before or after.
