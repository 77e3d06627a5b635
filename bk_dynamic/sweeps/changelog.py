"""What a change does to a sweep's changelog: the entries that it adds, and the old text that it edits."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.documents import Map, Seq, place_of
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.sweep_config import Changelog
from bk_dynamic.sweeps.jobs import as_written
from bk_dynamic.syntax.scalars import read_as_written
from bk_dynamic.syntax.text import decode
from bk_dynamic.syntax.yaml_reader import read_documents

# A changelog without entries is written `[]`, which the first entry may replace or follow.
_EMPTY_LIST = re.compile(r"\A((?:[ \t]*(?:#[^\n]*)?\n|---\n)*)\[ *\][ \t]*(?=#|\n|\Z)")


class Added(NamedTuple):
    written: Map
    replaces: bool  # It stands where an old entry stood, so it may be that one, rewritten.


class Additions(NamedTuple):
    entries: list[Added]
    breaches: list[Finding]  # Of the rule that a changelog is only appended to.


class _Version(NamedTuple):
    text: str  # With plain line ends: git may check the file out with others than it stores.
    entries: Seq | None  # None if it cannot be read.
    findings: Findings


def additions(form: Changelog, before: bytes, after: bytes, findings: Findings) -> Additions:
    if before == after:
        return Additions([], [])
    old, new = _read(form.file, before), _read(form.file, after)
    if new.entries is None:
        findings.extend(new.findings)
        return Additions([], [])
    kept_lines = _lines_in_common(old.text, new.text)
    if old.entries is None:  # Someone mended the file, so only its lines can be compared.
        ends = [*new.entries.lines[1:], new.text.count("\n") + 2]
        added = {index: True for index in range(len(new.entries)) if ends[index] > kept_lines + 1}
    else:
        added = _added(old.entries, new.entries, form)
    # Old lines cannot be mended any more, so a mistake there does not count.
    start = new.entries.lines[min(added)] if added else new.text.count("\n") + 2
    findings.extend(finding for finding in new.findings if finding.place.line >= start)
    for index in added:
        if not isinstance(new.entries[index], Map):
            findings.error(place_of(new.entries, index), "bad-value", "a changelog entry must be a mapping")
    entries = [Added(new.entries[at], replaces) for at, replaces in added.items() if isinstance(new.entries[at], Map)]
    return Additions(entries, _breaches(form.file, old, new, kept_lines))


def _read(file: str, data: bytes) -> _Version:
    findings = Findings()
    try:
        text = _EMPTY_LIST.sub(r"\1", decode(data, file, limits.FILE_BYTES))
    except MistakesError as error:
        return _Version("", None, Findings(error.findings))
    documents = read_documents(text.encode(), file, findings, read_as_written)
    if documents is None:
        return _Version(text, None, findings)
    if len(documents) > 1 or (documents and not isinstance(documents[0], Seq)):
        findings.error(Place(file, text.count("\n") + 1), "bad-value", "the changelog must be one YAML list of entries")
        return _Version(text, None, findings)
    return _Version(text, documents[0] if documents else Seq(file), findings)


def _lines_in_common(old: str, new: str) -> int:
    pairs = list(zip(old.split("\n"), new.split("\n"), strict=False))
    return next((index for index, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _breaches(file: str, old: _Version, new: _Version, kept_lines: int) -> list[Finding]:
    said = []
    if old.entries and not new.text.startswith(old.text):
        fix = "restore the old text and add entries at the end"
        said.append(
            (kept_lines + 1, f"the changelog may only be appended to, but this line differs from the base; {fix}")
        )
    elif old.entries and new.entries and new.entries[: len(old.entries)] != old.entries:
        said.append(
            (old.text.count("\n") + 1, "the added lines change the last old entry; start a new entry with `- `")
        )
    if new.entries and new.text != old.text and not new.text.endswith("\n"):
        message = "the changelog must end in a newline, or the next entry would edit this line; add one"
        said.append((new.text.count("\n") + 1, message))
    return [Finding(Place(file, line), "changelog-edited", message) for line, message in said]


def _added(old: Seq, new: Seq, form: Changelog) -> dict[int, bool]:
    """The position of each entry that is neither an old one nor a correction of one -> whether it replaces one."""
    before, after = list(map(as_written, old)), list(map(as_written, new))
    gone, fresh = _unpaired(before, after), _unpaired(after, before)
    by_sign: dict[str, list[int]] = {}
    for index, gap in reversed(gone.items()):
        for sign in _signs(old[index], gap, form):
            by_sign.setdefault(sign, []).append(index)
    uncorrected = {}
    for index, gap in fresh.items():
        originals = (
            at for sign in _signs(new[index], gap, form) for at in _popped(by_sign.get(sign, [])) if at in gone
        )
        if (original := next(originals, None)) is None:
            uncorrected[index] = gap
        else:
            del gone[original]
    emptied = set(gone.values())
    return {index: gap in emptied for index, gap in uncorrected.items()}


def _popped(stack: list[int]) -> Iterator[int]:
    while stack:
        yield stack.pop()


def _unpaired(ours: list[str], theirs: list[str]) -> dict[int, int]:
    """The position of each entry that the other side lacks -> how many shared entries stand before it."""
    # An entry that was written twice pairs first with the copy in its own position.
    in_place = {index for index, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one == other}
    spare = Counter(entry for index, entry in enumerate(theirs) if index not in in_place)
    unpaired: dict[int, int] = {}
    for index, entry in enumerate(ours):
        if index in in_place:
            continue
        if spare[entry]:
            spare[entry] -= 1
        else:
            unpaired[index] = index - len(unpaired)
    return unpaired


def _signs(entry: Any, gap: int, form: Changelog) -> list[str]:
    """An entry shares one of these with its correction: one in its place that differs in a single remark.

    If more of them differ, it may be a new sweep of the keys that a revert dropped, so it counts as new.
    """
    if not isinstance(entry, dict):
        return []
    remarks = [name for name in (*form.other_fields, *form.required) if name not in (form.keys, *form.filters)]
    rests = ({name: value for name, value in entry.items() if name != remark} for remark in dict.fromkeys(remarks))
    return [as_written([gap, rest]) for rest in rests]
