"""The config's `lint:` and `audit:` sections."""

from typing import Any

from bk_dynamic.model.checked import field
from bk_dynamic.model.sections import Paths, Section, Text, Words


class Silence(Section):
    rule: Words
    files: Paths = field(None, description="Only in these files.")
    line: int | None = None
    text: Text | None = field(None, description="Only findings whose message holds this text.")


class Lint(Section):
    ignore: list[Silence] = []
    baseline: str = field(".buildkite/lint-baseline.json", description="Warnings that are known and accepted.")


class HelperArgument(Section):
    """How one argument of a helper turns into marks."""

    position: int | None = field(None, ge=0, description="Its place when it is passed without a name.")
    default: Any = None
    keys: Words = field([], description="Marks for each key of a dict; {} stands for the key.")
    values: Words = field([], description="Marks for each value; {} stands for the value.")
    implies: dict[str, Words] = field({}, description="Further marks for certain keys or values.")
    per_key_of: str | None = field(None, description="It may be a dict by that argument's keys; then a case for each.")
    devices: bool = field(False, description="The test is skipped on fewer devices than the value.")


class Helper(Section):
    marks: Words = field([], description="Marks that it always adds.")
    may_add: Words = field([], description="Marks that it adds only sometimes.")
    arguments: dict[str, HelperArgument] = {}


class Where(Section):
    lane: Words = []
    hardware: Words = field([], description="Preset or device names; * is any text.")
    gating: bool = field(False, description="Count only steps that are neither optional nor soft-fail.")


class Route(Section):
    tests: Paths = field(None, description="Test files; the default is all.")
    marks: Text | None = field(None, description="A pytest -m expression.")
    must_run: Where | None = None
    must_not_run: Where | None = None

    def check(self) -> None:
        if self.must_run is None and self.must_not_run is None:
            raise ValueError("a route needs `must_run` or `must_not_run`")


class DescribedCommand(Section):
    match: Words = field(description="The command, as the audit lists it; * is any text.")
    runs: Paths = field(description="The test files that it runs; [] for none.")
    marks: Text | None = field(None, description="A pytest -m expression, if it runs only some of their tests.")


class Audit(Section):
    tests: Paths = field(None, description="Where tests live; the default is pytest's testpaths, else everywhere.")
    baseline: str = field(".buildkite/audit-baseline.json", description="Orphans that are known and accepted.")
    helpers: dict[str, Helper] = field({}, description="Functions and decorators that add marks, by name.")
    runs_no_tests: Words = field([], description="Commands that cannot be read but run no test; * is any text.")
    commands: list[DescribedCommand] = field([], description="What the commands that cannot be read run.")
    routes: list[Route] = []
