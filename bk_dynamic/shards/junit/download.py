"""Fetches a step's JUnit reports from its jobs' artifacts. A fault here is a warning."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.model.findings import MistakesError, UserError
from bk_dynamic.shards.junit.reader import Report, read_junit
from bk_dynamic.shards.junit.step_reports import StepReports
from bk_dynamic.syntax.globs import glob_matches

_MASKED_COPY = ".masked"  # hooks/post-command uploads one beside a report that it cannot rewrite.


def download_reports(
    agent: Agent, key: str, globs: Sequence[str], mask: Callable[[str], str], build: str | None = None
) -> StepReports:
    """Fetch the reports of every attempt. `build` is the id of a build other than this one."""
    # Buildkite's search knows only *, so it is asked for more, and the rest is left out here.
    patterns = list(dict.fromkeys(re.sub(r"(\*+/?|\?|\[.*\]|\{.*\})+", "*", f"{glob}*") for glob in globs))
    reports: dict[str, list[Report]] = {}
    problems = []
    try:
        for job, name, data in _downloaded(agent, key, patterns, build):
            if any(glob_matches(glob, name) for glob in globs):
                try:
                    reports.setdefault(job, []).append(read_junit(data, name, mask))
                except MistakesError as error:
                    problems.append(mask(f"{name} gives no timings and no tests: {error.findings[0].message}"))
        searches = (agent.jobs_with_artifacts(pattern, key, build=build) for pattern in patterns if reports)
        last = {job for jobs in searches for job in jobs}
    except UserError as error:
        return StepReports(globs, {}, {}, [f"its JUnit reports could not be had ({error})"])
    retried = {job: own for job, own in reports.items() if job not in last}
    return StepReports(globs, {job: own for job, own in reports.items() if job in last}, retried, problems)


def _downloaded(agent: Agent, key: str, patterns: Sequence[str], build: str | None) -> Iterator[tuple[str, str, bytes]]:
    """Yield each report's job, path and content. Jobs are fetched one by one, since they may all use one path."""
    wanted: dict[str, list[str]] = {}
    for pattern in patterns:
        for job in agent.jobs_with_artifacts(pattern, key, retried=True, build=build):
            wanted.setdefault(job, []).append(pattern)
    for job, own in wanted.items():
        with tempfile.TemporaryDirectory() as folder:
            for pattern in own:
                agent.download_artifacts(pattern, folder, job, build)
            for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                masked = path.with_name(path.name + _MASKED_COPY)
                if path.suffix != _MASKED_COPY:
                    yield job, path.relative_to(folder).as_posix(), read_file(masked if masked.is_file() else path)
