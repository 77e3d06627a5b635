"""Fetches what the shards recorded, and judges each sharded step by it."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import Run
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.exactly_once import check_once
from bk_dynamic.shards.journal import RECORDS, Record
from bk_dynamic.shards.journal_reader import by_shard, read_record
from bk_dynamic.shards.outcomes import final_outcomes, mishaps, suspect_skips


def sharded_steps(agent: Agent, build: Build, stored: StoredPlan) -> list[ClosedStep]:
    """Raises UserError if the records cannot be had."""
    known_as = {step.key: step.sharding.timings_key for step in stored.steps if step.sharding}
    sharded = [(step, name) for step in stored.steps if step.key in stored.closes and (name := known_as.get(step.key))]
    records = _download(agent, build.get("BUILD_ID")) if sharded else []
    return [
        _judge(step.key, name, step.shards, records, agent.step_attribute(step.key, "outcome"))
        for step, name in sharded
    ]


class EarlierShards:
    """Makes the closing step's check for another build, which may have been cancelled before its own."""

    def __init__(self, agent: Agent) -> None:
        self.records = cache(lambda build: _download(agent, build, is_own=False))

    def ran_each_test(self, run: Run) -> bool:
        """For a step that passed. Raises UserError if that cannot be told."""
        step = _judge(run.key, "", run.shards, self.records(run.build.id), "passed")
        if not step.shards:
            raise UserError("its shards left no records to check")
        return step.ran_each_test


def _download(agent: Agent, build: str, is_own: bool = True) -> list[Record]:
    records = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            agent.download_from_every_attempt(f"{RECORDS}/*.json*", folder, None if is_own else build)
        except ProcessError as error:
            advice = "; retry this step" if is_own else ""
            raise UserError(f"the shards' records could not be downloaded ({error}){advice}") from None
        for path in sorted(Path(folder).rglob("*.json*")):
            try:
                records.append(read_record(read_file(path), path.name))
            except ValueError:
                log.warning("a record is damaged, or from a newer bk-dynamic", file=path.name)
    return [record for record in records if record.build in ("", build)]


def _judge(key: str, timings_key: str, count: int, records: Sequence[Record], outcome: str | None) -> ClosedStep:
    shards = by_shard(record for record in records if record.step == key)
    if outcome is None:
        passed = len(shards) == count and not any(attempts[-1].failed for attempts in shards.values())
        outcome = "passed" if passed else "hard_failed"
    faults = check_once(shards, outcome == "passed")
    tests = final_outcomes(shards)
    return ClosedStep(key, timings_key, count, outcome, shards, faults, tests, mishaps(shards), suspect_skips(shards))
