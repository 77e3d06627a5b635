"""Lists of changed files, as people type them and as git prints them."""

import codecs
import posixpath
import re

from bk_dynamic.gather.joined_names import names_in_json, names_on_line
from bk_dynamic.gather.patches import PatchError, is_patch, patched_files, unquoted
from bk_dynamic.model import limits
from bk_dynamic.model.findings import Finding, MistakesError, Place
from bk_dynamic.model.inputs import Tree
from bk_dynamic.syntax.text import decode

_LETTER = r"[ACDMRTUX]\d{0,3}"
_SHORT_STATUS = re.compile(r"(?:[ MADRCUT?!]{2}|[MADRCUT]) +(\S.*)")
_PLAIN_LIST = re.compile(r"[\w./@+=\n-]*[\w\n]")
# `git diff --name-status -z` starts with a letter and a NUL, as UTF-16 does. It is UTF-8.
_LETTER_AND_NUL = re.compile(rb"(?:[^\0]\0){1,3}(?:[^\0]{2}|\Z)")
_FOR_PEOPLE = re.compile(
    r"On branch |HEAD detached |commit [0-9a-f]{40}| *\S.* \| +(\d+ [-+]*|Bin .*)$|(fatal|usage): "
)


def read_changed_files(data: bytes, source: str, root: str, tree: Tree) -> list[str]:
    """From a patch or a list. Raises MistakesError."""
    text = decode(codecs.BOM_UTF8 + data if _LETTER_AND_NUL.match(data) else data, source, limits.BULK_BYTES, "replace")
    text = re.sub(r"\x1b\[[\d;]*m", "", text if "\n" in text else text.replace("\r", "\n"))
    try:
        if is_patch(text):
            return patched_files(text)
        if _PLAIN_LIST.fullmatch(text) and not _has_odd_parts(text):
            return text.split()  # As git prints names: nothing to unquote, strip or normalise.
        return [file for line, name in _names(text, tree) for file in _in_repository(name, line, root, tree)]
    except PatchError as error:
        raise MistakesError([Finding(Place(source, error.line), "bad-diff", str(error))]) from None


def _has_odd_parts(text: str) -> bool:
    """Whether a line is empty, or has a part between slashes that is empty, `.` or `..`."""
    parts = "/" + text.removesuffix("\n").replace("\n", "/") + "/"
    return "//" in parts or "/./" in parts or "/../" in parts


def _names(text: str, tree: Tree) -> list[tuple[int, str]]:
    if (listed := names_in_json(text)) is not None:
        return [(1, name) for name in listed]
    if "\0" in text:
        items = [item for item in text.rstrip("\n").split("\0") if item]
        with_status = items and re.fullmatch(_LETTER, items[0])
        short = items and re.match(r"[ MADRCUT?]{2} ", items[0])
        items = [re.sub(r"^[ MADRCUT?]{2} ", "", item) if short else item for item in items]
        return [(1, item) for item in items if not (with_status and re.fullmatch(_LETTER, item))]
    lines = [
        (n, line.rstrip()) for n, line in enumerate(text.split("\n"), 1) if line.strip() and not re.match("##? ", line)
    ]
    is_status = all(_SHORT_STATUS.fullmatch(line) for _, line in lines) and any(
        line[:2].strip() and line[2] == " " for _, line in lines
    )
    names = []
    for number, line in lines:
        if _FOR_PEOPLE.match(line):
            raise PatchError(number, "this is not a path; pass the output of `git diff --name-only`, or a patch")
        if "\ufffd" in line:
            raise PatchError(number, "this path is not valid UTF-8; save the list as UTF-8")
        from_git = [unquoted(name.strip()) for name in _beside_status(line, is_status)]
        names += [(number, name) for name in from_git or names_on_line(line.strip(), number, tree)]
    return names


def _beside_status(line: str, is_status: bool) -> list[str]:
    if is_status and (match := _SHORT_STATUS.fullmatch(line)):
        return match[1].split(" -> ")
    if match := re.fullmatch(rf"(?::\d+ \d+ \w+ \w+ )?{_LETTER}\t(.+)", line):
        return match[1].split("\t")
    if match := re.fullmatch(r"[-\d]+\t[-\d]+\t(.+)", line):  # --numstat, where a rename is dir/{old => new}.
        moved = re.fullmatch(r"(.*)\{(.*) => (.*)\}(.*)", match[1])
        return [moved[1] + part + moved[4] for part in moved.group(2, 3)] if moved else match[1].split(" => ")
    return []


def _in_repository(name: str, line: int, root: str, tree: Tree) -> list[str]:
    if "\\" in name and not tree.has(name):
        name = name.replace("\\", "/")
    path = posixpath.normpath(name.removeprefix(root.rstrip("/") + "/") or ".")
    if path.startswith("/") or path.split("/")[0] == ".." or re.match("[A-Za-z]:/", path):
        raise PatchError(line, f"{name} is outside the repository; start each path at its root")
    if name.endswith("/") or path == ".":
        return tree.files("" if path == "." else path) or [path]
    return [path]
