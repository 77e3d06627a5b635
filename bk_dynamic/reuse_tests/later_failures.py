"""Finds the tests that have failed since their step's record was made. They run, whatever has changed."""

from collections.abc import Callable, Iterator, Sequence

from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import CUT_SHORT, FAILED, OPEN, PASSED, History, StepRun
from bk_dynamic.model.recording import RecordedTest, RecordStatus
from bk_dynamic.shards.journal import ShardJournal

_MOST_OPEN = 2  # For each step. Each may take a call to Buildkite.
_MOST_BUILDS = 6  # Whose jobs' journals are downloaded.

Journals = Callable[[str], Sequence[ShardJournal]]  # By the build's id. It raises UserError.


def worth_settling(history: History) -> list[StepRun]:
    """List the runs whose builds were cancelled before their closing steps, or are still going."""
    own = history.own.by_step
    runs: list[StepRun] = []
    for (_, step), status in history.tests.steps.items() if history.tests else ():
        later = (run for run in own.get(step, ()) if run.build.number > status.stored.build.number)
        runs += [run for run in later if run.outcome == OPEN][:_MOST_OPEN]
    return runs


def with_failures(history: History, journals: Journals | None) -> History:
    """Note each step's later failures. Without `journals`, a failure of a step is one of all its tests."""
    if history.tests is None:
        return history
    own, shared = history.own.by_step, history.shared.by_step
    failures = {
        key: [
            *_unmended(own.get(key[1], []), status, not history.on_default_branch),
            *_unmended(shared.get(key[1], []), status, False),
        ]
        for key, status in history.tests.steps.items()
        if not status.doubt
    }
    builds = sorted({run.build for runs in failures.values() for run in runs}, key=lambda build: -build.number)
    known = {build.id: _fetched(journals, build.id) for build in builds[:_MOST_BUILDS]}
    steps = {key: _with(each, failures.get(key, []), known) for key, each in history.tests.steps.items()}
    return history._replace(tests=history.tests._replace(steps=steps))


def _unmended(runs: list[StepRun], status: RecordStatus, is_a_branch: bool) -> Iterator[StepRun]:
    """Yield the failed runs that count. A pull request's own do, however old, until the step has passed there."""
    made = status.stored.build
    passed = max((run.build.number for run in runs if run.outcome == PASSED), default=-1)
    recorded = next((run for run in runs if run.build.id == made.id), None)
    for run in (run for run in runs if run.outcome in (FAILED, CUT_SHORT) and run.build.id != made.id):
        overlapped = (
            recorded
            and run.outcome == FAILED
            and run.fingerprint == recorded.fingerprint
            and not recorded.came_after(run)
        )
        if run.build.number > made.number or overlapped or (is_a_branch and run.build.number > passed):
            yield run


def _fetched(journals: Journals | None, build: str) -> Sequence[ShardJournal] | None:
    try:
        return journals(build) if journals else None
    except UserError:
        return None


def _with(
    status: RecordStatus, runs: list[StepRun], journals: dict[str, Sequence[ShardJournal] | None]
) -> RecordStatus:
    failed: dict[RecordedTest, str] = {}
    for run in runs:
        found = journals.get(run.build.id)
        ran = ((each.reuse_as, *pair) for each in found or () if each.step == run.key for pair in each.ran.items())
        own = [
            RecordedTest(command, test) for command, test, result in ran if result.outcome not in (PASSED, "skipped")
        ]
        was_cancelled = found is not None and run.outcome == CUT_SHORT
        if not (own or was_cancelled):
            return status._replace(doubt=f"it failed in build {run.build.number}, and no test is known to be why")
        failed |= dict.fromkeys(own, f"build {run.build.number}")
    return status._replace(failed=failed)
