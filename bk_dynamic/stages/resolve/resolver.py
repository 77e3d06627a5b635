"""Resolves one written step: its hardware, variables, paths, prerequisites and conditions."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Config, ShardSettings
from bk_dynamic.model.documents import Map, as_list, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.keys import is_valid_key
from bk_dynamic.model.plan import GATE_KINDS, Group
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import FIELD_ALIASES, FILE_DEFAULTS, OUR_FIELDS, ListedEnv
from bk_dynamic.model.step_files import StepFile, Written
from bk_dynamic.model.steps import Need, Step, Unless
from bk_dynamic.stages.conditions import inline_env
from bk_dynamic.stages.resolve.filling import NO_HARDWARE, Fitted
from bk_dynamic.stages.resolve.hardware import Presets
from bk_dynamic.stages.resolve.overlay import joined_caches, overlay
from bk_dynamic.stages.resolve.paths import Listed, Registry
from bk_dynamic.stages.resolve.placeholders import PlaceholderError
from bk_dynamic.stages.resolve.script import SLOT, assemble
from bk_dynamic.stages.resolve.step_conditions import conditions_of
from bk_dynamic.stages.resolve.variables import Variables

if TYPE_CHECKING:
    from bk_dynamic.model.runners import Runner
    from bk_dynamic.stages.resolve.step_rules import StepRules

_COMMANDS = ("command", "commands")
_NOT_UPLOADED = OUR_FIELDS | {"key", "id", "identifier", "depends_on", "if_changed", "steps", *_COMMANDS}


class Context(NamedTuple):
    project: Project
    build: Build
    registry: Registry
    presets: Presets
    step_rules: "StepRules | None"
    laid: dict[tuple[Fitted, Variables], "_Preset"]  # Many steps, in many files, share each.


def context_of(project: Project, build: Build, registry: Registry, findings: Findings) -> Context:
    rules = None
    if project.config.step_rules is not None:
        from bk_dynamic.stages.resolve.step_rules import StepRules

        rules = StepRules(project, build, findings)
    return Context(project, build, registry, Presets(project, build, findings), rules, {})


class _Preset(NamedTuple):
    """A step's presets, with their variables expanded."""

    body: dict[str, Any]
    setup: Sequence[str]
    working_dir: str


class _Job(NamedTuple):
    """What a step runs and where, with its preset laid under it."""

    body: dict[str, Any]
    setup: Sequence[str] = ()
    working_dir: str | None = None
    commands: Sequence[str] = ()
    needs: Sequence[Need] = ()  # Those of the preset and the step rules.
    chained: bool = False


class Resolver:
    """Resolves the steps of one file, under one lane's variables."""

    def __init__(self, file: StepFile, context: Context, variables: Variables, findings: Findings) -> None:
        self.file, self.context, self.findings = file, context, findings
        self.variables = variables.plus(file.fields.env or {}, place_of(file.top, "env"))
        defaults = {name: file.top[name] for name in FILE_DEFAULTS if file.top.get(name) is not None}
        self._defaults = self.variables.within(defaults, place_of(file.top))
        self._of_file = {f"file.{name}": value for name, value in file.top.items()}
        self._stripped = _NOT_UPLOADED | set(context.project.config.extra_fields)

    def step(self, written: Written, group: Group | None, mirror: str | None = None) -> Step:
        raw, project = written.raw, self.context.project
        own = {name: value for name, value in raw.items() if name not in self._stripped}
        paths = self.paths(written)
        if written.kind == "command":
            where = {"group": group and group.label, "file": self.file.path, "mirror": mirror}
            hardware = self.context.presets.fit(written, where)
            job = self._adjusted(self._job(written, own, hardware), written, hardware, where)
        else:
            hardware = NO_HARDWARE
            job = _Job(self.body(own | {name: raw[name] for name in _COMMANDS if name in raw}, raw))
        conditions = conditions_of(job.body, written, self.context.build, self.findings)
        step = Step(
            written=written,
            key=self.key(written),
            body=job.body,
            sources=frozenset([self.file.path, project.written.file, *hardware.sources]),
            group=group,
            mirror=mirror,
            machine=hardware.machine,
            optional=written.fields.optional,
            deploys=written.fields.deploys and written.kind not in GATE_KINDS,
            reusable=written.fields.reuse,
            deferrable=written.fields.defer,
            bisectable=written.fields.bisect,
            setup=job.setup,
            working_dir=job.working_dir,
            commands=job.commands,
            lacks_hardware=hardware.ruled_out is not None,
            wrapped=hardware.wrapped,
            chained=job.chained and hardware.wrapped,
            sharding=_shard_settings(written, job.body, project.config),
            runner=self._runner(written, job),
            paths=paths.entries if paths else (),
            excluded=paths.excluded if paths else (),
            only_listed=self.is_only_listed(written),
            undeclared=paths is None,
            unless=self.unless(written),
            skippable=self.is_skippable(written),
            needs=[*self.needs(raw.get("depends_on"), raw), *job.needs],
            after=self.needs(raw.get("after"), raw, "after"),
            ruled_out=conditions.ruled_out or hardware.ruled_out,
            passed_over=conditions.passed_over,
            starts=False if hardware.ruled_out else conditions.starts,
        )
        if step.wrapped and SLOT in "".join(map(as_text, as_list(step.body.get("commands")))):  # Quoting can fail.
            try:
                assemble(step)
            except PlaceholderError as error:
                self.findings.error(step.commands_place, "bad-placeholder", f"in the step's preset, {error}")
        return step

    def _runner(self, written: Written, job: _Job) -> "Runner | None":
        text = "\n".join(job.commands) + (repr(job.body) if "automatic_shard" in written.raw else "")
        if "{{" not in text or not re.search(r"\{\{ *(files|folders|packages|shard)", text):
            return None
        from bk_dynamic.stages.resolve.runners import runner_of

        return runner_of(written, job.commands, job.body, self.context.project, self.context.registry, self.findings)

    def _job(self, written: Written, own: dict[str, Any], hardware: Fitted) -> _Job:
        place, variables = written.commands_place, self.variables
        preset = self._preset(hardware, place)
        under = overlay(self._defaults, preset.body) if self._defaults else preset.body
        if not own.keys().isdisjoint(FIELD_ALIASES):
            own = self._without_aliases(own, under, written)
        own = self.body(own, written.raw)
        if isinstance(own.get("env"), list):
            own = own | {"env": ListedEnv(own["env"])}
        body = overlay({name: value for name, value in under.items() if value is not None}, own)
        if "cache" in self._defaults and body.get("cache"):
            body["cache"] = joined_caches(self._defaults["cache"], body["cache"])
        env = body.pop("env", None)
        is_kept_as_written = isinstance(env, ListedEnv) and not variables.env
        if is_kept_as_written or (env := variables.env | (env if isinstance(env, dict) else {})):
            body["env"] = env
        folder = variables.text(written.fields.working_dir, place) if written.fields.working_dir else preset.working_dir
        needs = self.needs(hardware.fields.get("depends_on"), written.raw)
        return _Job(body, preset.setup, folder or None, variables.within(written.commands, place), needs)

    def _without_aliases(self, own: dict[str, Any], under: dict[str, Any], written: Written) -> dict[str, Any]:
        """Gives a field its usual name if we may set it too, since Buildkite would then get it under both names."""
        config = self.context.project.config
        adjusted = config.step_rules is not None or _shard_settings(written, own, config) is not None
        usual = {old: new for old, new in FIELD_ALIASES.items() if new not in own and (adjusted or new in under)}
        return {usual.get(name, name): value for name, value in own.items()}

    def _preset(self, hardware: Fitted, place: Place) -> _Preset:
        known_as = hardware, self.variables
        if known_as not in self.context.laid:
            fields = {name: value for name, value in hardware.fields.items() if name != "depends_on"}
            body = self.body(fields, Map(*place))
            setup = [as_text(line) for line in as_list(body.pop("setup", None))]
            self.context.laid[known_as] = _Preset(body, setup, as_text(body.pop("working_dir", None)))
        return self.context.laid[known_as]

    def _adjusted(self, job: _Job, written: Written, hardware: Fitted, where: dict[str, Any]) -> _Job:
        if self.context.step_rules is None:
            return job
        named = written.fields.depends_on or (None if where["mirror"] else self.file.fields.depends_on) or ()
        known = {
            **self._of_file,
            **where,
            "device": hardware.device,
            "key": written.key,
            "label": written.label,
            "working_dir": job.working_dir,
            "depends_on": [each.step for each in named] + [need.key for need in job.needs] or None,
        }
        changes = self.context.step_rules.of(written, known, self.variables)
        added = [need for need in self.needs(changes.depends_on, written.raw) if need.key != written.key]
        return _Job(
            changes.body(job.body),
            job.setup,
            job.working_dir if changes.working_dir is None else changes.working_dir or None,
            changes.commands(job.commands),
            [*job.needs, *added],
            bool(changes.chain),
        )

    def body(self, fields: dict[str, Any], raw: Map) -> dict[str, Any]:
        body: dict[str, Any] = self.variables.within(fields, place_of(raw))
        if body.get("if") is not None:
            body["if"] = inline_env(as_text(body["if"]), self.variables.env)
        return body

    def group(self, written: Written) -> Group:
        own = {name: value for name, value in written.raw.items() if name not in self._stripped}
        body = self.body(own, written.raw)
        names = [body.pop(name, None) for name in ("label", "name", "group")]
        body.pop("allow_dependency_failure", None)  # It moves to the edges of the group's steps.
        return Group(as_text(next(filter(None, names), "Group")), self.key(written), body)

    def key(self, written: Written) -> str:
        if not written.keyed:
            return written.key
        key = self.variables.text(written.key, written.place)
        if not is_valid_key(key):
            message = f'Buildkite refuses the key "{key[:110]}"; use up to 100 letters, digits, -, _ or :, and no UUID'
            self.findings.error(place_of(written.raw, "key"), "bad-key", message)
        return key

    def needs(self, value: Any, raw: Map, field: str = "depends_on") -> list[Need]:
        if value is None:
            return []
        needs = []
        for index, item in enumerate(as_list(value)):
            place = place_of(raw, field, index)
            name, may_fail = (item.get("step"), item.get("allow_failure")) if isinstance(item, dict) else (item, False)
            if isinstance(name, str | int | float):  # Anything else was reported with the step's fields.
                key = self.variables.text(as_text(name), place)
                needs.append(Need(self.context.project.config.aliases.get(key, key), may_fail in (True, "true"), place))
        return needs

    def is_skippable(self, written: Written) -> bool:
        return written.fields.if_changed is not None and self.context.project.config.if_changed_as == "buildkite"

    def is_only_listed(self, written: Written) -> bool:
        fields = written.fields
        return self.is_skippable(written) or (fields.if_changed is not None and fields.source_file_dependencies is None)

    def unless(self, written: Written) -> tuple[Unless, ...]:
        raw, fields = written.raw, written.fields
        if not (fields.unless_changed or fields.unless_matched):
            return ()
        paths = self.context.registry.entries(fields.unless_changed, place_of(raw, "unless_changed"))
        return (Unless(paths, self.needs(raw.get("unless_matched"), raw, "unless_matched")),)

    def paths(self, written: Written) -> Listed | None:
        """The step's paths, or None if it declares none."""
        registry, fields = self.context.registry, written.fields
        if fields.source_file_dependencies is None and fields.if_changed is None:
            return None
        listed = registry.listed(fields.source_file_dependencies, place_of(written.raw, "source_file_dependencies"))
        if fields.if_changed is None:
            return listed
        if_changed = registry.if_changed(fields.if_changed, place_of(written.raw, "if_changed"))
        return Listed(listed.entries + if_changed.entries, listed.excluded + if_changed.excluded)


def _shard_settings(written: Written, body: dict[str, Any], config: Config) -> ShardSettings | None:
    own = written.fields.automatic_shard
    if "automatic_shard" in written.raw:
        return own and config.sharding.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
    by_default = config.sharding.automatic_shard and written.kind == "command" and "parallelism" not in body
    return config.sharding if by_default else None
