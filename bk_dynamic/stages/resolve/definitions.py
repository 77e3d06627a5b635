"""A project's step files, read once and resolved for each lane on demand."""

from collections.abc import Collection, Mapping
from copy import copy
from functools import cache
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.keys import fit
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.stages import ConfigPaths, MirrorPaths
from bk_dynamic.model.step_files import StepFile
from bk_dynamic.stages.resolve.graph import Elsewhere, lane_graph
from bk_dynamic.stages.resolve.keys import pipeline_keys, with_keys
from bk_dynamic.stages.resolve.mirrors import check_defaults
from bk_dynamic.stages.resolve.paths import Registry
from bk_dynamic.stages.resolve.resolver import Resolver, context_of
from bk_dynamic.stages.resolve.sequence import FlatFile
from bk_dynamic.stages.resolve.skip_if_only import read_skip_if_only
from bk_dynamic.stages.resolve.step_files import read_step_file
from bk_dynamic.stages.resolve.variables import Variables

Overrides = Mapping[str, Any]  # A rule's env.


class Owner(NamedTuple):
    lane: str
    file: StepFile


class Definitions:
    """The stage's workings: it keeps what it has resolved, and notes mistakes in the findings that it is given."""

    def __init__(self, project: Project, build: Build, findings: Findings) -> None:
        self._unexpanded: Collection[str] = ()
        self.project, self.build, self.findings = project, build, findings
        config = project.config
        self.registry = Registry(project, findings)
        self._context = context_of(project, build, self.registry, findings)
        check_defaults(project, findings)
        ignorable, skip_marks = read_skip_if_only(project, self.registry, findings)
        self.paths = ConfigPaths(
            self._entries(config.run_all, "run_all"),
            self._entries(config.fallback, "fallback"),
            ignorable,
            {
                name: MirrorPaths(
                    self._entries(defaults.run_all, "mirrors", name, "run_all"),
                    self._entries(defaults.run_all_with_optional, "mirrors", name, "run_all_with_optional"),
                )
                for name, defaults in config.mirrors.items()
            },
            skip_marks,
        )
        self.pipeline_keys = pipeline_keys(project.pipeline)
        written = [
            read_step_file(path, document, config, findings)
            for path, documents in project.documents.items()
            for document in documents
        ]
        self.files: dict[str, list[StepFile]] = {}
        for file in with_keys(written, self.pipeline_keys):
            self.files.setdefault(file.path, []).append(file)
        self.drawn_on: set[str] = set()  # The step files that some lane's graph has used.
        self._flat: dict[tuple[StepFile, str], FlatFile] = {}
        self._variables: dict[str, Variables] = {}
        self.owners = cache(self._owners)

    def leaving_unexpanded(self, names: Collection[str]) -> "Definitions":
        """The same files, in which these variables stay as written. Mistakes are not reported a second time."""
        other = copy(self)
        other._unexpanded, other.findings, other._flat, other._variables = names, Findings(), {}, {}
        return other

    def graph(self, lane: str, overrides: Mapping[str, Overrides], sweep: StepFile | None = None) -> LaneGraph:
        """Resolves a lane. `overrides` has each triggered lane's variables, which a step borrowed from it keeps."""
        own = overrides.get(lane, {})

        def find(key: str) -> FlatFile | None:
            owners = self.owners().get(key)
            if not owners:
                return None
            owner = next((owner for owner in owners if owner.lane in overrides), owners[0])
            return self._flatten(owner.file, overrides.get(owner.lane, own))

        paths = self.project.lane_files.get(lane, [])
        support = [path for path in self.project.support_files if path not in paths]
        return lane_graph(
            [self._flatten(sweep, own)] if sweep else self._flatten_all(paths, own),
            self._flatten_all(support, own),
            Elsewhere(
                self.pipeline_keys, self.owners, find, self.project.config.lanes, self.project.config.outside_keys
            ),
            self.findings,
        )

    def _owners(self) -> dict[str, list[Owner]]:
        """Each key, mirrors' too, with the lanes and files that have it."""
        owners: dict[str, list[Owner]] = {}
        for lane, paths in self.project.lane_files.items():
            for file in (file for path in paths for file in self.files.get(path, ())):
                for step in file.walk():
                    mirrors = (step.fields.mirror or {}).items()
                    keys = [
                        str(own.get("key") or fit(f"{name}-{step.key}"))
                        for name, own in mirrors
                        if name in self.project.config.mirrors
                    ]
                    for key in filter(None, (step.key, *keys)):
                        owners.setdefault(key, []).append(Owner(lane, file))
        return owners

    def _flatten_all(self, paths: list[str], overrides: Overrides) -> list[FlatFile]:
        self.drawn_on.update(paths)
        return [self._flatten(file, overrides) for path in paths for file in self.files.get(path, ())]

    def _flatten(self, file: StepFile, overrides: Overrides) -> FlatFile:
        env = repr(dict(overrides))
        known_as = file, env
        if env not in self._variables:
            self._variables[env] = Variables.of_lane(
                self.project, overrides, self.build, self.findings, self._unexpanded
            )
        if known_as not in self._flat:
            self.drawn_on.add(file.path)
            self._flat[known_as] = FlatFile(Resolver(file, self._context, self._variables[env], self.findings))
        return self._flat[known_as]

    def _entries(self, value: Any, *path: str) -> Entries:
        return self.registry.entries(value, self.project.place(*path))
