"""Timings from committed files and from an earlier build. A fault here never stops a build."""

import tempfile
from contextlib import suppress
from pathlib import Path

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.gather.last_green import is_trusted
from bk_dynamic.model import meta_data
from bk_dynamic.model.documents import dig
from bk_dynamic.model.findings import Findings, MistakesError, UserError
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.timings import Timings
from bk_dynamic.shards.timings.file import combined
from bk_dynamic.shards.timings.formats import read_timings

_PAGES = 3
_CANDIDATES = 3


def committed_timings(project: Project, warnings: Findings) -> Timings:
    timings = Timings()
    for path in project.config.sharding.timings:
        data = project.tree.read(path)
        if data is None:
            message = f"{path} does not exist, so it gives no timings; `bk-dynamic timings` writes it"
            warnings.warn(project.place("sharding", "timings"), "no-timings", message)
            continue
        try:
            timings = combined(timings, read_timings(data, path))
        except MistakesError as error:
            warnings.extend(finding._replace(severity="warning") for finding in error.findings)
    return timings


def published_timings(rest: Rest, agent: Agent | None, branch: str) -> Timings | None:
    """Fetch the timings of the branch's newest build that has any. Outside a job, `agent` is None. Raises RestError."""
    tried = 0
    for past in rest.builds(branch, False, _PAGES):
        job, number = dig(past.get("meta_data"), meta_data.TIMINGS), past.get("number")
        if not (is_trusted(past, branch) and isinstance(job, str) and isinstance(number, int)):
            continue
        if (data := _download(rest, agent, number, str(past.get("id")), job)) is not None:
            with suppress(MistakesError):  # An older build's may be sound.
                return read_timings(data, f"build {number}")
        if (tried := tried + 1) == _CANDIDATES:
            break
    return None


def _download(rest: Rest, agent: Agent | None, number: int, build_id: str, job: str) -> bytes | None:
    """Fetch a build's timings, or None if they are gone. Only the agent reaches a private bucket, so it goes first."""
    if agent is None:
        return _through_rest(rest, number, job)
    try:
        with tempfile.TemporaryDirectory() as folder:
            agent.download_artifacts(meta_data.TIMINGS_ARTIFACT, folder, job, build_id)
            return read_file(Path(folder, meta_data.TIMINGS_ARTIFACT))
    except (UserError, OSError) as failure:
        try:  # The agent fails alike for an artifact that has expired and for a fault. The API tells them apart.
            return _through_rest(rest, number, job)
        except RestError as error:
            raise RestError(f"{failure}; then {error}") from None


def _through_rest(rest: Rest, number: int, job: str) -> bytes | None:
    for artifact in rest.job_artifacts(number, job):
        if artifact.get("path") == meta_data.TIMINGS_ARTIFACT and artifact.get("state", "finished") == "finished":
            return rest.download(number, job, str(artifact.get("id")))
    return None


def timings_for_build(
    project: Project, rest: Rest, agent: Agent, branch: str, warnings: Findings, has_store: bool
) -> Timings:
    timings = committed_timings(project, warnings)
    try:
        return combined(timings, published_timings(rest, agent, branch) or Timings())
    except RestError as error:
        if rest.has_token or not (timings.source or has_store):
            message = f"no timings came from earlier builds: {error}"
            warnings.warn(project.place("sharding"), "no-timings", message)
        return timings
