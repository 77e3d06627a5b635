"""Lint's warnings about `reuse`: above all, passes of the default branch that can never serve a pull request."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from bk_dynamic.model.build import Build, ServerEnv
from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.history import Fingerprint
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.text import some
from bk_dynamic.reuse.fingerprints import Fingerprinter
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.stages.resolve.stage import resolve
from bk_dynamic.stages.resolve.variables import Variables
from bk_dynamic.stages.trigger.stage import trigger
from bk_dynamic.syntax.globs import any_name_matches, name_matches

_REPOSITORY = "https://example.invalid/project/repository"
_MAIN = {"PULL_REQUEST": "false", "PULL_REQUEST_BASE_BRANCH": "", "PULL_REQUEST_REPO": ""}
_PULL_REQUEST = {"BRANCH": "topic", "PULL_REQUEST": "1"}
_PULL_REQUESTS = {
    "a pull request": _PULL_REQUEST | {"PULL_REQUEST_REPO": _REPOSITORY},
    "a fork's pull request": _PULL_REQUEST | {"PULL_REQUEST_REPO": "https://example.invalid/fork/repository"},
}


def check_reuse(project: Project, keys: Collection[str], findings: Findings) -> None:
    """Add the warnings. `keys` are those of all steps."""
    for index, pattern in enumerate(project.reuse_settings.ignore_steps if project.reuse_settings else ()):
        if not any(name_matches(pattern, key) for key in keys):
            message = f'"{pattern}" in `reuse.ignore_steps` matches no step{suggest(pattern, keys, "remove it")}'
            findings.warn(project.place("reuse", "ignore_steps", index), "unmatched-name", message, pattern)
    if project.reuse:
        _check_that_passes_serve(project, findings)


def _check_that_passes_serve(project: Project, findings: Findings) -> None:
    main, said = _MadeUpBuild(project, _MAIN), set[tuple[str, str]]()
    for whose, variables in _PULL_REQUESTS.items():
        request, keys_by_cause = _MadeUpBuild(project, variables), dict[str, list[str]]()
        for key, fingerprint in request.fingerprints.items():
            if key in main.fingerprints and main.fingerprints[key] != fingerprint:
                for cause in (cause for cause in _causes(key, main, request) if (key, cause) not in said):
                    said.add((key, cause))
                    keys_by_cause.setdefault(cause, []).append(key)
        for cause, keys in keys_by_cause.items():
            message = f"the default branch's passes of {some(keys)} can never serve {whose}, since {cause}"
            findings.warn(project.place("reuse"), "never-reused", message, cause.partition(";")[0])


class _MadeUpBuild:
    def __init__(self, project: Project, variables: dict[str, str]) -> None:
        # Only a build is told the default branch's name. Any will do, unless a condition spells it out.
        default = "master" if re.search(r"\bmaster\b", repr(project.written)) else "main"
        common = dict.fromkeys(["PIPELINE_DEFAULT_BRANCH", "BRANCH", "PULL_REQUEST_BASE_BRANCH"], default)
        common |= {"REPO": _REPOSITORY, "SOURCE": "webhook"}
        build = Build({f"BUILDKITE_{name}": value for name, value in (common | variables).items()}, ServerEnv({}))
        inputs = Inputs(project, build, {})
        triggered = trigger(project, build)
        lanes = {name: each for name, each in triggered.lanes.items() if name not in project.sweeps}
        resolved = resolve(inputs, triggered._replace(lanes=lanes), None)
        fingerprinter, watched = Fingerprinter(inputs, resolved), WatchedFiles(inputs, resolved)
        self.fingerprints: dict[str, Fingerprint] = {}
        self.prerequisites: dict[str, list[str]] = {}
        self.variables: dict[str, dict[str, str]] = {}  # By step: those of the config, and those that the agent fills.
        self.bodies: dict[str, dict[str, Any]] = {}
        for lane, fingerprints in fingerprinter.of({}).items():
            own = _config_variables(project, resolved.lanes[lane].rule.env, build)
            twins = resolved.twins(lane)
            for step, needed in watched.prerequisites(lane).items():
                self.prerequisites[step.key] = [other.key for other in needed]
                self.bodies[step.key] = assemble(twins.get(step, step))
                is_reused = step.reusable and not (step.deploys or any_name_matches(project.config.always, step.key))
                if is_reused and step.key in fingerprints and resolved.lanes[lane].rule.run != "all":
                    self.fingerprints[step.key] = fingerprints[step.key]
                    self.variables[step.key] = {**own, **fingerprinter.variables[fingerprints[step.key].variables]}


def _config_variables(project: Project, of_the_lane: Mapping[str, Any], build: Build) -> dict[str, str]:
    ignored = project.reuse.ignore_variables if project.reuse else []
    variables = Variables.of_lane(project, of_the_lane, build, Findings(), ignored)
    names = (name for layer in (*project.config.variables, project.config.env, of_the_lane) for name in layer)
    return {name: variables.text(f"${{{name}}}", project.place("variables")) for name in names}


def _causes(key: str, main: _MadeUpBuild, request: _MadeUpBuild) -> Iterator[str]:
    """Yield what differs, each with its fix."""
    ours, theirs = main.fingerprints[key], request.fingerprints[key]
    names = _differing(main.variables[key], request.variables[key])
    fields = _differing(main.bodies[key], request.bodies[key]) if ours.definition != theirs.definition else []
    prerequisites = list(_differing_prerequisites(key, main, request))
    if names and (fields or prerequisites or ours.variables != theirs.variables):
        listed = some([f"${name}" for name in names], 6)
        yield f"they differ in {listed}; list in reuse.ignore_variables those that no result depends on"
    if fields:
        listed = some([f"`{field}`" for field in fields], 6)
        yield f"they differ in their {listed}; make that the same in both builds, or ignore the variable behind it"
    for other, what in prerequisites:
        yield f'their prerequisite "{other}" {what}; if no result depends on that, add it to reuse.ignore_steps'
    if not (fields or prerequisites or ours.variables != theirs.variables):
        yield "they differ in their group, hardware or sharding; make that the same in both builds"


def _differing_prerequisites(key: str, main: _MadeUpBuild, request: _MadeUpBuild) -> Iterator[tuple[str, str]]:
    seen, left = {key}, [key]
    while left:
        ours, theirs = main.prerequisites[step := left.pop()], request.prerequisites[step]
        for other in (other for other in dict.fromkeys([*ours, *theirs]) if other not in seen):
            seen.add(other)
            if other not in ours or other not in theirs:
                yield other, "is needed in only one of the two builds"
                continue
            left.append(other)
            if fields := _differing(main.bodies[other], request.bodies[other]):
                yield other, f"differs in its {some([f'`{field}`' for field in fields], 6)}"


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """Name the fields that differ. Fingerprints leave out a priority, and take prerequisites one by one."""
    return sorted(name for name in (one.keys() | other.keys()) - {"priority"} if one.get(name) != other.get(name))
