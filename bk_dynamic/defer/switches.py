"""What turns deferring on and off beyond the config: variables, labels, `--budget`, and the lack of a store."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isfinite

from bk_dynamic.model.build import CATCH_UP, Build
from bk_dynamic.model.defer_config import Defer
from bk_dynamic.model.findings import Finding, UserError
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.reuse_config import Reuse

_LABEL = "no-defer"
_ON = ("", "on", "true", "1", "yes")
_OFF = ("off", "false", "0", "no")


def is_switched_off(build: Build) -> bool:
    """Say whether this build must defer nothing. A value of BK_DYNAMIC_DEFER that means nothing counts as `off`."""
    return build.defer_switch not in _ON or _LABEL in build.labels


def bad_switch(project: Project, build: Build) -> Iterator[Finding]:
    """Warn of a value of BK_DYNAMIC_DEFER that means nothing."""
    if build.defer_switch not in (*_ON, *_OFF, CATCH_UP):
        message = f'BK_DYNAMIC_DEFER cannot be "{build.defer_switch[:60]}", so nothing is deferred; use off or catch-up'
        yield Finding(project.place("defer"), "bad-value", message, "warning")


def missing_store(project: Project, env: Mapping[str, str]) -> Iterator[Finding]:
    """Report `defer` or `bisect` in a config that has no store."""
    if project.config.store_under(env):
        return
    fix = "add `store: s3://BUCKET/PREFIX` or a shared folder, or set BK_DYNAMIC_STORE"
    if project.config.defer:
        message = f"`defer` needs a store, and without one a build defers nothing; {fix}"
        yield Finding(project.place("defer"), "store", message)
    elif project.config.bisect:
        message = f"`bisect` needs a store, and without one no failure is searched; {fix}"
        yield Finding(project.place("bisect"), "store", message)


def with_budget(project: Project, minutes: float) -> Project:
    """Return the project as it would be with this budget, out of shadow."""
    if not isfinite(minutes):
        raise UserError(f"--budget cannot be {minutes}; give a number of device-minutes")
    batch = project.defer.batch if project.defer else None
    settings = Defer.model_construct(budget=minutes, batch=batch)  # Nothing is left to check.
    return replace(project, defer=settings, reuse=project.reuse or Reuse())
