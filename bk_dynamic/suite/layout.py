"""Where a job's paths lie in the repository, and pytest's settings there. No Python is parsed for these."""

import posixpath
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

from bk_dynamic.model.inputs import Tree
from bk_dynamic.suite.ini import IniFiles
from bk_dynamic.syntax.shell.expansion import START, UNKNOWN

if TYPE_CHECKING:
    from bk_dynamic.suite.modules import Modules


class Layout:
    def __init__(self, tree: Tree, container_paths: Mapping[str, str]) -> None:
        self.tree, self.inis = tree, IniFiles(tree)
        mounts = [(inside.rstrip("/"), outside) for inside, outside in {**container_paths, START: "."}.items()]
        self._mounts = sorted(mounts, key=lambda pair: -len(pair[0]))
        self.locate = cache(self._locate)

    @cached_property
    def modules(self) -> "Modules":
        from bk_dynamic.suite.modules import Modules

        return Modules(self.tree, self.inis)

    @cached_property
    def conftests(self) -> list[str]:
        return conftests_among(self.tree.files())

    def _locate(self, folder: str, path: str = ".") -> str | None:
        """The repository's name for a path in the job, or None if that cannot be told. The root is empty text."""
        joined = posixpath.join(folder, path)
        if UNKNOWN in joined or path.startswith("~"):
            return None
        joined = posixpath.normpath(joined)
        for inside, outside in self._mounts:
            if f"{joined}/".startswith(f"{inside}/"):
                joined = posixpath.normpath(f"{outside}/{joined[len(inside) :]}".lstrip("/") or ".")
                break
        return None if joined.startswith(("/", "../")) or joined == ".." else "" if joined == "." else joined

    def read_script(self, path: str) -> str | None:
        located = self.locate(".", path)
        data = self.tree.read(located) if located and not located.endswith(".py") else None
        return None if data is None or b"\0" in data else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def own_options(self) -> dict[str, bool]:
        """The options that conftest.py files add, each with whether it takes a value."""
        texts = ((self.tree.read(file) or b"").decode(errors="replace") for file in self.conftests)
        calls = (call for text in texts for call in text.split("addoption(")[1:])
        named = ((re.match(r"""\s*(?:["']-\w["'],\s*)?["'](--[\w-]+)""", call), call) for call in calls)
        flag = r"""action\s*=\s*["'](store_(true|false|const)|count)"""
        return {match[1]: not re.search(flag, call.partition("\ndef ")[0]) for match, call in named if match}


def conftests_among(files: list[str]) -> list[str]:
    return [file for file in files if file.endswith("/conftest.py") or file == "conftest.py"]
