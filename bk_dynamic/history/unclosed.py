"""Builds whose closing step has not run, most often because the next push cancelled them."""

import random
import time
from collections.abc import Collection, Iterator, Sequence

from bk_dynamic.history.asking import Buildkite
from bk_dynamic.history.endings import ended
from bk_dynamic.history.in_store import LISTED, HistoryFolder
from bk_dynamic.history.summary import Summary
from bk_dynamic.history.summary_folder import SummaryName, by_build, name_digest
from bk_dynamic.store.objects import written_at

_MOST_SETTLED, _MOST_PEEKED_AT, _SECONDS = 10, 3, 20  # By one job.
_OVER_AFTER_SECONDS = 86400


def settle_unclosed(
    folder: HistoryFolder, names: Sequence[SummaryName], own: Summary, buildkite: Buildkite, now: float
) -> dict[str, Summary]:
    """Ask about the earlier builds of this branch, and about any that is a day old. Return what was stored."""
    overdue, of_this_branch = [], []
    # In a busy pipeline, no job would list these by the time they are a day old.
    leaving = set(names[LISTED * 2 // 3 :])
    done = {each.build for each in names if each.stage == "closed"} | {name_digest(own.build.id)}
    for versions in by_build([each for each in names if each.build not in done]):
        best, planned = versions[0], versions[-1]
        if planned.stage != "planned":
            continue
        if planned in leaving or now - written_at(planned.name) > _OVER_AFTER_SECONDS:
            overdue.append(planned)
        elif best.stage == "planned" and best.branch == folder.branch and written_at(best.name) <= own.build.planned:
            of_this_branch.append(planned)
    random.shuffle(overdue)  # One that cannot be read stays overdue, and must not keep the others waiting.
    written, deadline = {}, time.monotonic() + _SECONDS
    for name, summary in _readable(folder, [*of_this_branch, *overdue][:_MOST_SETTLED]):
        if time.monotonic() > deadline:
            break
        state = "canceled" if name in overdue else buildkite.closing_state(summary)
        if state not in ("waiting_for_dependencies", "running"):
            evidence = buildkite.about_another_build(summary, [run.step for run in summary.runs])
            settled = ended(summary, evidence, "closed" if state == "canceled" else "asked")
            written[folder.add_summary(settled, name.branch)] = settled
    return written


def peek_at_unclosed(
    folder: HistoryFolder, names: Sequence[SummaryName], steps: Collection[str], variables: str, buildkite: Buildkite
) -> Iterator[Summary]:
    """Ask how some steps have fared so far in the newest builds that have not closed. Nothing is stored."""
    planned = [versions[0] for versions in by_build(names) if versions[0].stage == "planned"]
    for _, summary in _readable(folder, planned[:_MOST_PEEKED_AT]):
        wanted = [run.step for run in summary.runs if run.step in steps]
        if wanted and summary.build.variables == variables and not summary.build.is_probe:
            yield ended(summary, buildkite.about_another_build(summary, wanted), "asked")


def _readable(folder: HistoryFolder, names: Sequence[SummaryName]) -> list[tuple[SummaryName, Summary]]:
    found = zip(names, folder.summaries.read_each([each.name for each in names]), strict=True)
    return [(name, summary) for name, summary in found if isinstance(summary, Summary)]
