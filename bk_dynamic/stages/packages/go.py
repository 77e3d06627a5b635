"""What a pattern of Go packages needs: all that `go test` would read for it, under any build tag."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property, partial

from bk_dynamic.model.findings import suggest
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.stages.packages.go_modules import GoModules
from bk_dynamic.stages.packages.go_syntax import read_go_file
from bk_dynamic.stages.packages.graph import Claim, Contents, Language, Node
from bk_dynamic.stages.packages.listing import inside
from bk_dynamic.syntax.globs import name_matches

_C_SOURCES = tuple(f".{ending}" for ending in "c cc cpp cxx m h hh hpp hxx f F for f90 s S sx swig swigcxx".split())
_SOURCES = (".go", ".syso", ".pgo", ".a", ".o", ".so", ".dylib", *_C_SOURCES)
_PASSED_OVER = re.compile(r"(^|/)([._]|testdata(/|$)|vendor/)")  # By the wildcard `...`.
_INCLUDE = re.compile(r'^[ \t/*]*#[ \t]*(?:include|import|embed)[ \t]*["<]([^">\n]+)', re.MULTILINE)
_CGO_LINE = re.compile(r"^[ \t/*]*#cgo[ \t].*", re.MULTILINE)
_CGO_PATH = re.compile(r"""(?:\s-[IL] *(?:\$\{SRCDIR\}/?)?|\$\{SRCDIR\}/?|\s(?=\.\.?/))([^\s"']*)""")
_MODULE_FILES = ("go.mod", "go.sum", "vendor/modules.txt")
_WORK_FILES = ("go.work", "go.work.sum")


class GoPackages(Language):
    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._modules = GoModules(tree, self._listing)

    def mistake(self, pattern: str) -> str | None:
        if self.packages(pattern):
            return None
        folder = inside("", pattern.removesuffix("/..."))
        if folder is None:
            return "leaves the repository; start it at the root, as in ./services/api/..."
        if any(file.endswith(".go") for file in self._tree.files(folder)):
            if not files_below(self._tree.committed, folder):
                return "matches no Go package that git knows; add its files to git"
            if pattern.endswith("..."):
                return "matches no Go package, since `...` stops at another go.mod; name that module's folder"
            return f"matches no Go package; write ./{posixpath.join(folder, '...')} for those below it"
        near = [f"./{each}" for each in self._folders[:5000]]
        return f"matches no Go package{suggest(f'./{folder}', near, 'name folders from the root, as in ./api/...')}"

    def contents(self, node: Node) -> Contents:
        if node.kind in ("package", "tests"):
            return self._of_package(node.name, node.kind == "tests")
        readers = {
            "pattern": self._of_pattern,
            "public": self._of_public,
            "module": self._of_module,
            "main": self._of_main,
            "work": self._of_work,
        }
        return readers[node.kind](node.name)

    def _find_packages(self, pattern: str) -> list[str]:
        return [folder for path in self._as_paths(pattern) for folder in self._packages_at(path)]

    def _packages_at(self, path: str) -> list[str]:
        if "..." not in path:
            return [path] if self._sources(self._tree.link_target(path) if path else "") else []
        base = _base_of(path)
        candidates = [base, *files_below(self._folders, base)] if base else self._folders
        return [folder for folder in candidates if self._matches(path, folder) and self._sources(folder)]

    def _as_paths(self, pattern: str) -> list[str]:
        """A pattern as those from the root, though it may be written as an import path."""
        is_import = not pattern.startswith(".") and "." in pattern.partition("/")[0].replace("...", "")
        paths = list(self._modules.paths_of(pattern)) if is_import else []
        return [path for path in paths or [inside("", pattern)] if path is not None]

    def _matches(self, path: str, folder: str) -> bool:
        """Whether a pattern with `...` matches. As in Go, it stops at another module, unless there is a go.work."""
        base, wildcards = _base_of(path), path.replace("...", "*")
        if not (name_matches(wildcards, folder) or folder == path.removesuffix("/...")):
            return False
        if _PASSED_OVER.search(folder[len(base) :]):
            return False
        module = self._modules.of(base)
        return module in (None, self._modules.of(folder)) or self._modules.work_above(base) is not None

    def _of_pattern(self, pattern: str) -> Contents:
        paths, folders = self._as_paths(pattern), self.packages(pattern)

        def is_of_a_former_package(path: str, file: str) -> bool:
            folder = posixpath.dirname(posixpath.join(_base_of(path), file))
            if not file.endswith(".go") or self._sources(folder):
                return False
            return self._matches(path, folder) if "..." in path else folder == path

        modules = {self._modules.of(folder) for folder in (*map(_base_of, paths), *folders)}
        needs = [Node("tests", folder) for folder in folders]
        needs += sorted(Node("main", module) for module in modules if module is not None)
        return Contents(needs, [Claim(_base_of(path), partial(is_of_a_former_package, path)) for path in paths])

    def _of_package(self, folder: str, tests: bool) -> Contents:
        """A package, or its tests. Only those that a pattern names are tested, so importers need only the package."""
        module = self._modules.of(folder)
        if tests:
            needs, claims = [Node("package", folder)], [Claim(folder, _is_test)]
        else:
            needs = [] if module is None else [Node("module", module)]
            claims = [Claim(folder, _is_part_of_package)]
        if self._tree.links and (target := self._tree.link_target(folder or ".")) not in (folder, "."):
            needs.append(Node("tests" if tests else "package", target))
        names = [name for name in self._sources(folder) if name.endswith("_test.go") == tests]
        texts = {path: self._tree.read(path) for path in (f"{folder}/{name}" if folder else name for name in names)}
        unreadable = [] if any(texts.values()) else list(texts)  # A file that is missing by itself was deleted.
        imports: dict[str, None] = {}
        for path, data in texts.items():
            if data is not None and (source := read_go_file(data)):
                imports |= dict.fromkeys(source.imports)
                claims += [Claim(folder, partial(_is_embedded, pattern)) for pattern in source.embeds]
            elif data is not None:
                unreadable.append(path)
        needs += [Node("package", each) for path in imports for each in self._modules.resolve(path, module)]
        if module is not None and any(self._modules.may_import_back(path, module) for path in imports):
            needs += [Node("public", each) for each in self._modules.released_within_reach(module)]
        if not tests and ("C" in imports or any(name.endswith(_C_SOURCES) for name in self._names(folder))):
            claims += map(Claim, self._c_files(folder))
        fault = self._listing.why_unreadable(unreadable[0]) if unreadable else ""
        if names and module is None:
            fault = f"{folder or 'the root'} has no go.mod in or above it"
        return Contents(needs, claims, folder or ".", fault)

    def _of_public(self, module: str) -> Contents:
        """The packages of a module that one outside the repository may import."""
        folders = [each for each in self.packages(f"./{module}/...") if self._modules.of(each) == module]
        needs = [Node("package", each) for each in folders if "internal" not in each[len(module) :].split("/")]
        return Contents(needs, label="a module outside the repository")

    def _c_files(self, folder: str) -> set[str]:
        """What a package's C and assembly include, at any depth, and what its #cgo lines name."""
        waiting = [posixpath.join(folder, name) for name in self._names(folder) if name.endswith((".go", *_C_SOURCES))]
        lines = [line for file in waiting for line in _CGO_LINE.findall(self._text(file))]
        written = (inside(folder, each) for line in lines for each in _CGO_PATH.findall(line))
        named = {path for path in written if path is not None}
        found: set[str] = set()
        for file in waiting:
            for name in _INCLUDE.findall(self._text(file)):
                for path in filter(None, (inside(each, name) for each in (posixpath.dirname(file), folder, *named))):
                    if path not in found and self._listing.has_file(path):
                        waiting.append(path)
                    found.add(path)
        return found | {path for path in named if path not in folders_up(folder)}

    def _of_module(self, folder: str) -> Contents:
        def is_its_own(file: str) -> bool:
            """Whether it is one of the module's files, or a deleted go.mod whose packages the module has taken over."""
            was_nested = file.endswith("/go.mod") and not self._listing.has_file(posixpath.join(folder, file))
            return file in _MODULE_FILES or was_nested

        return Contents([], [Claim(folder, is_its_own)], fault=self._fault_of(posixpath.join(folder, "go.mod")))

    def _of_main(self, module: str) -> Contents:
        """The module in which Go is run. Each module that it replaces or works with has a say in the versions."""
        named = self._modules.named_by(posixpath.join(module, "go.mod"))
        needs = [Node("module", folder) for folder in (module, *named)]
        if (work := self._modules.work_above(module)) is not None:
            needs.append(Node("work", work))
        work_files = (posixpath.join(folder, name) for folder in folders_up(module) for name in _WORK_FILES)
        return Contents(needs, list(map(Claim, work_files)))

    def _of_work(self, folder: str) -> Contents:
        file = posixpath.join(folder, "go.work")
        needs = [Node("main", each) for each in self._modules.named_by(file)]
        return Contents(needs, [Claim(posixpath.join(folder, "vendor/modules.txt"))], fault=self._fault_of(file))

    def _fault_of(self, file: str) -> str:
        is_unreadable = self._listing.has_file(file) and self._modules.read(file) is None
        return self._listing.why_unreadable(file) if is_unreadable else ""

    def _names(self, folder: str) -> list[str]:
        return self._listing.names.get(folder, [])

    def _sources(self, folder: str) -> list[str]:
        return [name for name in self._names(folder) if name.endswith(".go") and name[0] not in "._"]

    def _text(self, file: str) -> str:
        return (self._tree.read(file) or b"").decode("utf-8-sig", "replace")

    @cached_property
    def _folders(self) -> list[str]:
        return sorted(filter(self._sources, self._listing.names))


def _base_of(path: str) -> str:
    """The folder below which a pattern matches."""
    return path.partition("...")[0].rpartition("/")[0] if "..." in path else path


def _is_test(file: str) -> bool:
    return file.endswith("_test.go") and "/" not in file


def _is_part_of_package(file: str) -> bool:
    if "/" in file or file == "testdata":
        return file.partition("/")[0] == "testdata"
    return file.endswith(_SOURCES) and not file.endswith("_test.go")


def _is_embedded(pattern: str, file: str) -> bool:
    """Whether the pattern matches the file, or a folder above it."""
    wanted, names = re.sub(r"\\(.)", "?", pattern).replace("[^", "[!").split("/"), file.split("/")
    return len(names) >= len(wanted) and all(map(fnmatchcase, names, wanted))
