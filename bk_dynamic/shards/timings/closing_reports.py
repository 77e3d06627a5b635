"""Learns timings from the JUnit reports of steps that other runners split. A fault here is a warning."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.model.findings import MistakesError, UserError
from bk_dynamic.model.stored_plan import StoredPlan, StoredRunner, StoredStep
from bk_dynamic.model.timings import StepTimings, Timings
from bk_dynamic.shards.timings.file import extended, is_plausible
from bk_dynamic.shards.timings.junit import read_junit
from bk_dynamic.syntax.globs import glob_matches


class Reported(NamedTuple):
    timings_key: str
    seconds: dict[str, float]  # Of the tests that did not fail.
    complete: bool  # Every shard passed and reported, so a test that is not here is gone.
    warnings: list[str]


def reported_steps(agent: Agent, stored: StoredPlan) -> list[Reported]:
    return [_reported(agent, step, runner) for step, runner in stored.reporting]


def with_reports(earlier: Timings, reported: Sequence[Reported]) -> Timings:
    steps = dict(earlier.steps)
    for each in (each for each in reported if each.seconds):
        old = steps.get(each.timings_key, StepTimings())
        new = {test: extended(old.tests.get(test, []), [round(seconds, 3)]) for test, seconds in each.seconds.items()}
        steps[each.timings_key] = StepTimings(new if each.complete else old.tests | new, old.setup)
    return Timings(steps)


def _reported(agent: Agent, step: StoredStep, runner: StoredRunner) -> Reported:
    # Buildkite's search knows only *, so it is asked for more, and the rest is left out here.
    patterns = list(dict.fromkeys(re.sub(r"(\*+/?|\?|\[.*\]|\{.*\})+", "*", glob) for glob in runner.reports))
    seconds: dict[str, float] = {}
    failed: set[str] = set()
    warnings, reporters = [], set()
    try:
        for job, name, data in _downloaded(agent, step.key, patterns):
            if not any(glob_matches(glob, name) for glob in runner.reports):
                continue
            try:
                report = read_junit(data, name)
            except MistakesError as error:
                warnings.append(f"{step.key}: {name} gives no timings: {error.findings[0].message}")
                continue
            reporters.add(job)
            failed |= report.failed
            for test, each in report.seconds.items():
                seconds[test] = seconds.get(test, 0.0) + each
    except UserError as error:
        return Reported(runner.timings_key, {}, False, [f"{step.key}: its JUnit reports could not be had ({error})"])
    passed = agent.step_attribute(step.key, "outcome") == "passed"
    if passed and len(reporters) < step.shards and not warnings:
        warnings.append(
            f"{step.key}: {step.shards - len(reporters)} of its {step.shards} jobs uploaded no JUnit report as "
            f"{', '.join(runner.reports)}, so their times are not learnt; `junit` starts at the repository's root"
        )
    sound = {test: each for test, each in seconds.items() if test not in failed and is_plausible(each)}
    return Reported(runner.timings_key, sound, passed and not warnings, warnings)


def _downloaded(agent: Agent, key: str, patterns: Sequence[str]) -> Iterator[tuple[str, str, bytes]]:
    """Each report's job, path and content. Jobs are fetched one by one, since they may all use one path."""
    wanted: dict[str, list[str]] = {}
    for pattern in patterns:
        for job in agent.jobs_with_artifacts(pattern, key):
            wanted.setdefault(job, []).append(pattern)
    for job, own in wanted.items():
        with tempfile.TemporaryDirectory() as folder:
            for pattern in own:
                agent.download_artifacts(pattern, folder, job)
            for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                yield job, path.relative_to(folder).as_posix(), read_file(path)
