"""The closing step: checks that the shards ran each test once, publishes their times, and exports their spans."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.history.records import Attempts, check_once, last_attempts, updated
from bk_dynamic.jobs import annotations, stored_plan
from bk_dynamic.jobs.tracing import Trace
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.records import Record
from bk_dynamic.model.text import count, some
from bk_dynamic.model.timings import StepTimings, Timings
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.render.spans import read_traceparent, shard_spans
from bk_dynamic.shards.formats import write_timings
from bk_dynamic.shards.prelude import RECORDS

_NO_TOKEN = (
    "timings were not published: the planning step had an API token and this step has none, so it cannot add to the "
    "earlier ones; set the token in the agent's environment hook"
)


def close(agent: Agent, build: Build, earlier_timings: Callable[[], Timings], has_token: bool) -> list[str]:
    """Lines that say how each step did. Raises UserError if a step passed without running each test once."""
    stored = stored_plan.load(agent)
    if stored is None:
        raise UserError("this build has no stored plan; the planning step adds the closing step by itself")
    with Trace("bk-dynamic close", build, stored.traceparent or build.env.get("TRACEPARENT")).running() as trace:
        if stored.traceparent and not trace.enabled:
            log.warning("spans of shards and tests are not exported; set OTEL_* on the agent, not on the planning step")
        records = _download(agent, build)
        lines, doubts, faults = [], [], []
        measured: dict[str, tuple[Attempts, bool]] = {}
        for step in (step for step in stored.steps if step.key in stored.closes):
            key, shards = step.key, last_attempts(record for record in records if record.step == step.key)
            passed = _passed(agent, key, shards, step.shards)
            measured[(step.sharding and step.sharding.timings_key) or key] = (
                shards,
                passed and len(shards) == step.shards,
            )
            if not passed:
                lines.append(f"{key}: did not pass, so it is not checked")
            elif not shards:
                doubts.append(
                    f"{key}: no record reached the artifacts, so it is not checked; keep {RECORDS}/ in the checkout"
                )
            elif found := _faults(shards, step.shards):
                faults += [f"{key}: {fault}" for fault in found]
            else:
                ran = {test for attempt in shards.values() for record in attempt for test in record.ran}
                lines.append(
                    f"{key}: {count(len(ran), 'test')} ran, each in exactly one of {count(len(shards), 'shard')}"
                )
            planning = read_traceparent(stored.traceparent) or trace.root
            trace.spans += [
                span for attempt in shards.values() if trace.enabled for span in shard_spans(planning, attempt)
            ]
        if build.on_default_branch and stored.had_token and not has_token:
            doubts.append(_NO_TOKEN)
        elif build.on_default_branch:
            _publish(agent, build, measured, earlier_timings)
        if faults or doubts:
            title = "the shards passed, but did not run each test once" if faults else "the closing step has warnings"
            annotations.annotate(
                agent, annotations.SHARDS, "error" if faults else "warning", report_annotation(title, faults + doubts)
            )
        if faults:
            raise UserError("\n".join(faults))
        return lines + doubts


def _download(agent: Agent, build: Build) -> list[Record]:
    records = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            agent.download_artifacts(f"{RECORDS}/*.json", folder)
        except ProcessError as error:
            log.warning("the shards' records were not downloaded", cause=str(error))
            return []  # A part of them would look like lost tests.
        for path in sorted(Path(folder).rglob("*.json")):
            try:
                records.append(Record.model_validate_json(read_file(path)))
            except ValidationError:
                log.warning("a record cannot be read", file=path.name)
    return [record for record in records if record.build in ("", build.get("BUILD_ID"))]


def _passed(agent: Agent, key: str, shards: Attempts, expected: int) -> bool:
    if outcome := agent.step_attribute(key, "outcome"):
        return outcome == "passed"
    return len(shards) == expected and not any(record.status for attempt in shards.values() for record in attempt)


def _faults(shards: Attempts, expected: int) -> list[str]:
    lost, doubled = check_once(shards)
    silent = [str(index + 1) for index in range(expected) if index not in shards]
    faults = [f"{count(len(lost), 'test')} ran in no shard: {some(lost, 10)}"] if lost else []
    faults += [f"{count(len(doubled), 'test')} ran in several shards: {some(doubled, 10)}"] if doubled else []
    if lost:
        why = f"shard {', '.join(silent)} left no record" if silent else "do all shards collect the same tests?"
        faults[0] += f" ({why})"
    return faults


def _publish(
    agent: Agent, build: Build, measured: dict[str, tuple[Attempts, bool]], earlier: Callable[[], Timings]
) -> None:
    """If the earlier times cannot be had, nothing is published: a newer artifact with less in it would hide them."""
    try:
        steps = earlier().steps
        for name, (shards, complete) in measured.items():
            if shards:
                steps[name] = updated(steps.get(name, StepTimings()), shards, complete)
        stored_plan.attach(agent, meta_data.TIMINGS_ARTIFACT, write_timings(Timings(steps)))
        agent.set(meta_data.TIMINGS, build.get("JOB_ID") or "-")
        log.info("timings published", steps=len(steps))
    except UserError as error:
        log.warning("timings were not published", cause=str(error))
