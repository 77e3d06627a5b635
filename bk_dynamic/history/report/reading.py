"""Reads a period's summaries from the store, and makes the report."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence

from bk_dynamic.history.in_store import HistoryFolder
from bk_dynamic.history.report.model import Culprit, Period, Report
from bk_dynamic.history.report.totals import make_report
from bk_dynamic.history.summary import Summary
from bk_dynamic.history.summary_folder import SummaryName, by_build
from bk_dynamic.model.build import Build
from bk_dynamic.model.text import count
from bk_dynamic.store.layout import pipeline_part
from bk_dynamic.store.objects import written_at
from bk_dynamic.store.store import Store

_KINDS = ("default-branch", "pull-requests", "branches", "tags")
_FIRST_LISTED, _MOST_ADDED, _MOST_WARNINGS = 20_000, 200, 20
_Versions = Sequence[SummaryName]  # The summaries of one build, the fullest first.
Progress = Callable[[Sequence[object]], Iterable[object]]  # Yields its items, and shows how far it is.


def read_report(
    store: Store, pipeline: Build, period: Period, culprits: Sequence[Culprit], progress: Progress
) -> Report:
    """Raises StoreError if the store is down or too slow."""
    folders = [HistoryFolder(store, f"{pipeline_part(pipeline)}/{kind}") for kind in _KINDS]
    loaded = folders[0].load_results(most_added=_MOST_ADDED)
    listed = [_builds_since(folder, period.start) for folder in folders]
    losses, warnings = dict.fromkeys(loaded.losses), list[str]()

    def summaries() -> Iterator[Summary]:
        each_kind = (_read(folder, builds, losses) for folder, builds in zip(folders, listed, strict=True))
        newest_first = heapq.merge(*each_kind, key=lambda pair: pair[0])
        for _, (_, summary) in zip(progress(range(sum(map(len, listed)))), newest_first, strict=True):
            if summary and summary.build.planned >= period.start:
                yield summary
        warnings.extend(f"{loss}, so it is left out" for loss in list(losses)[:_MOST_WARNINGS])
        if len(losses) > _MOST_WARNINGS:
            warnings.append(f"{len(losses) - _MOST_WARNINGS:,} more objects cannot be read, and are left out")
        if not any(listed):
            warnings.append(
                f"no build of {period.pipeline} has left a summary in the last {count(period.days, 'day')}; "
                "check how the store and the pipeline are spelt"
            )

    return make_report(period, summaries(), loaded.results, culprits, warnings)


def _builds_since(folder: HistoryFolder, start: float) -> list[_Versions]:
    most = _FIRST_LISTED
    # The listing may hold files that are not ours, so one that is half full may have been cut.
    while len(names := folder.summary_names(most)) > most // 2 and written_at(names[-1].name) >= start:
        most *= 8
    builds = by_build([each for each in names if written_at(each.name) >= start])
    return sorted(builds, key=_planned_name)


def _planned_name(versions: _Versions) -> str:
    return max(each.name for each in versions)


def _read(
    folder: HistoryFolder, builds: Sequence[_Versions], losses: dict[str, None]
) -> Iterator[tuple[str, Summary | None]]:
    """Read each build's fullest summary, or else an earlier one. Why one cannot be read is added to `losses`."""
    fullest = folder.summaries.read_each([versions[0].name for versions in builds])
    for versions, found in zip(builds, fullest, strict=True):
        others = iter(versions[1:])
        while not isinstance(found, Summary):
            losses[str(found)] = None
            if (other := next(others, None)) is None:
                break
            found = folder.summaries.read(other.name)
        yield _planned_name(versions), found if isinstance(found, Summary) else None
