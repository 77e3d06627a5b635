"""The files that say how the tests' environment is made: requirements, the project's settings, and build scripts."""

import ast
import configparser
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from fnmatch import translate
from typing import Any

from bk_dynamic.reuse_tests.sources import Code
from bk_dynamic.syntax.shell.commands import Command

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_SETTINGS_NAMES = (
    "*requirements*.txt *requirements*.in *constraints*.txt *.lock pylock*.toml conda-lock.yml Pipfile "
    "environment*.yml environment*.yaml .python-version pyproject.toml setup.py setup.cfg tox.ini "
    "pytest.ini .pytest.ini pytest.toml .pytest.toml"
).split()
_SETTINGS = re.compile("|".join(map(translate, _SETTINGS_NAMES)))
_LINTERS = frozenset(
    "autoflake autopep8 bandit basedpyright black blue check-manifest codespell darglint deptry docformatter flake8 "
    "importlinter interrogate isort mdformat mypy pycln pycodestyle pydantic-mypy pydoclint pydocstyle pylint "
    "pymarkdown pyrefly pyright pytype refurb ruff tomlsort ty typos ufmt usort vulture yapf yapfignore".split()
)
_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "pdm_build.py", "build.py")
_BUILDERS = re.compile(r"(\b(pip[\d.]*|uv|poetry|pdm|hatch|pyproject-build)|-m build)\b")


def is_settings(path: str) -> bool:
    folder, name = posixpath.split(path)
    in_requirements = name.endswith((".txt", ".in")) and posixpath.basename(folder) == "requirements"
    return in_requirements or bool(_SETTINGS.match(name))


def settings_over(tests: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Pick those paths that are requirements or settings, at or above one of these test files."""
    candidates = list(filter(is_settings, paths))
    folders = set(map(posixpath.dirname, tests)) if candidates else set()
    above = {"/".join(parts[:end]) for parts in (each.split("/") for each in folders) for end in range(len(parts) + 1)}
    above |= {"", *(posixpath.join(folder, "requirements") for folder in ("", *above))}
    return [path for path in candidates if posixpath.dirname(path) in above]


def differs_only_for_linters(path: str, before: bytes | None, now: bytes | None) -> bool:
    name = posixpath.basename(path)
    if before is None or now is None or name not in ("pyproject.toml", "setup.cfg", "tox.ini"):
        return False
    tables = _toml_tables if name.endswith(".toml") else _ini_sections
    try:
        return tables(before.decode()) == tables(now.decode())
    except (ValueError, RecursionError, configparser.Error):
        return False


def _toml_tables(text: str) -> dict[str, Any]:
    document: dict[str, Any] = tomllib.loads(text)
    tools = document.get("tool", {})
    kept = {name: table for name, table in tools.items() if name not in _LINTERS} if isinstance(tools, dict) else tools
    return document | {"tool": kept}


def _ini_sections(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    tool = {name: re.split(r"[-.:]", name.removeprefix("tool:"))[0] for name in parser}  # As in [mypy-torch.*].
    return {name: dict(parser[name]) for name in parser if _LINTERS.isdisjoint([name, tool[name]])}


def build_code(commands: Iterable[Command], code: Code) -> set[str]:
    """Find the modules that these commands may run to build a package. Build isolation hides that from the recorder."""
    found: set[str] = set()
    for command in (each for each in commands if _BUILDERS.search(" ".join(each.words[:3]))):
        given = [word.partition("[")[0] for word in command.words[1:]]
        given += [] if "install" in given and any(word.startswith("pip") for word in command.words[:3]) else ["."]
        for word in given:  # A word that is not known, or is absolute, may be the repository itself.
            is_plain = word.isprintable() and not word.startswith("/") and command.folder.isprintable()
            folder = posixpath.normpath(posixpath.join(command.folder, word)) if is_plain else "."
            scripts = (posixpath.normpath(f"{folder}/{name}") for name in _BUILD_SCRIPTS)
            found |= _with_all_that_they_use([path for path in scripts if path in code.files], folder, code)
    return found


def _with_all_that_they_use(scripts: list[str], folder: str, code: Code) -> set[str]:
    found, left = set(scripts), list(scripts)
    while left:
        path = left.pop()
        try:
            more = set(_used_by(code.outline(path).tree, path, folder, code.files)) - found
        except SyntaxError:
            continue
        found |= more
        left += more
    return found


def _used_by(tree: ast.AST, path: str, folder: str, files: Collection[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        roots, names = [folder, f"{folder}/src", posixpath.dirname(path) or "."], []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            roots = [posixpath.join(path, *[".."] * node.level)] if node.level else roots
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names = [node.value] if re.fullmatch(r"\w+(\.\w+)+", node.value) else []  # As after `python -m`.
            scripts = set(re.findall(r"[\w-]+\.py\b", node.value)) - {"__init__.py"}
            yield from (file for file in (files if scripts else ()) if posixpath.basename(file) in scripts)
        for parts in (name.strip(".").split(".") for name in names):
            stems = (posixpath.join(root, *parts[: end + 1]) for root in roots for end in range(len(parts)))
            modules = (posixpath.normpath(stem + end) for stem in stems for end in (".py", "/__init__.py"))
            yield from (module for module in modules if module in files)
