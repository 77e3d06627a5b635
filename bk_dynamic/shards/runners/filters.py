"""The runners that read their arguments as filters on a test file's path, and not as its name.

jest and Playwright read regular expressions, so `app/(shop)/a.spec.js` matches nothing. They and vitest also take any
file whose path holds an argument, in any case of letters, so `src/a.test.js` runs `admin/src/a.test.js` too.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from bk_dynamic.model.documents import dig
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree

Filtering = Literal["jest", "playwright", "vitest"]
JEST_BY_PATH = "--runTestsByPath"

_WORD_ENDS = r"(?:\.[cm]?js|\.cmd|@\S+)?(?= |$)"
_RUNNERS: dict[Filtering, re.Pattern[str]] = {
    "jest": re.compile(rf"(?:^|[ /])(?:jest|(?:react-scripts|craco|react-app-rewired) test){_WORD_ENDS}"),
    "playwright": re.compile(rf"(?:^|[ /@])playwright(?:/test)?(?:/cli)?{_WORD_ENDS} test(?= |$)"),
    "vitest": re.compile(rf"(?:^|[ /])vitest{_WORD_ENDS}"),
}
_PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_TAKES_PATHS = re.compile(rf"{JEST_BY_PATH}|--run-tests-by-path|--findRelatedTests|\bvitest related\b")
_MOST_SCRIPTS = 4  # Of package.json, each calling the next.
_PROJECT_FILE = re.compile(r"package\.json|vite(st)?\.config\.\w+")


def filtering_runner(words: Sequence[str], folder: str, tree: Tree) -> Filtering | None:
    """Return the runner that a command starts, itself or by a script of package.json, if it reads filters."""
    for _ in range(_MOST_SCRIPTS):
        text = " ".join(words)
        if _TAKES_PATHS.search(text):
            return None
        if found := next((runner for runner, pattern in _RUNNERS.items() if pattern.search(text)), None):
            return found
        script = _package_script(words, folder, tree) or ""
        words = re.split(r"&&|;", script)[-1].split()  # The arguments go to its last command.
    return None


def passes_a_flag(words: Sequence[str]) -> bool:
    """Whether a flag among a command's last arguments surely reaches the runner as one. npm may take it itself."""
    return not any(word == "--" or posixpath.basename(word) in _PACKAGE_MANAGERS for word in words)


def _package_script(words: Sequence[str], folder: str, tree: Tree) -> str | None:
    """Return the script of package.json that a command such as `npm test` or `yarn --cwd web e2e` runs."""
    names = [posixpath.basename(word) for word in words]
    start = next((index for index, name in enumerate(names) if name in _PACKAGE_MANAGERS), None)
    if start is None or {"exec", "dlx", "x"} & set(words[start : start + 2]):
        return None
    rest = [part for word in words[start + 1 :] for part in word.split("=")]
    named = [posixpath.normpath(posixpath.join(folder, word)) for word in rest[:6]]
    for package in [*named, *folders_up(folder)]:
        with suppress(ValueError, RecursionError):
            scripts = dig(json.loads(tree.read(posixpath.join(package, "package.json")) or b"null"), "scripts")
            if isinstance(scripts, dict) and (name := next((word for word in rest if word in scripts), None)):
                return str(scripts[name])
    return None


def as_patterns(names: Sequence[str]) -> list[str]:
    """Return regular expressions that match the paths that end with these names."""
    endings = (re.sub(r"^(\.\.?/)+", "", name) for name in names)
    return ["/" + re.sub(r"[\\^$.*+?()\[\]{}|]", r"\\\g<0>", ending).replace("\n", r"\n") + "$" for ending in endings]


def look_alikes(files: Sequence[str], start: str, runner: Filtering, tree: Tree) -> Iterator[tuple[str, str]]:
    """Yield each pair of files of which the first, as an argument, would make the runner take the second too."""
    yield from _contained({file: file.removeprefix(f"{start}/") for file in files}, whole_parts=runner != "vitest")
    if runner == "vitest":  # It compares paths from the folder of each project as well.
        settings = (file for file in tree.committed if _PROJECT_FILE.fullmatch(posixpath.basename(file)))
        projects = set(map(posixpath.dirname, settings))
        names: dict[str, dict[str, str]] = {}
        for file in files:
            for project in projects.intersection(folders_up(posixpath.dirname(file))) - {start}:
                names.setdefault(project, {})[file] = file.removeprefix(f"{project}/")
        for own in names.values():
            yield from _contained(own, whole_parts=False)


def _contained(names: dict[str, str], whole_parts: bool) -> Iterator[tuple[str, str]]:
    """Yield the pairs of files whose first name is within the second: with `whole_parts`, as its last parts."""
    by_name: dict[str, list[str]] = {}
    for file, name in names.items():
        by_name.setdefault(name.lower(), []).append(file)
    lengths = {len(name) for name in by_name}
    extensions = {posixpath.splitext(name)[1] for name in by_name}
    for file, name in names.items():
        path = (file if whole_parts else name).lower()
        if whole_parts:
            pieces = {path, *(path[slash.end() :] for slash in re.finditer("/", path))}
        else:
            ends = {found.end() for each in extensions for found in re.finditer(re.escape(each), path)}
            pieces = {path[max(end - length, 0) : end] for end in ends for length in lengths}
        yield from ((other, file) for piece in pieces for other in by_name.get(piece, ()) if other != file)
