"""What the closing step says of the sharded steps: lines for its log, and the annotation of failed and flaky tests."""

from collections.abc import Sequence

from markupsafe import Markup

from bk_dynamic.model.build import Build
from bk_dynamic.model.text import count, some
from bk_dynamic.render.annotation_parts import annotation, code, folded, row, table, text
from bk_dynamic.render.markup import joined, link, tag
from bk_dynamic.render.terminal import log_line
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.journal import PASSED, RECORDS, SKIPPED, UNFINISHED, Attempt, Mishap

_ROOM = 400_000  # Bytes for each of two tables, under Buildkite's 1 MiB.
_KEEP_WHOLE = "mark them with one xdist_group, or set cut_files: false"


def shards_log(steps: Sequence[ClosedStep], warnings: Sequence[str]) -> str:
    tests = (
        f"  {'flaky' if mishap.outcome == PASSED else mishap.outcome}: {mishap.test} ({step.key})"
        for step in steps
        for mishap in step.mishaps
    )
    return "\n".join(["+++ Shards", *map(log_line, [*map(summary, steps), *tests, *warnings])])


def summary(step: ClosedStep) -> str:
    if not step.shards:
        return f"{step.key}: no shard left a record"
    skipped = sum(outcome == SKIPPED for outcome in step.tests.values())
    failed = sum(mishap.outcome != PASSED for mishap in step.mishaps)
    line = f"{step.key}: {count(len(step.tests) - skipped, 'test')} ran"
    if not (any(step.faults) or step.silent):
        line += f", each in exactly one of {count(step.planned, 'shard')}"
    numbers = {"skipped": skipped, "failed": failed, "flaky": len(step.mishaps) - failed}
    parts = [f"{number:,} {what}" for what, number in numbers.items() if number]
    return "; ".join([line, *parts, *([] if step.passed else ["the step did not pass"])])


def faults(step: ClosedStep) -> list[str]:
    """The ways in which the shards together did less, or more, than one job would have."""
    lost, doubled, _ = step.faults
    silent = f"shard {', '.join(map(str, step.silent))} left no record"
    lines = []
    if lost:
        why = silent if step.silent else "do all shards collect the same tests?"
        lines.append(f"{count(len(lost), 'test')} ran in no shard: {some(lost, 10)} ({why})")
    if doubled:
        lines.append(f"{count(len(doubled), 'test')} ran in several shards: {some(doubled, 10)}")
    for skip in step.skips:
        if skip.needs:
            lines.append(f"{skip.test} was skipped for want of {skip.needs}, which ran in another shard; {_KEEP_WHOLE}")
    return [f"{step.key}: {line}" for line in lines]


def doubts(step: ClosedStep) -> list[str]:
    lines = []
    if step.passed and not step.shards:
        lines.append(f"no record reached the artifacts, so it is not checked; keep {RECORDS}/ in the checkout")
    if unchecked := step.faults.unchecked:
        lines.append(f"{count(len(unchecked), 'test')} cannot be checked yet, since a shard stopped before collecting")
    if skips := [f"{skip.test} ({skip.why})" for skip in step.skips if not skip.needs]:
        lines.append(
            f"{count(len(skips), 'test')} skipped, perhaps for want of one that ran in another shard: "
            f"{some(skips, 10)}. If they need it, {_KEEP_WHOLE}"
        )
    return [f"{step.key}: {line}" for line in lines]


def tests_annotation(steps: Sequence[ClosedStep], build: Build) -> str:
    mishaps = [(step, mishap) for step in steps for mishap in step.mishaps]
    failed = [_mishap_row(step, mishap, build) for step, mishap in mishaps if mishap.outcome != PASSED]
    flaky = [_mishap_row(step, mishap, build) for step, mishap in mishaps if mishap.outcome == PASSED]
    said = [f"{count(len(failed), 'test')} failed"] if failed else []
    said += [f"{count(len(flaky), 'test')} failed and then passed"] if flaky else []
    tables = [
        folded(f"{title} ({len(rows):,})", table(("Test", "Failed in"), rows, _ROOM), len(rows) <= 25)
        for title, rows in (("Failed", failed), ("Flaky", flaky))
        if rows
    ]
    return annotation("; ".join(said), tables)


def tests_style(steps: Sequence[ClosedStep]) -> str:
    red = any(step.holds_the_build and mishap.outcome != PASSED for step in steps for mishap in step.mishaps)
    return "error" if red else "warning"


def _mishap_row(step: ClosedStep, mishap: Mishap, build: Build) -> Markup:
    notes = ["the job ended during this test"] if mishap.outcome == UNFINISHED else []
    notes += ["its step lets this pass"] if mishap.outcome != PASSED and not step.holds_the_build else []
    test = code(mishap.test) + (f" ({'; '.join(notes)})" if notes else "")
    return row(test, joined((_link(attempt, build) for attempt in mishap.attempts), tag("br")))


def _link(attempt: Attempt, build: Build) -> Markup:
    first = attempt.first
    name = text(attempt.name + (f", retry {first.attempt}" if first.attempt else ""))
    where = f"{build.get('ORGANIZATION_SLUG')}/{build.get('PIPELINE_SLUG')}/builds/{build.get('BUILD_NUMBER')}"
    page = build.get("BUILD_URL") or f"https://buildkite.com/{where}"
    return link("".join(f"{page}#{first.job}".split()), name) if first.job else name
