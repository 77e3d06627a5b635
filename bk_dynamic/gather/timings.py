"""Timings from committed files and from an earlier build. A fault here never stops a build."""

from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.gather.last_green import is_trusted
from bk_dynamic.model import meta_data
from bk_dynamic.model.documents import dig
from bk_dynamic.model.findings import MistakesError
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.timings import Timings
from bk_dynamic.shards.formats import combined, read_timings

_PAGES = 3
_CANDIDATES = 3


def committed_timings(project: Project) -> Timings:
    timings = Timings()
    for path in project.config.sharding.timings:
        data = project.tree.read(path)
        if data is None:
            message = f"{path} does not exist, so it gives no timings; `bk-dynamic timings` writes it"
            project.findings.warn(project.place("sharding", "timings"), "no-timings", message)
            continue
        try:
            timings = combined(timings, read_timings(data, path))
        except MistakesError as error:
            project.findings.extend(finding._replace(severity="warning") for finding in error.findings)
    return timings


def published_timings(rest: Rest, branch: str) -> Timings | None:
    """Those of the newest build of the default branch that published any. Raises RestError."""
    tried = 0
    for past in rest.builds(branch, False, _PAGES):
        job, number = dig(past.get("meta_data"), meta_data.TIMINGS), past.get("number")
        if not (is_trusted(past, branch) and isinstance(job, str) and isinstance(number, int)):
            continue
        for artifact in rest.job_artifacts(number, job):
            if artifact.get("path") == meta_data.TIMINGS_ARTIFACT and artifact.get("state", "finished") == "finished":
                try:
                    return read_timings(rest.download(number, job, str(artifact.get("id"))), f"build {number}")
                except MistakesError:
                    break  # An older build's may be sound.
        if (tried := tried + 1) == _CANDIDATES:
            break
    return None


def timings_for_build(project: Project, rest: Rest, branch: str) -> Timings:
    timings = committed_timings(project)
    try:
        return combined(timings, published_timings(rest, branch) or Timings())
    except RestError as error:
        if rest.has_token or not timings.source:
            message = f"no timings came from earlier builds: {error}"
            project.findings.warn(project.place("sharding"), "no-timings", message)
        return timings
