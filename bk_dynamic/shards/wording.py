"""What the closing step says of the steps that it checks: a summary of each, its faults, and what is in doubt."""

from collections.abc import Sequence

from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import log_line
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.journal import RECORDS, SKIPPED

_ENDED_EARLY = "pytest was ended with status 0, as by os._exit or exec in a test"
_NO_TEST_IN_FILE = "if a file has no test for this step, exclude it in `files` with a `!` entry"
_KEEP_WHOLE = "mark them with one xdist_group, or set cut_files: false"


def shards_log(steps: Sequence[ClosedStep], warnings: Sequence[str]) -> str:
    tests = (
        f"  {'flaky' if failure.is_flaky else failure.outcome}: {failure.test} ({step.key})"
        for step in steps
        for failure in step.failures
    )
    return "\n".join(["+++ Shards", *map(log_line, [*map(summary, steps), *tests, *warnings])])


def summary(step: ClosedStep) -> str:
    if not (step.shards or step.results):
        return f"{step.key}: {'no job reported a test' if step.reports else 'no shard left a record'}"
    skipped = sum(outcome == SKIPPED for outcome in step.tests.values())
    failed = sum(not failure.is_flaky for failure in step.failures)
    line = f"{step.key}: {count(len(step.tests) - skipped, 'test')} ran"
    if step.shards and not (any(step.faults) or step.silent):
        line += f", each in exactly one of {count(step.planned, 'shard')}"
    numbers = {"skipped": skipped, "failed": failed, "flaky": len(step.failures) - failed}
    parts = [f"{number:,} {what}" for what, number in numbers.items() if number]
    return "; ".join([line, *parts, *([] if step.passed else ["the step did not pass"])])


def faults(step: ClosedStep) -> list[str]:
    """List the ways in which the shards together did less, or more, than one job would have."""
    lost, doubled, _ = step.faults
    silent = f"shard {', '.join(map(str, step.silent))} left no record"
    lines = []
    if lost and step.reports:
        why = f"{count(len(step.silent), 'job')} left no report" if step.silent else _NO_TEST_IN_FILE
        lines.append(f"{count(len(lost), 'file')} ran in no shard, going by the reports: {some(lost, 10)} ({why})")
    elif lost:
        why = silent if step.silent else _ENDED_EARLY if _ended_early(step) else "do all shards collect the same tests?"
        lines.append(f"{count(len(lost), 'test')} ran in no shard: {some(lost, 10)} ({why})")
    if doubled:
        lines.append(f"{count(len(doubled), 'test')} ran in several shards: {some(doubled, 10)}")
    for skip in step.skips:
        if skip.needs:
            lines.append(f"{skip.test} was skipped for want of {skip.needs}, which ran in another shard; {_KEEP_WHOLE}")
    return [f"{step.key}: {line}" for line in lines]


def _ended_early(step: ClosedStep) -> bool:
    return any(run.status is None for attempts in step.shards.values() for run in attempts[-1].deciding)


def doubts(step: ClosedStep) -> list[str]:
    """List what could not be checked."""
    lines = list(step.reports.problems if step.reports else ())
    if step.upload_failed:
        lines.append("a job could not upload its records, so nothing shows that it ran its tests")
    elif step.passed and step.reports and step.silent and not (lines or step.faults.lost):
        lines.append(
            f"{len(step.silent)} of its {count(step.planned, 'job')} uploaded no JUnit report as "
            f"{', '.join(step.reports.globs)}, so their tests are not known; `junit` starts at the repository's root"
        )
    elif step.passed and step.reports and not (step.results or lines):
        lines.append("it passed, but its JUnit reports hold no test")
    elif step.passed and not (step.shards or step.reports):
        lines.append(f"no record reached the artifacts, so it is not checked; keep {RECORDS}/ in the checkout")
    if unchecked := step.faults.unchecked:
        what = count(len(unchecked), "file" if step.reports else "test")
        why = f": {some(unchecked, 10)}" if step.passed else " yet, since a shard stopped early"
        lines.append(f"{what} cannot be checked{why}")
    if skips := [f"{skip.test} ({skip.why})" for skip in step.skips if not skip.needs]:
        lines.append(
            f"{count(len(skips), 'test')} skipped, perhaps for want of one that ran in another shard: "
            f"{some(skips, 10)}. If they need it, {_KEEP_WHOLE}"
        )
    return [f"{step.key}: {line}" for line in lines]
