"""Summaries and recent results in the store.

Each kind of build has one folder of each, so a job or a report lists a few folders and not one for each pull request.
What is said of the default branch comes only from its own part, to which other builds cannot write.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from bk_dynamic.history.results import Results, new_results
from bk_dynamic.history.summary import Stage, Summary
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored import DAMAGED, Stored, UnreadableError, read_stored
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.objects import ObjectFolder, tag_of
from bk_dynamic.store.store import Store

MOST_SUMMARY_BYTES, MOST_RESULTS_BYTES = 4 * 2**20, 32 * 2**20
LISTED = 1200  # The newest summaries that a job looks at.
_COVERED = 200  # Of those, so many are checked against what the recent results cover.
_MOST_CAUGHT_UP = 32
_MOST_TRIES = 3  # Objects of recent results, if the newest cannot be read.
_STAGES: tuple[Stage, ...] = get_args(Stage)


class SummaryName(NamedTuple):
    """A summary's name, with what it tells without being read."""

    name: str
    stage: Stage
    branch: str  # A digest of the branch or pull request.
    build: str  # A digest of the build's id.


@dataclass(frozen=True)
class LoadedResults:
    results: Results
    summaries: Sequence[SummaryName]  # The newest, newest first.
    names: Sequence[str]  # Of the newest objects of results.
    losses: Sequence[str]  # Why some objects could not be read.


class HistoryFolder:
    """The history of one kind of build. Every method raises StoreError if the store is down or too slow."""

    def __init__(self, store: Store, part: str) -> None:
        """`part` is that of any build of the kind."""
        self.branch = name_digest(part)
        organization, pipeline, kind, *_ = part.split("/")
        self.is_default_branch = kind == "default-branch"
        path = f"{organization}/{pipeline}/{kind}"  # No branch's folder has a name like those below.
        self.summaries = ObjectFolder(store, f"{path}/_summaries", read_summary, MOST_SUMMARY_BYTES)
        self._results = ObjectFolder(store, f"{path}/_results", read_results, MOST_RESULTS_BYTES, ".json.gz")

    def add_summary(self, summary: Summary, branch: str = "") -> str:
        """Write a summary, and return its name. `branch` is the digest of its branch, if that is another."""
        return self.summaries.add(as_json(summary), summary_tag(summary, branch or self.branch), listed=())

    def summary_names(self, most: int) -> list[SummaryName]:
        tagged = ((name, tag_of(name).split("-")) for name in self.summaries.names(most))
        return [
            SummaryName(name, tag[0], tag[1], tag[2]) for name, tag in tagged if len(tag) == 3 and tag[0] in _STAGES
        ]

    def load_results(self, listed: int = _COVERED, most_added: int = _MOST_CAUGHT_UP) -> LoadedResults:
        """Read the newest results, and add the summaries that they do not cover."""
        names, losses, results = self._results.names(_MOST_TRIES), [], new_results()
        for name in names:
            found = self._results.read(name)
            if not isinstance(found, UnreadableError):
                results = found
                break
            losses.append(str(found))
        summaries = self.summary_names(listed)
        best = [versions[0] for versions in by_build(summaries[:_COVERED]) if versions[0].stage != "planned"]
        closed = {each.build for each in summaries if each.stage == "closed"}
        covered = set(results.covers)
        wanted = [each.name for each in best if each.stage == "closed" or each.build not in closed]
        missing = [name for name in wanted if name not in covered]
        read = list(self.summaries.read_each(missing[:most_added]))
        losses += [str(found) for found in read if isinstance(found, UnreadableError)]
        results = results.with_summaries(found for found in read if isinstance(found, Summary))
        covers = [name for name in wanted if name not in missing[most_added:]]
        return LoadedResults(
            new_results(covers, results.builds, results.lanes, results.suspects), summaries, names, losses
        )

    def add_results(self, results: Results, listed: Sequence[str]) -> None:
        self._results.add(gzip.compress(results.model_dump_json(exclude_defaults=True).encode(), 1), listed=listed)


def default_branch_results(store: Store, build: Build) -> Results:
    """Read the default branch's recent results, without any that cannot be read. Raises StoreError."""
    return HistoryFolder(store, default_part(build)).load_results().results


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


def read_results(data: bytes) -> Results:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        text = unpacker.decompress(data, MOST_RESULTS_BYTES)
    except zlib.error:
        raise UnreadableError(DAMAGED) from None
    if unpacker.unconsumed_tail:
        raise UnreadableError(f"is larger than {MOST_RESULTS_BYTES // 2**20} MiB")
    return read_stored(Results, text)
