"""The pipeline that is being adopted, and a walk over its steps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.documents import Map, Seq, as_list, place_of
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.text import decode
from bk_dynamic.syntax.yaml_reader import read_documents

Route = tuple[str | int, ...]  # From the number of the document down to a step.
_HOLDING = ("wait", "waiter", "block", "manual")


class Note(NamedTuple):
    """Something that builds will do differently, or that is left for the user to do."""

    place: Place
    text: str


class SourceStep(NamedTuple):
    raw: Map
    route: Route
    group: Map | None
    held: bool  # A wait or a block stands in front of it.

    @property
    def place(self) -> Place:
        return place_of(self.raw)

    @property
    def commands(self) -> str:
        return "\n".join(map(as_text, as_list(self.raw.get("commands") or self.raw.get("command"))))


class Source(NamedTuple):
    path: str
    text: str
    documents: Sequence[Any]

    @property
    def top(self) -> Map:
        return self.documents[0] if isinstance(self.documents[0], Map) else Map(self.path)

    def steps(self) -> Iterator[SourceStep]:
        """Walk over all steps and groups, each group before its own steps."""
        for number, document in enumerate(self.documents):
            if isinstance(document, Map):
                yield from _steps(document.get("steps"), (number, "steps"), None, False)
            else:
                yield from _steps(document, (number,), None, False)


def read_source(path: str, data: bytes) -> Source:
    """Parse a pipeline. Raises MistakesError."""
    findings = Findings()
    documents = read_documents(data, path, findings)
    if documents == []:
        fix = "if `init > FILE` emptied it, restore it with git checkout and use init --write; else remove it"
        findings.error(Place(path), "bad-field", f"the pipeline is empty; {fix}")
    findings.raise_errors()
    return Source(path, decode(data, path, limits.FILE_BYTES).replace("\r", "\n"), documents or [])


def key_of(step: dict[str, Any]) -> str:
    return as_text(step.get("key") or step.get("identifier") or step.get("id"))


def label_of(step: dict[str, Any]) -> str:
    names = (step.get(name) for name in ("label", "name", "group", "key", "trigger", "command", "commands"))
    return as_text(next(iter(as_list(next(filter(None, names), None))), "step")).strip().split("\n")[0]


def needed_keys(step: dict[str, Any]) -> list[str]:
    return [as_text(item.get("step") if isinstance(item, dict) else item) for item in as_list(step.get("depends_on"))]


def _steps(items: Any, route: Route, group: Map | None, held: bool) -> Iterator[SourceStep]:
    for index, item in enumerate(items if isinstance(items, Seq) else ()):
        if isinstance(item, Map):
            yield SourceStep(item, (*route, index), group, held)
            yield from _steps(item.get("steps"), (*route, index, "steps"), item, held)
        names = [*item, item.get("type")] if isinstance(item, Map) else [item]
        held = held or any(name in _HOLDING for name in names)
