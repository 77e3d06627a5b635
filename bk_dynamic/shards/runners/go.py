"""Go's packages: those that a plan can see, and how a job is given its own for `{{packages}}`."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache

from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.shards.job_code import job_files

STAND_IN = "bk-dynamic-packages"  # The word that injob/go_packages.sh replaces.
LAUNCHER = 'sh "$$BK_DYNAMIC_GO" '  # Goes in front of the Go command.
_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
_IGNORED_BY_GO = re.compile(r"(^|/)([._][^/]*|testdata/|vendor/)")


def import_paths(files: Iterable[str], tree: Tree) -> dict[str, str]:
    """Return the import path of each .go file's package, going by the nearest go.mod."""

    @cache
    def module_in(folder: str) -> str | None:
        text = (tree.read(posixpath.join(folder, "go.mod")) or b"").decode("utf-8-sig", "replace")
        return match[1] if (match := _MODULE.search(text)) else None

    paths = {}
    for file in (file for file in files if file.endswith(".go")):
        folder = posixpath.dirname(file)
        if (root := next((each for each in folders_up(folder) if module_in(each)), None)) is not None:
            paths[file] = f"{module_in(root)}/{folder.removeprefix(root).lstrip('/')}".rstrip("/")
    return paths


def one_file_per_package(tree: Tree, start: str) -> list[str]:
    """Return a file of each package that `./...` may mean in a folder: first a test of each that has tests.

    It only guides the split. The job asks Go, which also knows about tags and generated code.
    """
    below = files_below(sorted(tree.committed), start)
    other_modules = {posixpath.dirname(file) for file in below if posixpath.basename(file) == "go.mod"} - {start}
    if tree.has(posixpath.join(start, "go.work")) and not tree.has(posixpath.join(start, "go.mod")):
        other_modules = set()  # At the top of a workspace, the packages are those of its modules.
    chosen: dict[str, str] = {}
    for file in sorted(below, key=lambda file: not has_tests(file)):
        folder = posixpath.dirname(file)
        is_seen = file.endswith(".go") and not _IGNORED_BY_GO.search(file.removeprefix(start))
        if is_seen and other_modules.isdisjoint(folders_up(folder)):
            chosen.setdefault(folder, file)
    return list(chosen.values())


def has_tests(file: str) -> bool:
    return file.endswith("_test.go")


def launcher_script(shards: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines that follow injob/runner.sh, and write the script that LAUNCHER starts."""
    planned = [[package for shard in shards[1:] for package in shard], *shards[1:]]
    lines = ["BK_DYNAMIC_GO=$(mktemp) && export BK_DYNAMIC_GO || exit 1", "case $bk_dynamic_index in"]
    for index, packages in enumerate(planned):
        settings = f"is_first={int(index == 0)} planned=" + shlex.quote("\n".join(packages))
        lines.append(f"{index}) printf '%s\\n' {shlex.quote(settings)} ;;")
    script = job_files()["go_packages.sh"]
    return [*lines, 'esac >"$BK_DYNAMIC_GO"', "cat >>\"$BK_DYNAMIC_GO\" <<'BK_DYNAMIC_END'", script, "BK_DYNAMIC_END"]
