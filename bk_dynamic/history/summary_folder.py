"""Summaries in the store.

Each kind of build has one folder, so a job or a report lists a few folders and not one for each pull request.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from pydantic import ValidationError

from bk_dynamic.external import log
from bk_dynamic.history.summary import Stage, Summary
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored import Stored, read_stored
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.store.objects import ObjectFolder, tag_of
from bk_dynamic.store.store import Store, StoreError

MOST_SUMMARY_BYTES = 4 * 2**20
_STAGES: tuple[Stage, ...] = get_args(Stage)


class SummaryName(NamedTuple):
    """A summary's name, with what it tells without being read."""

    name: str
    stage: Stage
    branch: str  # A digest of the branch or pull request.
    build: str  # A digest of the build's id.


class SummaryFolder:
    """The summaries of one kind of build. Every method raises StoreError if the store is down or too slow."""

    def __init__(self, store: Store, part: str) -> None:
        """`part` is that of any build of the kind."""
        self.branch = name_digest(part)
        organization, pipeline, kind, *_ = part.split("/")
        self.is_default_branch = kind == "default-branch"
        self.path = f"{organization}/{pipeline}/{kind}"  # No branch's folder in it has a name like ours.
        self.summaries = ObjectFolder(store, f"{self.path}/_summaries", read_summary, MOST_SUMMARY_BYTES)

    def add_summary(self, summary: Summary, branch: str = "") -> str:
        """Write a summary, and return its name. `branch` is the digest of its branch, if that is another."""
        return self.summaries.add(as_json(summary), summary_tag(summary, branch or self.branch), listed=())

    def summary_names(self, most: int) -> list[SummaryName]:
        tagged = ((name, tag_of(name).split("-")) for name in self.summaries.names(most))
        return [
            SummaryName(name, tag[0], tag[1], tag[2]) for name, tag in tagged if len(tag) == 3 and tag[0] in _STAGES
        ]


def stored_summary(memory: StoredMemory) -> Summary | None:
    try:
        return Summary.model_validate(memory.history) if memory.history else None
    except ValidationError:
        log.warning("this build is missing from the history, since the plan's summary cannot be read")
        return None


def save_planned(planned: Summary, memory: StoredMemory, root: Path, build: Build) -> None:
    """Store the summary of a plan that has been uploaded. A fault is a warning."""
    try:
        SummaryFolder(Store(memory.store, root, build.env), memory.part).add_summary(planned)
    except StoreError as error:
        log.warning("this build is missing from the history until it closes", cause=str(error))


def by_build(names: Sequence[SummaryName]) -> Iterator[list[SummaryName]]:
    """Group names that are listed newest first. Each build's fullest summary comes first."""
    builds: dict[str, list[SummaryName]] = {}
    for each in names:
        builds.setdefault(each.build, []).append(each)
    return (sorted(versions, key=lambda each: -_STAGES.index(each.stage)) for versions in builds.values())


def summary_tag(summary: Summary, branch: str) -> str:
    return f"{summary.stage}-{branch}-{name_digest(summary.build.id)}"


def name_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def as_json(stored: Stored) -> bytes:
    """Write JSON that can be read back even if a name from the environment or from a test is not valid Unicode."""
    text = json.dumps(stored.model_dump(exclude_defaults=True), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def read_summary(data: bytes) -> Summary:
    return read_stored(Summary, data)
