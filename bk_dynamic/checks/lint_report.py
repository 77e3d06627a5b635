"""What lint finds, and what `--fix` does about it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.paths import PackageKind


class Subject(NamedTuple):
    """What a warning is about. It has no line, so that the warning is known again after an edit above it."""

    file: str
    rule: str
    owner: str  # The step or registry key, if it lies within one.
    what: str


class ListAddress(NamedTuple):
    file: str
    route: tuple[str | int, ...]  # The document's number, then the keys and positions that lead to the field.


class PackageEntry(NamedTuple):
    kind: PackageKind
    pattern: str

    def __str__(self) -> str:
        return f"{{{self.kind}: {self.pattern}}}"


class Addition(NamedTuple):
    to: ListAddress  # The list is made if it is not there.
    entry: str | PackageEntry


class Removal(NamedTuple):
    place: Place
    entry: str  # As written, less any `!`.
    replacement: str | None = None


class LintReport(NamedTuple):
    findings: Sequence[Finding]
    paths: Mapping[Finding, Sequence[str]] = {}  # The entries to add, of which a message names only a few.
    additions: Sequence[Addition] = ()
    removals: Sequence[Removal] = ()
    in_baseline: int = 0
    older: int = 0  # Than the change.

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)


class Price(NamedTuple):
    step_runs: int
    device_minutes: float


class FixCost(NamedTuple):
    commits: int
    lanes: Sequence[str]
    before: Price
    after: Price
    by_timeouts: bool  # Some steps have no timings, so their minutes are a bound.
    has_devices: bool = False


class Drafted(NamedTuple):
    steps: Sequence[str]  # The keys or labels of those that got paths.
    left: Mapping[str, str]  # Each other step without paths -> why.
    ignores_unwatched: bool


class Fixed(NamedTuple):
    files: Sequence[str] = ()
    added: int = 0
    removed: int = 0
    corrected: int = 0
    left: Mapping[str, str] = {}  # File -> why it could not be edited.
    cost: FixCost | str = ""  # Or why it is not known.
    keys: Sequence[str] = ()  # Those added to the registry.
    drafted: Drafted | None = None
