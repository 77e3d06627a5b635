"""The recent results in the store, beside the summaries that they are made from.

What is said of the default branch comes only from its own part, to which other builds cannot write.
"""

import gzip
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json

from bk_dynamic.history.results import Results, new_results
from bk_dynamic.history.summary import Summary
from bk_dynamic.history.summary_folder import SummaryFolder, SummaryName, by_build
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored import DAMAGED, UnreadableError, read_stored
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.objects import ObjectFolder
from bk_dynamic.store.store import Store

MOST_RESULTS_BYTES = 32 * 2**20
LISTED = 1200  # The newest summaries that a job looks at.
_COVERED = 200  # Of those, so many are checked against what the recent results cover.
_MOST_CAUGHT_UP = 32
_MOST_TRIES = 3  # Objects of recent results, if the newest cannot be read.
_Narrow = Callable[[Any], Any]  # From results as plain data to fewer of them.


class LoadedResults(NamedTuple):
    results: Results
    summaries: Sequence[SummaryName]  # The newest, newest first.
    names: Sequence[str]  # Of the newest objects of results.
    losses: Sequence[str]  # Why some objects could not be read.
    behind: int  # How many summaries the stored object lacked.


class HistoryFolder(SummaryFolder):
    """The summaries of one kind of build, with their recent results."""

    def load_results(
        self,
        summaries: Sequence[SummaryName] | None = None,
        steps: Collection[str] | None = None,
        most_added: int = _MOST_CAUGHT_UP,
    ) -> LoadedResults:
        """Read the newest results, and add the summaries that they do not cover. The caller may have listed those.

        With `steps`, the results are true only of those steps. They are quicker to read, and must not be stored.
        """
        narrow = None if steps is None else partial(_narrowed, steps=steps, keeps_order=self.is_default_branch)
        folder = self._results(narrow)
        names, losses, results = folder.names(_MOST_TRIES), [], new_results()
        for name in names:
            found = folder.read(name)
            if not isinstance(found, UnreadableError):
                results = found
                break
            losses.append(str(found))
        summaries = self.summary_names(_COVERED) if summaries is None else summaries
        best = [versions[0] for versions in by_build(summaries[:_COVERED]) if versions[0].stage != "planned"]
        closed = {each.build for each in summaries if each.stage == "closed"}
        covered = set(results.covers)
        wanted = [each.name for each in best if each.stage == "closed" or each.build not in closed]
        missing = [name for name in wanted if name not in covered]
        read = list(self.summaries.read_each(missing[:most_added]))
        losses += [str(found) for found in read if isinstance(found, UnreadableError)]
        if added := [found for found in read if isinstance(found, Summary)]:
            results = results.with_summaries(added)
        covers = [name for name in wanted if name not in missing[most_added:]]
        return LoadedResults(
            new_results(covers, results.builds, results.lanes, results.suspects), summaries, names, losses, len(missing)
        )

    def add_results(self, results: Results, listed: Sequence[str]) -> None:
        self._results().add(gzip.compress(results.model_dump_json(exclude_defaults=True).encode(), 1), listed=listed)

    def _results(self, narrow: _Narrow | None = None) -> ObjectFolder[Results]:
        read = partial(read_results, narrow=narrow)
        return ObjectFolder(self.summaries.store, f"{self.path}/_results", read, MOST_RESULTS_BYTES, ".json.gz")


def default_branch_results(store: Store, build: Build) -> Results:
    """Read the default branch's recent results, without any that cannot be read. Raises StoreError."""
    return HistoryFolder(store, default_part(build)).load_results().results


def read_results(data: bytes, narrow: _Narrow | None = None) -> Results:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        text = unpacker.decompress(data, MOST_RESULTS_BYTES)
    except zlib.error:
        raise UnreadableError(DAMAGED) from None
    if unpacker.unconsumed_tail:
        raise UnreadableError(f"is larger than {MOST_RESULTS_BYTES // 2**20} MiB")
    if narrow:
        with suppress(ValueError, LookupError, TypeError):  # To read it whole tells what is wrong with it.
            return Results.model_validate(narrow(from_json(text)))
    return read_stored(Results, text)


def _narrowed(results: Any, steps: Collection[str], keeps_order: bool) -> Any:
    """Drop other steps' runs. A build with none left is needed only to place later builds of its commit in order."""
    builds, wanted = [], set(steps)
    for build in results["builds"]:
        passed = list(wanted.intersection(build["passed"]))
        failures = {step: build["failures"][step] for step in wanted.intersection(build["failures"])}
        if passed or failures or keeps_order:
            builds.append(build | {"passed": passed, "failures": failures})
    return results | {"builds": builds}
