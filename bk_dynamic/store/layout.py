"""Where things are kept in a store. Bucket policies name these folders, so they never change."""

import hashlib
import re
from collections.abc import Mapping

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError

_LAST_MILLISECOND = 10**13 - 1
_NAME = re.compile(r"(\d{13})-[\w-]+\.json")


def default_part(build: Build) -> str:
    return f"{_pipeline(build)}/default-branch"


def own_part(build: Build, in_default_branch: bool) -> str:
    """`in_default_branch` is whether the commit really is. Anyone who can start a build can call its branch main."""
    if build.on_default_branch and in_default_branch and not build.in_merge_queue:
        return default_part(build)
    if build.is_pull_request:
        return f"{_pipeline(build)}/pull-requests/{_folder(build.get('PULL_REQUEST'))}"
    return f"{_pipeline(build)}/{'tags' if build.get('TAG') else 'branches'}/{_folder(build.branch)}"


def ledgers_in(part: str) -> str:
    return f"{part}/ledgers"


def timings_in(part: str) -> str:
    return f"{part}/timings"


def new_name(now: float, newest: str | None, unique: str) -> str:
    """It lists before every earlier name, and before `newest` even if this machine's clock is behind."""
    countdown = _LAST_MILLISECOND - int(now * 1000)
    return f"{max(min(countdown, int(newest[:13]) - 1) if newest else countdown, 0):013}-{unique}.json"


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def written_at(name: str) -> float:
    return (_LAST_MILLISECOND + 1 - int(name[:13])) / 1000


def _pipeline(build: Build) -> str:
    return f"{_folder(build.get('ORGANIZATION_SLUG'))}/{_folder(build.get('PIPELINE_SLUG'))}"


def _folder(name: str) -> str:
    """One folder of its own for any text, also where file names ignore case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}_.{digest}"


_SLUGS = ("BUILDKITE_ORGANIZATION_SLUG", "BUILDKITE_PIPELINE_SLUG")


def located(build: Build, env: Mapping[str, str]) -> Build:
    """The build with its pipeline's names, by which a store is laid out."""
    known = {name: env.get(name, "") for name in _SLUGS} | dict(build.env)
    if not all(known[name] for name in _SLUGS):
        raise UserError("a store holds several pipelines; name one with --pipeline ORG/SLUG")
    return Build(known)
