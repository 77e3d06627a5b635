"""A step's fingerprint. Reuse trusts what selection trusts, so it covers all that could select the step."""

import json
from collections.abc import Collection, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from bk_dynamic.model.documents import texts
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import Fingerprint
from bk_dynamic.model.inputs import Inputs, TreeEntry
from bk_dynamic.model.paths import Entries, Entry, without
from bk_dynamic.model.stages import ConfigPaths, Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import lies_within
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.stages.through_links import index_of
from bk_dynamic.syntax.interpolation import names_in

Listing = Mapping[str, TreeEntry]  # Every file of a commit.

# They differ in every build, and say nothing that the files do not.
_IDS = frozenset(f"BUILDKITE_{name}" for name in "COMMIT BUILD_ID BUILD_NUMBER BUILD_URL JOB_ID STEP_ID".split())
_TRACE_CONTEXT = frozenset(["TRACEPARENT", "TRACESTATE", "BAGGAGE"])
# These settings decide only how many shards there are.
_SHARD_COUNT = "automatic_shard timings target_minutes max_shards initial setup_minutes unknown_file_seconds".split()


class _Definition(NamedTuple):
    digest: str
    variables: frozenset[str]  # Those that the upload expands in it.


class _Watched(NamedTuple):
    """A fingerprint, but for the files' contents."""

    definition: str
    paths: Entries
    variables: str


class Fingerprinter:
    """Works out once what does not depend on the files, since a replay asks for many commits."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._inputs, self._resolved = inputs, resolved
        reuse = inputs.project.reuse
        self._ignored = frozenset(reuse.ignore_variables if reuse else ())
        self._unexpanded = (
            Definitions(inputs.project, inputs.build, Findings(), self._ignored) if self._ignored else None
        )
        self._started_with = _digest(self._build_variables())
        self._watched = {lane: self._of_lane(lane) for lane in resolved.lanes if lane not in inputs.project.sweeps}

    def of(self, listing: Listing) -> dict[str, dict[str, Fingerprint]]:
        index = index_of(listing, self._inputs.project.tree)
        digests: dict[Any, str] = {}  # By entry, since a broad one has thousands of files and many steps.

        def files(entry: Entry) -> str:
            known_as = entry.meaning if entry.glob or entry.unless else entry.pattern
            if known_as not in digests:
                lines = ["\0".join([name, *listing[index.aliases.get(name, name)]]) for name in index.matching(entry)]
                digests[known_as] = _hash("\0".join(lines)) if lines else ""
            return digests[known_as]

        return {
            lane: {
                key: Fingerprint(
                    each.definition, _hash(" ".join(sorted({*map(files, each.paths)} - {""}))), each.variables
                )
                for key, each in steps.items()
            }
            for lane, steps in self._watched.items()
        }

    def _of_lane(self, lane: str) -> dict[str, _Watched]:
        graph, reuses = self._resolved.lanes[lane].graph, self._inputs.project.reuse is not None
        knows_variables = self._inputs.build.server.values is not None
        wanted = [
            step
            for step in graph.own
            if step.paths
            and not step.is_gate
            and step.starts is not False
            and (step.deploys or (reuses and knows_variables))
        ]
        if not wanted:
            return {}
        twins = self._twins(lane)
        definitions: dict[Step, _Definition] = {}
        for step in graph.steps:  # Prerequisites first.
            needed = [definitions[other] for other in graph.links[step].requires if not other.is_gate]
            definitions[step] = self._definition(twins.get(step, step), needed)
        return {
            step.key: _Watched(
                definitions[step].digest,
                watched_paths(step, self._resolved.paths),
                self._values(definitions[step].variables),
            )
            for step in wanted
        }

    def _twins(self, lane: str) -> dict[Step, Step]:
        """Each step as it would be with the ignored variables left as written."""
        if self._unexpanded is None:
            return {}
        real = self._resolved.lanes[lane].graph
        twin = self._unexpanded.graph(lane, {name: each.rule.env for name, each in self._resolved.lanes.items()})
        steps, twins = [*real.own, *real.support], [*twin.own, *twin.support]
        return dict(zip(steps, twins, strict=True)) if len(steps) == len(twins) else {}

    def _definition(self, step: Step, prerequisites: list[_Definition]) -> _Definition:
        left_out = ("priority", "parallelism") if step.sharding else ("priority",)
        body = {name: value for name, value in assemble(step).items() if name not in left_out}
        if isinstance(body.get("env"), dict):
            body["env"] = {name: value for name, value in body["env"].items() if name not in self._ignored}
        uploaded = [{name: value for name, value in body.items() if value != {}}, step.group.body if step.group else {}]
        sharding = step.sharding and [
            {
                name: value
                for name, value in step.sharding.model_dump(exclude_defaults=True, by_alias=True).items()
                if name not in _SHARD_COUNT
            },
            self._inputs.project.config.container_paths,
        ]
        hardware = step.machine and [step.machine.name, step.machine.devices]
        return _Definition(
            _digest([uploaded, hardware, sharding, sorted(each.digest for each in prerequisites)]),
            frozenset[str]().union(
                *(_expanded_in(json.dumps(field)) for part in uploaded for field in part.items()),
                *(each.variables for each in prerequisites),
            ),
        )

    def _build_variables(self) -> dict[str, str]:
        return {
            name: value
            for name, value in (self._inputs.build.server.values or {}).items()
            if not name.startswith(("BUILDKITE_", "BK_DYNAMIC_")) and name not in _TRACE_CONTEXT | self._ignored
        }

    def _values(self, names: Collection[str]) -> str:
        env = self._inputs.build.env
        return _digest([self._started_with, {name: env.get(name) for name in set(names) - _IDS - self._ignored}])


def watched_paths(step: Step, config: ConfigPaths) -> Entries:
    if step.deploys:  # Only its own paths start it, and a change of docs alone does not.
        kept = tuple(entry for entry in step.paths if lies_within(entry, config.skip_if_only))
        return kept + without(step.paths, config.skip_if_only)
    of_mirror = config.mirrors[step.mirror] if step.mirror else ()
    own = (*step.all_paths, *(step.runner.files if step.runner else ()))  # Those that it is given are inputs too.
    return (*own, *config.run_all, *config.fallback, *(entry for entries in of_mirror for entry in entries))


@lru_cache(maxsize=1024)  # Most steps share their env and their plugins.
def _expanded_in(as_json: str) -> frozenset[str]:
    return frozenset[str]().union(*map(names_in, texts(json.loads(as_json)))) if "$" in as_json else frozenset()


def _digest(value: Any) -> str:
    return _hash(json.dumps(value, sort_keys=True))


def _hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
