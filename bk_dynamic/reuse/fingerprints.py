"""A step's fingerprint. Reuse trusts what selection trusts, so it covers all that could select the step."""

import json
from collections.abc import Collection, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from bk_dynamic.model.documents import texts
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.history import Fingerprint
from bk_dynamic.model.inputs import Inputs, Tree, TreeEntry
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.reuse.ahead import ahead_of_deploys
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.stages.through_links import index_of
from bk_dynamic.syntax.interpolation import names_in

Listing = Mapping[str, TreeEntry]  # Every file of a commit.

# They differ in every build, and say nothing that the files do not.
_IDS = frozenset(f"BUILDKITE_{name}" for name in "COMMIT BUILD_ID BUILD_NUMBER BUILD_URL JOB_ID STEP_ID".split())
# These settings decide only how many shards there are.
_SHARD_COUNT = "automatic_shard timings target_minutes max_shards initial setup_minutes unknown_file_seconds".split()
_expanded_in = lru_cache(maxsize=1024)(names_in)  # Most steps share their env and their plugins.


class _Definition(NamedTuple):
    digest: str
    variables: frozenset[str]  # Those that the upload expands in it.


class _Watched(NamedTuple):
    """A fingerprint, but for the files' contents."""

    definition: str
    paths: Entries
    prerequisites: list[Step]  # Those whose files are its inputs too.
    variables: str


class _Lane(NamedTuple):
    wanted: dict[str, _Watched]  # The steps that get a fingerprint.
    needed: dict[Step, tuple[Entries, list[Step]]]  # Each prerequisite's paths, and its own prerequisites.


class Fingerprinter:
    """Works out once what does not depend on the files, since a replay asks for many commits."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._inputs, self._resolved = inputs, resolved
        reuse, self._watching = inputs.project.reuse_settings, WatchedFiles(inputs, resolved)
        self.variables: dict[str, dict[str, str]] = {}  # Of every fingerprint, so that a plan can name what differs.
        self._ignored = frozenset(reuse.ignore_variables if reuse else ())
        self._started_with = _digest(self._build_variables())
        ahead = ahead_of_deploys(resolved)
        lanes = (lane for lane in resolved.lanes if lane not in inputs.project.sweeps)
        self._watched = {lane: self._of_lane(lane, ahead[lane]) for lane in lanes}

    def of(self, listing: Listing) -> dict[str, dict[str, Fingerprint]]:
        """Return each lane's fingerprints at a commit, by their steps' keys."""
        contents = _Contents(listing, self._inputs.project.tree)
        return {lane: self._with_files(lane, contents) for lane in self._watched}

    def _with_files(self, lane: str, contents: "_Contents") -> dict[str, Fingerprint]:
        wanted, needed = self._watched[lane]
        handed_on: dict[Step, str] = {}

        def digests(paths: Entries, prerequisites: list[Step]) -> set[str]:
            return {*map(contents.digest, paths), *(handed_on[other] for other in prerequisites)} - {""}

        for step, (paths, prerequisites) in needed.items():  # Prerequisites first.
            found = digests(paths, prerequisites)
            handed_on[step] = _joined(found) if found else ""
        return {
            key: Fingerprint(each.definition, _joined(digests(each.paths, each.prerequisites)), each.variables)
            for key, each in wanted.items()
        }

    def _of_lane(self, lane: str, ahead_of_deploys: Collection[Step]) -> _Lane:
        graph, watching = self._resolved.lanes[lane].graph, self._watching
        reuses = self._inputs.project.reuse is not None and self._inputs.build.server.values is not None
        wanted = [
            step
            for step in graph.own
            if (step.deploys or (step.paths and (reuses or step in ahead_of_deploys)))
            and not step.is_gate
            and step.starts is not False
        ]
        if not wanted:
            return _Lane({}, {})
        twins, prerequisites = self._resolved.twins(lane), watching.prerequisites(lane)
        definitions: dict[Step, _Definition] = {}
        for step in graph.steps:  # Prerequisites first.
            definitions[step] = self._definition(
                twins.get(step, step), [definitions[each] for each in prerequisites[step]]
            )
        needed = {other for others in prerequisites.values() for other in others}
        return _Lane(
            {
                step.key: _Watched(
                    definitions[step].digest,
                    watching.of(step),
                    [] if step.deploys else prerequisites[step],  # Only its own paths make a deploy due.
                    self._values(definitions[step].variables, self._set_by_rules(twins.get(step, step))),
                )
                for step in wanted
            },
            {step: (watching.handed_on(step), prerequisites[step]) for step in graph.steps if step in needed},
        )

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
        expanded = (_expanded_in(text) for text in texts(uploaded) if "$" in text)
        return _Definition(
            _digest([uploaded, hardware, sharding, sorted(each.digest for each in prerequisites)]),
            frozenset[str]().union(*expanded, *(each.variables for each in prerequisites)),
        )

    def _build_variables(self) -> dict[str, str]:
        return self._inputs.build.own_variables(self._ignored)

    def _set_by_rules(self, step: Step) -> dict[str, Any]:
        """Return those of a deploy's variables that a lane's rule may set, since they can name its target."""
        env = step.body.get("env")
        if not (step.deploys and isinstance(env, dict)):
            return {}
        rules = (rule for lane in self._inputs.project.config.lanes.values() for rule in lane.when)
        return {name: env[name] for rule in rules for name in rule.env if name in env and name not in self._ignored}

    def _values(self, names: Collection[str], set_by_rules: Mapping[str, Any]) -> str:
        """Return a digest of the build's variables, of those with these names, and of the rules'."""
        expanded = {name: self._inputs.build.env.get(name) for name in set(names) - _IDS - self._ignored}
        expanded |= set_by_rules
        digest = _digest([self._started_with, expanded])
        if digest not in self.variables:
            values = {**self._build_variables(), **expanded}
            # So few digits tell that a value differs, and nothing about a secret one.
            self.variables[digest] = {name: _digest(value)[:3] for name, value in values.items()}
        return digest


class _Contents:
    """Digests of the files that entries match. Each is worked out once, since a broad one has many files and steps."""

    def __init__(self, listing: Listing, tree: Tree) -> None:
        self._listing, self._links, self._index = listing, tree.links, index_of(listing, tree)
        self._digests: dict[Any, str] = {}
        self._lines = {name: f"{name}\0{mode}\0{blob}" for name, (mode, blob) in listing.items()}
        linked = [*(name for name in self._links if name in listing), *self._index.aliases]
        self._lines |= {name: "\0".join([name, *self._content(name)]) for name in linked}

    def digest(self, entry: Entry) -> str:
        """Empty if the entry matches no file."""
        if (known_as := entry.meaning) not in self._digests:
            files = self._index.matching(entry)
            self._digests[known_as] = _hash("\0".join([self._lines[name] for name in files])) if files else ""
        return self._digests[known_as]

    def _content(self, name: str) -> tuple[str, ...]:
        """Return the file's mode and id, and those of the file or submodule that it links to."""
        aliases, followed = self._index.aliases, set()
        path = aliases.get(name, name)
        content: tuple[str, ...] = self._listing[path]
        while path in self._links and path not in followed:
            followed.add(path)
            path = aliases.get(self._links[path], self._links[path])
            content += next((self._listing[each] for each in folders_up(path) if each in self._listing), ())
        return content


def _joined(digests: Collection[str]) -> str:
    return _hash(" ".join(sorted(digests)))


def _digest(value: Any) -> str:
    return _hash(json.dumps(value, sort_keys=True))


def _hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
