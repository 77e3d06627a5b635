"""The config file, `.buildkite/dynamic.yml`.

Sections that most builds never use are held as written and validated by their own models when they are present.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Env, OpenSection, Paths, Section, Text, Words

DEFAULT_CONFIG = ".buildkite/dynamic.yml"
FilesOrMap = Annotated[Any, WithJsonSchema({"type": ["string", "array", "object"]})]
Variables = Annotated[list[Env], BeforeValidator(as_list), WithJsonSchema({"type": ["object", "array"]})]


class Rule(Section):
    condition: Text = Field(default="true", alias="if", description="A condition in Buildkite's language.")
    run: Literal["changed", "all", "none"] = Field(
        default="changed",
        description="`changed` selects steps by their paths, `all` runs them all, and `none` offers each.",
    )
    optional: bool = Field(default=False, description="`true` treats optional steps like any other.")
    groups: Words | None = Field(
        default=None, description="Runs only the groups with these labels, and what they need. `*` is any text."
    )
    env: Env = Field(default={}, description="Overrides the config's `env`.")
    points: Literal["all", "lowest"] = Field(
        default="all", description="`lowest` runs only the lowest point of a sweep's jobs that are otherwise alike."
    )
    fail_fast: bool = Field(default=False, description="A failure anywhere in the build cancels a sweep's other jobs.")
    canary: bool = Field(
        default=False, description="A sweep's job with the lowest point must pass before the others start."
    )


def _rules(value: Any) -> Any:
    return [{"if": rule} if isinstance(rule, str | bool) else rule for rule in as_list(value)]


class Lane(Section):
    files: Words = Field(default=[], description="Step files, folders or globs. Lanes may share them.")
    steps: list[Any] = Field(default=[], description="Steps written here, after those of the files.")
    sweep: Any = Field(default=None, description="Jobs made from a catalog, in place of `files`.")
    when: Annotated[list[Rule], BeforeValidator(_rules)] = Field(
        default=[], description="Rules. The first whose `if` is true triggers the lane."
    )
    exclusive: bool = Field(default=False, description="`true` makes two true rules an error.")
    unselected: Literal["drop", "block"] = Field(
        default="drop", description="`drop` leaves out a step that is not selected; `block` offers it."
    )
    undeclared: Literal["run", "skip"] = Field(
        default="run", description="Whether to `run` or `skip` a step without paths."
    )


class HardwareRule(Section):
    match: dict[str, Any] = Field(
        default={}, description="Step fields and their values; null is absent, a list is any of."
    )
    condition: Text = Field(default="true", alias="if")
    use: Words = Field(description="A preset, or several to lay over one another.")


class Inference(Section):
    chips: dict[str, Text] = Field(description="Marker -> chip, the preferred one first.")
    count_prefix: str = Field(
        default="cards_", description="The marker that gives the number of devices, less the number."
    )
    variable: str | None = Field(default=None, description="Set to a chip, it moves the whole build there.")
    other_chips: dict[str, Text] = Field(
        default={}, description="Marker -> chip, for those that only the variable picks."
    )


class Hardware(Section):
    presets: FilesOrMap = Field(
        default=None, description="Files with a top-level mirror_hardwares map, or the map itself."
    )
    rules: list[HardwareRule] = []
    infer: Inference | None = None


class Preset(OpenSection):
    """Any other field is a Buildkite step field."""

    setup: Words = Field(default=[], description="Commands that go before the step's.")
    working_dir: Text | None = Field(default=None, description="The default for the step's.")
    num_devices: int | None = Field(
        default=None,
        ge=0,
        description="The default for the step's. Otherwise it is the number that ends the preset's name, or 1.",
    )
    price_per_minute: float | None = Field(
        default=None, ge=0, description="What one job costs, for `replay` and `report`."
    )
    env: Env = {}


class MirrorDefaults(OpenSection):
    """Any other field is a default for that step field."""

    label: Text = Field(default="{{mirror}}: {{label}}", description="Each mirror's label.")
    group: Text | None = Field(default=None, description="Their group's label.")
    run_all: Paths = Field(default=None, description="Paths that run all those that are not optional.")
    run_all_with_optional: Paths = Field(default=None, description="Paths that run the optional ones too.")


class ShardSettings(Section):
    target_minutes: float = Field(
        default=20, gt=0, description="The slowest shard's time, with setup. It is capped at 90% of the step's timeout."
    )
    max_shards: int = Field(default=8, ge=1, le=500, description="The most shards for one step.")
    initial: int = Field(
        default=1, ge=1, le=500, description="Shards for a step without timings, whose tests are divided by a hash."
    )
    setup_minutes: float = Field(
        default=0, ge=0, description="Time before a job's first command, as for pulling the image."
    )
    unknown_file_seconds: float | None = Field(
        default=None, ge=0, description="The time of a file without timings, in place of the step's median."
    )
    cut_files: bool = Field(default=True, description="`false` keeps each test file whole.")
    retry: Literal["all", "failed"] = Field(
        default="all", description="`failed` makes a retried job run only the tests that did not pass."
    )
    files: Words = Field(default=[], description="The test files for `{{files}}` and `{{folders}}`.")
    junit: Words = Field(default=[], description="JUnit reports of a step with placeholders.")

    @property
    def settings(self) -> dict[str, Any]:
        """Those that a step may set, with each time as a float, however it was written."""
        values = ((name, field, getattr(self, name)) for name, field in ShardSettings.model_fields.items())
        return {name: float(value) if field.annotation is float else value for name, field, value in values}


class Sharding(ShardSettings):
    automatic_shard: bool = Field(
        default=False, description="Config only: `true` splits every step without `parallelism`."
    )
    timings: Words = Field(default=[], description="Config only: committed timing files.")


class Closing(Section):
    """Buildkite's fields for the closing step. Each replaces the planning step's, and `env` adds to it."""

    agents: dict[str, Any] | list[Text] | None = None
    image: Text | None = None
    env: Env = {}
    secrets: dict[str, Any] | list[Any] | None = None
    plugins: dict[str, Any] | list[Any] | None = Field(default=None, description="Those beside bk-dynamic itself.")
    cache: Any = None
    checkout: dict[str, Any] | None = None
    priority: int | None = None
    timeout_in_minutes: int | None = Field(default=None, ge=1)
    label: Text | None = None
    retry: dict[str, Any] | None = None
    command: Words = Field(default=[], description="If a command plans the build. Default: bk-dynamic close.")


class Limits(Section):
    jobs_per_upload: int = Field(default=500, ge=2, description="Jobs in one upload.")
    jobs_per_build: int = Field(default=4000, ge=1, description="Jobs in one build.")
    uploads_per_build: int = Field(default=500, ge=1, description="Uploads in one build.")
    jobs_per_matrix: int = Field(default=50, ge=1, description="Jobs of one matrix.")


def _lane(value: Any) -> Any:
    return {"files": value} if isinstance(value, str | list) else value


def checked_store(location: str | None) -> str | None:
    if location is not None and not location.strip():
        raise ValueError("it is empty; name a bucket or a folder, or remove the line")
    if location and re.match(r"\w+:", location) and not re.match(r"(s3|gs|az)://[^/]", location):
        raise ValueError("expected s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or a folder")
    return location


class Config(Section):
    lanes: dict[str, Annotated[Lane, BeforeValidator(_lane)]] = Field(
        min_length=1, description="The step files for each kind of build."
    )
    registry: FilesOrMap = Field(
        default=None,
        description="Lists of paths by name, or files that hold this map under `source_file_dependencies`.",
    )
    support: Words = Field(
        default=[],
        description="Files of steps, such as image builds, that run only when a running step depends on them.",
    )
    aliases: dict[str, Text] = Field(
        default={}, description="Maps old step keys to new ones, in `depends_on` and `after`."
    )
    outside_keys: Words = Field(
        default=[],
        description="Keys that other jobs upload, which `depends_on` and `after` may then name. `*` is any text.",
    )
    always: Words = Field(
        default=[], description="Keys of steps that run even if none of their paths changed. `*` is any text."
    )
    run_all: Paths = Field(default=None, description="Paths whose change runs every step that is not optional.")
    fallback: Paths = Field(default=None, description="Like `run_all`, unless another changed file selects a step.")
    skip_if_only: Paths = Field(default=None, description="Paths that select no step, if nothing else changed.")
    unwatched: Literal["ignore", "run_all"] = Field(
        default="ignore", description="`run_all` runs the lane for a changed file that nothing watches."
    )
    default_branch_base: Literal["last_green", "parent"] = Field(
        default="last_green", description="What the default branch compares with: `last_green` or `parent`."
    )
    tag_and_schedule_base: Literal["none", "branch"] = Field(
        default="none", description="`branch` compares a tag or a schedule like a push; `none` runs the whole lane."
    )
    if_changed_as: Literal["paths", "buildkite"] = Field(
        default="paths",
        description="`paths` reads `if_changed` like `source_file_dependencies`; `buildkite` keeps Buildkite's "
        "meaning.",
    )
    env: Env = Field(default={}, description="Variables for every command step.")
    variables: Variables = Field(default=[], description="Replaced in steps like `env`, but not added to their `env`.")
    step_rules: Any = Field(default=None, description="Rules that change many command steps.")
    extra_fields: Words = Field(
        default=[],
        description="Your own step fields, for rules and placeholders. They are not uploaded, and replace ours of"
        " the same name.",
    )
    container_paths: dict[str, Text] = Field(
        default={},
        description="Where the repository lies in your containers, such as `{/workspace: .}`, so that sharding "
        "and the audit can follow `cd`.",
    )
    hardware: Hardware = Field(
        default_factory=Hardware, description="Presets for kinds of machine, and rules that pick them."
    )
    mirrors: dict[str, Annotated[MirrorDefaults, BeforeValidator(lambda value: value or {})]] = Field(
        default={}, description="Kinds of copy that a step can have on other hardware."
    )
    sharding: Sharding = Field(default_factory=Sharding, description="How steps are split into parallel jobs.")
    closing: Closing | None = Field(default=None, description="Fields of the closing step.")
    limits: Limits = Field(default_factory=Limits, description="Buildkite's limits, if it has raised yours.")
    store: Annotated[str | None, AfterValidator(checked_store)] = Field(
        default=None, description="A bucket or a shared folder, where builds leave notes for later ones."
    )
    reuse: Any = Field(default=None, description="Leaves out `steps` or `tests` that have passed on the same inputs.")
    defer: Any = Field(default=None, description="A budget for pull requests, and batches on the default branch.")
    bisect: bool | None = Field(default=None, description="Finds the commit that broke a step.")
    priority: Any = Field(default=None, description="Rules that add up to each step's priority.")
    lint: Any = Field(default=None, description="Findings to ignore, and the baseline.")
    audit: Any = Field(default=None, description="Where tests must run, and what the audit cannot read.")

    def store_under(self, env: Mapping[str, str]) -> str | None:
        """Return the store of a job with these variables. BK_DYNAMIC_STORE wins over the config."""
        return env.get("BK_DYNAMIC_STORE") or self.store
