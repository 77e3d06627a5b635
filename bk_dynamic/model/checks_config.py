"""The config's `lint:` and `audit:` sections."""

from typing import Any

from pydantic import Field, model_validator
from typing_extensions import Self

from bk_dynamic.model.sections import Paths, Section, Text, Words


class Silence(Section):
    rule: Words
    files: Paths = Field(default=None, description="Only in these files.")
    line: int | None = None
    text: Text | None = Field(default=None, description="Only findings whose message holds this text.")


class Lint(Section):
    ignore: list[Silence] = []
    baseline: str = Field(default=".buildkite/lint-baseline.json", description="Warnings that are known and accepted.")


class HelperArgument(Section):
    """How one argument of a helper turns into marks."""

    position: int | None = Field(default=None, ge=0, description="Its place when it is passed without a name.")
    default: Any = None
    keys: Words = Field(default=[], description="Marks for each key of a dict; {} stands for the key.")
    values: Words = Field(default=[], description="Marks for each value; {} stands for the value.")
    implies: dict[str, Words] = Field(default={}, description="Further marks for certain keys or values.")
    per_key_of: str | None = Field(
        default=None, description="It may be a dict by that argument's keys; then a case for each."
    )
    devices: bool = Field(default=False, description="The test is skipped on fewer devices than the value.")


class Helper(Section):
    marks: Words = Field(default=[], description="Marks that it always adds.")
    may_add: Words = Field(default=[], description="Marks that it adds only sometimes.")
    arguments: dict[str, HelperArgument] = {}


class Where(Section):
    lane: Words = []
    hardware: Words = Field(default=[], description="Preset or device names; * is any text.")
    gating: bool = Field(default=False, description="Count only steps that are neither optional nor soft-fail.")


class Route(Section):
    tests: Paths = Field(default=None, description="Test files; the default is all.")
    marks: Text | None = Field(default=None, description="A pytest -m expression.")
    must_run: Where | None = None
    must_not_run: Where | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.must_run is None and self.must_not_run is None:
            raise ValueError("a route needs `must_run` or `must_not_run`")
        return self


class DescribedCommand(Section):
    match: Words = Field(description="The command, as the audit lists it; * is any text.")
    runs: Paths = Field(description="The test files that it runs; [] for none.")
    marks: Text | None = Field(default=None, description="A pytest -m expression, if it runs only some of their tests.")


class Audit(Section):
    tests: Paths = Field(
        default=None, description="Where tests live: by default in pytest's `testpaths`, else anywhere."
    )
    baseline: str = Field(
        default=".buildkite/audit-baseline.json", description="The committed file of accepted orphans."
    )
    helpers: dict[str, Helper] = Field(default={}, description="Your decorators that add marks.")
    runs_no_tests: Words = Field(default=[], description="Short for `commands` with `runs: []`.")
    commands: list[DescribedCommand] = Field(default=[], description="What unreadable commands run.")
    routes: list[Route] = Field(default=[], description="Where certain tests must run, or must not.")
