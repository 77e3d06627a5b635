"""Splits a step whose commands have placeholders, and says how."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bk_dynamic.model.documents import place_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.limits import VARIABLE_CHARACTERS
from bk_dynamic.model.plan import RUN, PlannedStep, Shards
from bk_dynamic.model.runners import FILES, JunitReports, Runner, RunnerShards
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count, some
from bk_dynamic.model.timings import Timings, timings_key
from bk_dynamic.shards.budget import Budget
from bk_dynamic.shards.containers import why_one_job
from bk_dynamic.shards.runners.body import Lists, TooLongError, body_of, failing_body
from bk_dynamic.shards.runners.division import Division, by_time, for_own_split, in_turn, parts_of
from bk_dynamic.shards.runners.listing import Lister, Listing
from bk_dynamic.shards.runners.times import by_file, by_source
from bk_dynamic.suite.suite import Suite


class _Times(NamedTuple):
    seconds: Mapping[str, float]  # By listed file; without a list, by whatever the reports name.
    note: str = ""


def warn_of_unseen(step: Step, listing: Listing, findings: Findings) -> None:
    if listing.unseen:
        message = (
            f"`files` may match in the submodule {some(listing.unseen)}, which is not checked out here, so no test in "
            f'it runs; check it out in the planning step, or add "!{listing.unseen[0]}/" to `files`'
        )
        findings.warn(place_of(step.written.raw, "automatic_shard"), "shard-files", message)


def _length_note(shards: Sequence[Lists]) -> str:
    """Warn of a list that is too long for the launchers that join all arguments into one."""
    sizes = (sum(len(name.encode()) + 1 for name in names) for lists in shards for names in lists.values())
    if (longest := max(sizes, default=0)) < VARIABLE_CHARACTERS:
        return ""
    return f"a list of {longest // 1024:,} KiB is too long for npx, npm run or quotes, so start the runner directly"


class RunnerSharder:
    def __init__(self, inputs: Inputs, suite: Suite, findings: Findings) -> None:
        self._inputs, self._findings = inputs, findings
        self._timings, self._lister = inputs.timings or Timings(), Lister(suite, inputs.build)

    def split(self, step: Step, runner: Runner, planned: PlannedStep, budget: Budget) -> PlannedStep:
        """Split any step that is uploaded, since an offered one may be started too."""
        listing = self._lister.of(step, runner)
        warn_of_unseen(step, listing, self._findings)
        if listing.fault:
            return self._without_list(step, planned, listing.fault)
        one_job = why_one_job(step)
        if one_job or not step.sharding:
            budget = budget._replace(fixed=1 if one_job else budget.fixed or 1)
        known_as = timings_key(step.key, step.machine and step.machine.name)
        times = self._times(step, known_as, listing) if step.sharding and not one_job else _Times({})
        division, how = self._divide(runner, listing, times.seconds, budget)
        try:
            lists = [{kind: listing.names(kind, files) for kind in runner.lists} for files in division.files]
            body = body_of(step, planned, listing, lists)
        except TooLongError as error:
            return self._without_list(step, planned, str(error))
        if runner.reports:
            # Go's reports go by package, and a file with only a TestMain is in none.
            given = [file for file in listing.files if runner.lists and not file.endswith(".go")]
            planned = replace(planned, junit=JunitReports(runner.reports, given, listing.start))
        if one_job:
            return replace(planned, body=body, shards=Shards(planned.jobs, (), "not split", one_job))
        source = f"timings from {self._timings.source}" if times.seconds else "no timings yet"
        learns = step.sharding and self._inputs.build.on_default_branch and not step.passed_over
        shards = Shards(
            len(lists),
            division.minutes,
            source if step.sharding else "automatic_shard is off",
            "; ".join(filter(None, [how, times.note, *division.notes, _length_note(lists)])),
            runner=RunnerShards(known_as, runner.reports if learns else ()),
        )
        return replace(planned, body=body, shards=shards, jobs=shards.jobs)

    def _divide(
        self, runner: Runner, listing: Listing, seconds: Mapping[str, float], budget: Budget
    ) -> tuple[Division, str]:
        """Return the division, and a phrase that says what is divided."""
        if not runner.lists:
            return for_own_split(seconds, len(listing.files) or None, budget), "the runner splits the tests by itself"
        noun = runner.lists[-1].removesuffix("s")
        parts = parts_of(listing.files, runner.lists != [FILES], listing.look_alikes)
        divided = count(len(listing.files if noun == "file" else parts), noun)
        alike = f"; look-alikes stay together: {' and '.join(listing.look_alikes[0])}" if listing.look_alikes else ""
        if seconds and parts:
            return by_time(parts, seconds, budget, noun), f"{divided} split by time{alike}"
        return in_turn(parts, budget, noun), f"{divided} split by count{alike}"

    def _times(self, step: Step, known_as: str, listing: Listing) -> _Times:
        own = self._timings.steps.get(known_as)
        is_own = bool(own and own.tests)
        # A mirror runs on other hardware, so times that belong to no step say nothing about it.
        sources = by_source(own.tests if own and is_own else {} if step.mirror else self._timings.tests)
        if listing.files:
            seconds = by_file(sources, listing, self._inputs.project.tree, is_own)
            if seconds or not is_own:
                return _Times(seconds)
            # Its own total still holds, as when the reports name no files.
            each = sum(sources.values()) / len(listing.files)
            note = "its timings name none of its files, so each counts the same; have the report say `file=`"
            return _Times(dict.fromkeys(listing.files, each), note)
        if is_own:
            return _Times(sources)
        others = {source: each for source, each in sources.items() if not source.endswith(".py")}
        return _Times(others, "all imported times count as its own, since it has no `files`" if others else "")

    def _without_list(self, step: Step, planned: PlannedStep, why: str) -> PlannedStep:
        """Stop the build if the step is to run. Make any other fail if it is ever started."""
        report = self._findings.error if planned.verdict == RUN else self._findings.warn
        report(place_of(step.written.raw, "automatic_shard"), "shard-files", f'in "{step.label}", {why}')
        jobs = planned.jobs if step.body.get("matrix") else 1
        body = failing_body(step, planned, why)
        return replace(planned, body=body, shards=Shards(jobs, (), "not split", why), jobs=jobs)
