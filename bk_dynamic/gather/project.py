"""Reads the config and every file that it names."""

import posixpath
import re
from typing import TYPE_CHECKING, Any

from bk_dynamic.model.config import Config
from bk_dynamic.model.documents import Map, Seq, as_list, dig, flatten, place_of
from bk_dynamic.model.findings import Findings, MistakesError, Place, UserError, suggest
from bk_dynamic.model.inputs import Project, Tree
from bk_dynamic.syntax.globs import GlobError, glob_matches, is_glob, parse_glob
from bk_dynamic.syntax.validation import validate, validate_section
from bk_dynamic.syntax.yaml_reader import read_documents, read_mapping

if TYPE_CHECKING:
    from bk_dynamic.model.defer_config import Defer
    from bk_dynamic.model.priority_config import Priority
    from bk_dynamic.model.reuse_config import Reuse
    from bk_dynamic.model.sweep_config import Sweep

PIPELINE_FILES = tuple(
    f".buildkite/{name}.{end}" for name in ("pipeline", "buildkite") for end in ("yml", "yaml", "json")
)


def load_project(tree: Tree, path: str, data: bytes | None = None) -> Project:
    """Mistakes are left in the project's findings, unless the config is too broken to go on."""
    data = tree.read(path) if data is None else data
    if data is None:
        raise UserError(f"{path} does not exist; run `bk-dynamic init`, or name the config with --config")
    findings = Findings()
    written = read_mapping(data, path, findings)
    config = None
    if written is not None:
        written = written.changed({name: value for name, value in written.items() if not name.startswith("x-")})
        config = validate(Config, written, findings)
    if written is None or config is None:
        raise MistakesError(findings.errors)
    return _Loader(config, written, tree, findings).load()


class _Loader:
    def __init__(self, config: Config, written: Map, tree: Tree, findings: Findings) -> None:
        self.config, self.written, self.tree, self.findings = config, written, tree, findings
        self.sources: dict[str, str] = {}
        self.documents: dict[str, list[Any]] = {}
        self.not_steps = set(PIPELINE_FILES)  # YAML files that a folder or a glob of step files passes over.

    def load(self) -> Project:
        config = self.config
        self.note(self.written.file)
        registry = self.named(config.registry, "source_file_dependencies", self.place("registry"))
        presets = self.named(config.hardware.presets, "mirror_hardwares", self.place("hardware", "presets"))
        self.not_steps.update(self.sources)
        support_files = self.step_files(config.support, "support")
        self.not_steps.update(support_files)
        lane_files, sweeps = self.lanes()
        written, priority = (self.written, None) if config.priority is None else self.priority()
        reuse = None if config.reuse is None else self.reuse()
        defer = None if self.written.get("defer", False) is False else self.defer()
        if defer and not (reuse and reuse.by != "off"):
            reuse = self.reuse_for(defer)
        holders = [
            *self.documents.values(),
            *(defaults.others for defaults in config.mirrors.values()),
            *(sweep.step for sweep in sweeps.values()),
            *(variant.step for sweep in sweeps.values() for variant in sweep.variants.values()),
        ]
        return Project(
            config=config,
            written=written,
            tree=self.tree,
            findings=tuple(self.findings),
            registry=registry,
            presets=presets,
            documents=self.documents,
            lane_files=lane_files,
            support_files=support_files,
            sweeps=sweeps,
            priority=priority,
            defer=defer,
            reuse=reuse if reuse and reuse.by != "off" else None,
            reuse_settings=reuse,
            pipeline=self.pipeline(),
            shards=config.sharding.automatic_shard
            or _asks_for_shards(holders)
            or bool(defer and config.sharding.timings),
            sources=self.sources,
        )

    def lanes(self) -> "tuple[dict[str, list[str]], dict[str, Sweep]]":
        lane_files, sweeps = {}, {}
        for name, lane in self.config.lanes.items():
            has_steps = bool(lane.files or lane.steps)
            if has_steps == (lane.sweep is not None) and (has_steps or not self.findings.errors):
                message = f'the lane "{name}" needs either `files` or `sweep`'
                self.findings.error(self.place("lanes", name), "bad-field", message)
            elif lane.sweep is None:
                long_form = isinstance(self.written["lanes"][name], dict)
                lane_files[name] = self.step_files(lane.files, "lanes", name, *(["files"] if long_form else []))
                if lane.steps:  # They are read as a step file of their own, under a name that no file can have.
                    lane_files[name].append(path := f"{self.written.file}/{name}")
                    self.documents[path] = [
                        self.written["lanes"][name].changed({"steps": self.written["lanes"][name]["steps"]})
                    ]
            elif sweep := self.sweep(name):
                sweeps[name] = sweep
        return lane_files, sweeps

    def pipeline(self) -> Any:
        path = next(filter(self.tree.read, PIPELINE_FILES), None)
        documents = read_documents(self.tree.read(path) or b"", path, Findings()) if path else None
        return documents[0] if documents else None

    def place(self, *path: str | int) -> Place:
        return place_of(self.written, *path)

    def note(self, path: str) -> None:
        self.sources |= {path: path, self.tree.link_target(path): path}

    def read(self, path: str, place: Place) -> bytes | None:
        data = self.tree.read(path)
        if data is None:
            near = self.tree.files(path.partition("/")[0]) if "/" in path and not path.startswith(("/", "..")) else []
            hint = suggest(path, near[:2000], "paths start at the repository root")
            self.findings.error(place, "missing-file", f"{path} does not exist{hint}")
        else:
            self.note(path)
        return data

    def named(self, value: Any, section: str, place: Place) -> dict[str, tuple[Any, Place]]:
        """A map written in the config, or under `section` in one file or several."""
        maps = []
        for item, at in flatten(value, place):
            if isinstance(item, Map):
                maps.append(item[section] if isinstance(item.get(section), Map) else item)
                continue
            path = posixpath.normpath(str(item))
            data = self.read(path, at)
            document = None if data is None else read_mapping(data, path, self.findings)
            if document is not None and isinstance(document.get(section), Map):
                maps.append(document[section])
            elif document is not None and (section not in document or document[section] is not None):
                self.findings.error(
                    place_of(document, section), "bad-field", f"expected a top-level `{section}:` map; add it"
                )
        found: dict[str, tuple[Any, Place]] = {}
        for each in maps:
            for name, entry in each.items():
                if name in found:
                    message = f'"{name}" is defined twice, here and at {found[name][1]}; keep one'
                    self.findings.error(place_of(each, name), "repeated-key", message)
                found.setdefault(name, (entry, place_of(each, name)))
        return found

    def step_files(self, names: list[str], *where: str) -> list[str]:
        paths: dict[str, None] = {}
        for index, name in enumerate(names):
            place = self.place(*where, index)
            for path in self.expand(posixpath.normpath(name), place):
                if path not in self.documents and (data := self.read(path, place)) is not None:
                    documents = read_documents(data, path, self.findings)
                    if documents == []:
                        self.findings.error(
                            Place(path), "bad-field", "the file is empty; write `steps: []` if that is meant"
                        )
                    self.documents[path] = documents or []
                paths[path] = None
        return list(paths)

    def expand(self, name: str, place: Place) -> list[str]:
        if re.search(r"(^|[{,])(/|\.\.(?![^/,}]))", name):
            self.findings.error(place, "bad-path", f'"{name}" leaves the repository; start it at the root, without a /')
            return []
        try:
            folders = {posixpath.dirname(glob.prefix) for glob in parse_glob(name)} if is_glob(name) else {name}
        except GlobError as error:
            self.findings.error(place, "bad-path", str(error))
            return []
        below = sorted({file for folder in folders for file in self.tree.files("" if folder == "." else folder)})
        if not below and not is_glob(name):
            return [name]
        found = [file for file in below if file.endswith((".yml", ".yaml")) and file not in self.not_steps]
        found = [
            file for file in found if not is_glob(name) or glob_matches(name, file) or glob_matches(f"{name}/**", file)
        ]
        if not found:
            self.findings.error(place, "missing-file", f"{name} holds no .yml or .yaml step file; correct the path")
        return found

    def sweep(self, name: str) -> "Sweep | None":
        from bk_dynamic.model.sweep_config import Sweep

        sweep = validate_section(Sweep, self.written, ("lanes", name, "sweep"), self.findings)
        if sweep is None:
            return None
        place = self.place("lanes", name, "sweep", "catalog")
        catalog = [file for each in sweep.catalog for file in self.expand(posixpath.normpath(each), place)]
        changelog = sweep.changelog.model_copy(update={"file": posixpath.normpath(sweep.changelog.file)})
        return sweep.model_copy(update={"catalog": catalog, "changelog": changelog})

    def priority(self) -> "tuple[Map, Priority | None]":
        """The config with the policy file's values filled in, and its priority rules."""
        from bk_dynamic.model.priority_config import Priority

        policy = Map()
        if isinstance(path := dig(self.config.priority, "policy"), str):
            data = self.read(posixpath.normpath(path), self.place("priority", "policy"))
            policy = (None if data is None else read_mapping(data, posixpath.normpath(path), self.findings)) or policy
        written = self.written.changed({**self.written, "priority": self.from_policy(self.config.priority, policy)})
        return written, validate_section(Priority, written, ("priority",), self.findings)

    def reuse(self) -> "Reuse | None":
        from bk_dynamic.model.reuse_config import Reuse

        written = self.written["reuse"]
        if not isinstance(written, Map):
            by = written if not isinstance(written, bool) else "steps" if written else "off"
            written = Map(*self.place("reuse")).changed({"by": by})
        return validate(Reuse, written, self.findings)

    def defer(self) -> "Defer | None":
        from bk_dynamic.model.defer_config import Defer

        written = self.written["defer"]
        settings = validate(Defer, written, self.findings) if isinstance(written, Map) else None
        if not isinstance(written, Map) or written.keys() <= {"shadow"}:
            message = "`defer` needs a `budget` or a `batch`; write `defer: {budget: 1000, batch: {commits: 12}}`"
            self.findings.error(self.place("defer"), "bad-value", message)
        return settings

    def reuse_for(self, defer: "Defer") -> "Reuse":
        """Return the reuse of steps that `defer` includes, for a config that asks for none itself."""
        from bk_dynamic.model.reuse_config import Reuse

        by = self.config.reuse.get("by") if isinstance(self.config.reuse, dict) else self.config.reuse
        if by in (False, "off"):
            message = "`defer` includes the reuse of steps, so `reuse` cannot be off; remove one of the two"
            self.findings.error(self.place("reuse"), "bad-value", message)
        return Reuse(shadow=defer.shadow)

    def from_policy(self, value: Any, policy: Map) -> Any:
        if isinstance(value, Seq):
            return value.changed([self.from_policy(item, policy) for item in value])
        if not isinstance(value, Map):
            return value
        if list(value) != ["from"] or not isinstance(value["from"], str):
            return value.changed({name: self.from_policy(item, policy) for name, item in value.items()})
        if (found := dig(policy, value["from"])) is None:
            message = f'{policy.file or "the `policy` file"} has no value at "{value["from"]}"; correct the path'
            self.findings.error(place_of(value, "from"), "bad-value", message)
        return found


def _asks_for_shards(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(_asks_for_shards, value))
    mirrors = value.get("mirror")
    inner = [*as_list(value.get("steps")), *(mirrors.values() if isinstance(mirrors, dict) else ())]
    return value.get("automatic_shard") not in (None, False) or _asks_for_shards(inner)
