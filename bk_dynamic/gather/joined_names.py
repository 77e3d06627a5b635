"""Changed files that do not come one to a line: a JSON array, or names joined by spaces or commas.

Read as one name they would match no step, and the plan would look as if nothing had to run.
"""

import json
import posixpath
import re

from bk_dynamic.gather.patches import QUOTED, PatchError, unquoted
from bk_dynamic.model.inputs import Tree

# A name may start with a bracket too, as `[id]/page.tsx` does.
_STARTS_AS_JSON = re.compile(r"""\s*[\[{]\s*(?:["'\[{]|[\]}]\s*\Z)""")
_PART = re.compile(rf"{QUOTED}|'[^']*'(?![^\s,;|])|[^\s,;|]+")
_EXTENSION = re.compile(r"\.[A-Za-z]\w*\Z")


def names_in_json(text: str) -> list[str] | None:
    """None if the text is no JSON."""
    if not _STARTS_AS_JSON.match(text):
        return None
    fix = "give a JSON array of paths, or one path on each line"
    try:
        names = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PatchError(getattr(error, "lineno", 1), f"this starts as JSON but cannot be read as it; {fix}") from None
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise PatchError(1, f"this JSON holds something other than paths; {fix}")
    return names


def names_on_line(line: str, number: int, tree: Tree) -> list[str]:
    """A name may hold spaces and commas, and a deleted file is not in the tree, so some lines can be read two ways."""
    parts = _PART.findall(line)
    if parts == [line] and line[0] != "'":
        return [unquoted(line)]
    if tree.has(line):
        return [line]
    names = [part[1:-1] if part[0] == part[-1] == "'" else unquoted(part) for part in parts]
    if names and all(name != part or _is_whole_path(name, tree) for name, part in zip(names, parts, strict=True)):
        return names
    if any(map(_EXTENSION.search, names[:-1])) or any(_starts_a_path(name, names[0], tree) for name in names[1:]):
        fix = "put each path on a line of its own, or this one in double quotes"
        raise PatchError(number, f"this may be one path or several; {fix}")
    return [line]


def _is_whole_path(name: str, tree: Tree) -> bool:
    folder = posixpath.dirname(name)
    return tree.has(name) or bool(folder and _EXTENSION.search(name) and tree.has(folder))


def _starts_a_path(name: str, first: str, tree: Tree) -> bool:
    top = name.partition("/")[0]
    return tree.has(top) or first.startswith(f"{top}/")
