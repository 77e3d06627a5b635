"""The files that a pytest command collects."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from typing import NamedTuple

from bk_dynamic.suite.ini import Ini, matches_path
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument


class Target(NamedTuple):
    path: str  # A file or a folder of the repository.
    names: tuple[str, ...] = ()  # What follows `::`.
    doubt: str = ""
    guessed: bool = False  # The command's text does not say that this is the path.


def resolve_target(argument: Argument, folder: str, suite: Suite) -> list[Target]:
    """The files and folders that an argument names, if any are in the repository."""
    written, bracket, case = argument.text.partition("[") if "::" in argument.text else (argument.text, "", "")
    path, *names = written.split("::")
    parts = (*names[:-1], names[-1] + bracket + case) if names else ()
    located = suite.locate(folder, path)
    doubt = "part of a node id is in a variable" if UNKNOWN in "".join(parts) else ""
    if located is not None and (not located or suite.tree.has(located)):
        return [Target(located, () if doubt else parts, doubt)]
    if located is not None and argument.glob:
        return [Target(found) for found in _glob(located, suite)]
    if UNKNOWN in path:
        start = suite.locate(folder, posixpath.dirname(path.partition(UNKNOWN)[0]) or ".")
        doubt = "a path is in a variable"
        if path.endswith(UNKNOWN) and path.count(UNKNOWN) == 1:
            return [Target(start or "", doubt=doubt, guessed=True)]
        return _ending_in(path.removeprefix(f"{UNKNOWN}/").replace(UNKNOWN, "*"), suite, doubt)
    if located is None:
        return _ending_in(path, suite, "its folder is not known; `container_paths` in the config may say")
    found = _ending_in(path, suite, f"{located} does not exist, so the job's folder may be another")
    return [target._replace(guessed=False) for target in found]


def _glob(pattern: str, suite: Suite) -> list[str]:
    """Expands a glob as the shell does, where `**` is `*`."""
    parts = pattern.split("/")
    fixed = next((index for index, part in enumerate(parts) if re.search(r"[*?\[]", part)), len(parts))
    wanted = [re.compile(("" if part.startswith(".") else r"(?!\.)") + translate(part)) for part in parts]
    starts = {tuple(file.split("/")[: len(parts)]) for file in suite.below("/".join(parts[:fixed]))}
    found = (start for start in starts if len(start) == len(parts) and all(map(re.Pattern.match, wanted, start)))
    return sorted(map("/".join, found))


def _ending_in(path: str, suite: Suite, doubt: str) -> list[Target]:
    """Where the folder is unknown, each place in the repository that the path could mean."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    while parts:
        ends_so = re.compile(translate("*/" + "/".join(parts))).match
        places = [place for place in suite.places if ends_so(f"/{place}")]
        if places or not path.startswith("/"):
            is_one_place = len(places) == 1 and "*" not in path
            return [Target(place, doubt=doubt, guessed=not is_one_place) for place in sorted(places)]
        parts.pop(0)
    return [Target("", doubt=doubt, guessed=True)]


class Ignores(NamedTuple):
    paths: frozenset[str]
    globs: tuple[str, ...]


def collected_files(target: Target, ignores: Ignores, ini: Ini, suite: Suite) -> Iterable[tuple[str, str]]:
    """Each file, with any doubt. pytest never ignores a path that it was given, only what lies below one."""
    if target.path.endswith(".py"):
        return [(target.path, "")]
    known_as = target.path, ignores, ini
    if known_as not in suite.collections:
        suite.collections[known_as] = _walk(target.path, ignores, ini, suite)
    return suite.collections[known_as]


def _walk(top: str, ignores: Ignores, ini: Ini, suite: Suite) -> list[tuple[str, str]]:
    verdicts: dict[str, str | None] = {top: ""}  # None is left out.

    def verdict(path: str, is_folder: bool) -> str | None:
        if path not in verdicts:
            parent = path.rpartition("/")[0]
            above, by_conftest = verdict(parent, True), suite.ignored_in(parent)
            patterns = (*ignores.globs, *(by_conftest or ()))
            left_out = (
                above is None
                or path in ignores.paths
                or (patterns and any(fnmatchcase(path, each) for each in patterns))
            )
            if left_out or (is_folder and matches_path(ini.norecursedirs, path)):
                verdicts[path] = None
            else:
                verdicts[path] = "code in a conftest.py sets collect_ignore" if by_conftest is None else above
        return verdicts[path]

    found = ((file, verdict(file, False)) for file in suite.test_files(top, ini.python_files))
    return [(file, doubt) for file, doubt in found if doubt is not None]
