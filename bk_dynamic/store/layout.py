"""Where things are kept in a store. Bucket policies name these folders, so they never change."""

import hashlib
import re
from collections.abc import Mapping

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError

_SLUGS = ("BUILDKITE_ORGANIZATION_SLUG", "BUILDKITE_PIPELINE_SLUG")


def located(build: Build, env: Mapping[str, str]) -> Build:
    """Return the build with its pipeline's names, by which a store is laid out. They come from `env` if it has none."""
    known = {name: env.get(name, "") for name in _SLUGS} | dict(build.env)
    if not all(known[name] for name in _SLUGS):
        raise UserError("name the pipeline with --pipeline ORG/SLUG, since a store may hold several")
    return Build(known)


def pipeline_part(build: Build) -> str:
    return f"{_folder(build.get('ORGANIZATION_SLUG'))}/{_folder(build.get('PIPELINE_SLUG'))}"


def default_part(build: Build) -> str:
    return f"{pipeline_part(build)}/default-branch"


def own_part(build: Build, is_stranger: bool) -> str:
    """Return its part. A stranger's branch lacks its commit: whoever starts a build can call its branch main."""
    if build.on_default_branch and not (is_stranger or build.in_merge_queue):
        return default_part(build)
    if build.is_pull_request:
        return f"{pipeline_part(build)}/pull-requests/{_folder(build.get('PULL_REQUEST'))}"
    return f"{pipeline_part(build)}/{'tags' if build.get('TAG') else 'branches'}/{_folder(build.branch)}"


def _folder(name: str) -> str:
    """Give any text a folder of its own, also where file names ignore case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}_.{digest}"
