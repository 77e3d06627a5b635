"""Fetches the shards' journals and the steps' JUnit reports, and judges each step by them."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.injob.masking import Mask
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import StepRun
from bk_dynamic.model.stored_plan import StoredPlan, StoredReports, StoredStep
from bk_dynamic.model.timings import split_id
from bk_dynamic.shards.closed_step import ClosedStep, Faults
from bk_dynamic.shards.exactly_once import check_exactly_once
from bk_dynamic.shards.journal import FAILED, RECORDS, ShardJournal
from bk_dynamic.shards.journal_reader import by_shard, read_journal
from bk_dynamic.shards.junit.download import download_reports
from bk_dynamic.shards.junit.step_reports import StepReports

_AT_ONCE = 8


def closed_steps(agent: Agent, build: Build, stored: StoredPlan) -> list[ClosedStep]:
    """Judge the closed steps that have journals or JUnit reports. Raises UserError if the journals cannot be had."""
    closes = set(stored.closes)
    steps = [step for step in stored.steps if step.key in closes and (_has_journals(step) or step.key in stored.junit)]
    journals = _download(agent, build.get("BUILD_ID")) if any(map(_has_journals, steps)) else []
    mask = Mask(build.env)

    def judge(step: StoredStep) -> ClosedStep:
        outcome, sharding = agent.step_attribute(step.key, "outcome"), step.sharding
        if sharding and sharding.timings_key:
            closed = _by_journals(step.key, sharding.timings_key, step.shards, journals, outcome)
            if step.key in stored.junit:
                reports = download_reports(agent, step.key, stored.junit[step.key].globs, mask)
                reported = reports.failures(closed.passed, step.shards)
                others = [failure for failure in reported if not split_id(failure.test)[0].endswith(".py")]
                closed = replace(closed, other_failures=others)
        else:
            junit = stored.junit[step.key]
            learns_as = sharding.runner.timings_key if sharding and sharding.runner and sharding.runner.reports else ""
            reports = download_reports(agent, step.key, junit.globs, mask)
            closed = _by_reports(step.key, learns_as, step.shards, junit, reports, outcome)
        return _excused_by_a_failed_upload(closed, agent)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(judge, steps))


class EarlierShards:
    """Makes the closing step's check for another build, which may have been cancelled before its own."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.records = cache(lambda build: _download(agent, build, is_own=False))
        self._junit = cache(lambda build: _planned_reports(agent, build))

    def ran_each_test(self, run: StepRun) -> bool:
        """Check a step that passed. Raises UserError if that cannot be done."""
        step = self.closed_step(run.build.id, run.key, run.shards, "passed")
        if not (step.shards or step.reports):
            raise UserError("its shards left no records to check")
        return step.ran_each_test

    def closed_step(self, build: str, key: str, jobs: int, outcome: str) -> ClosedStep:
        """Judge a step of the build with this id. Raises UserError if its artifacts cannot be had."""
        step = _by_journals(key, "", jobs, self.records(build), outcome)
        if step.shards or not (junit := self._junit(build).get(key)):
            return step
        reports = download_reports(self._agent, key, junit.globs, Mask(os.environ), build)
        if reports.problems and not reports.last:
            raise UserError(reports.problems[0])
        return _by_reports(key, "", jobs, junit, reports, outcome)


def _has_journals(step: StoredStep) -> bool:
    return bool(step.sharding and step.sharding.timings_key)


def _download(agent: Agent, build: str, is_own: bool = True) -> list[ShardJournal]:
    journals = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            agent.download_from_every_attempt(f"{RECORDS}/*.json*", folder, None if is_own else build)
        except ProcessError as error:
            advice = "; retry this step" if is_own else ""
            raise UserError(f"the shards' records could not be downloaded ({error}){advice}") from None
        for path in sorted(Path(folder).rglob("*.json*")):
            try:
                journals.append(read_journal(read_file(path), path.name))
            except ValueError:
                log.warning("a record is damaged, or from a newer bk-dynamic", file=path.name)
    return [journal for journal in journals if journal.build in ("", build)]


def _planned_reports(agent: Agent, build: str) -> dict[str, StoredReports]:
    """Return what another build's plan says of its steps' JUnit reports."""
    with tempfile.TemporaryDirectory() as folder:
        agent.download_artifacts(meta_data.PLAN_ARTIFACT, folder, build=build)
        try:
            return StoredPlan.model_validate_json(read_file(Path(folder, meta_data.PLAN_ARTIFACT))).junit
        except ValueError:
            raise UserError("its plan is damaged, or from a newer bk-dynamic") from None


def _by_journals(
    key: str, timings_key: str, jobs: int, journals: Sequence[ShardJournal], outcome: str | None
) -> ClosedStep:
    shards = by_shard(journal for journal in journals if journal.step == key)
    if outcome is None:
        passed = len(shards) == jobs and not any(attempts[-1].failed for attempts in shards.values())
        outcome = "passed" if passed else "hard_failed"
    return ClosedStep(key, timings_key, jobs, outcome, shards, check_exactly_once(shards, outcome == "passed"))


def _by_reports(
    key: str, timings_key: str, jobs: int, junit: StoredReports, reports: StepReports, outcome: str | None
) -> ClosedStep:
    if outcome is None:
        failed = any(result.outcome == FAILED for result in reports.results(True).values())
        outcome = "hard_failed" if failed or len(reports.last) < jobs else "passed"
    lacking = reports.lacking(junit.files, junit.start)
    # A runner that failed may have stopped early, and a report that cannot be read may name the files.
    faults = Faults(lacking, [], []) if outcome == "passed" and not reports.problems else Faults([], [], lacking)
    return ClosedStep(key, timings_key, jobs, outcome, {}, faults, reports)


def _excused_by_a_failed_upload(step: ClosedStep, agent: Agent) -> ClosedStep:
    """Count tests as unchecked, and not as lost, if a job that passed says that its upload was refused."""
    with suppress(ProcessError):
        if step.passed and (step.silent or step.faults.lost) and agent.get(meta_data.unsent(step.key)):
            lost, doubled, unchecked = step.faults
            return replace(step, faults=Faults([], doubled, [*lost, *unchecked]), upload_failed=True)
    return step
