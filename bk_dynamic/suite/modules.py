"""Python files as syntax trees: the names that each binds, and the files that its imports lead to."""

import ast
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import decode_source
from typing import NamedTuple

from bk_dynamic.injob.python_source import parse_quietly
from bk_dynamic.model import limits
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.suite.folding import fold_functions
from bk_dynamic.suite.ini import IniFiles


class Imported(NamedTuple):
    name: str  # Dotted.
    level: int = 0


class Reassigned(NamedTuple):
    """A name that is bound more than once, or changed in place."""

    nodes: tuple[ast.AST, ...]


Binding = ast.AST | Imported | Reassigned


class Scope:
    """The body of a module or a class."""

    def __init__(self, path: str, body: Sequence[ast.stmt], outer: "Scope | None" = None) -> None:
        self.path, self.outer = path, outer
        self.names: dict[str, Binding] = {}
        self.conditional: set[str] = set()
        self.stars: list[Imported] = []
        self.values: dict[str, object] = {}  # Worked out on demand.
        self._bind_all(body, False)

    def _bind_all(self, body: Sequence[ast.stmt], conditional: bool) -> None:
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.names[node.name] = node
                self.conditional.update([node.name] if conditional else ())
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._bind_import(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    simple = isinstance(target, ast.Name) and not conditional and not isinstance(node, ast.AugAssign)
                    self._bind(target, node.value, simple)
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                if isinstance(call.func, ast.Attribute) and call.func.attr in ("append", "extend", "insert", "remove"):
                    self._bind(call.func.value, call, False)
            elif isinstance(node, ast.Delete):
                self.conditional.update(target.id for target in node.targets if isinstance(target, ast.Name))
            elif not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)):
                if isinstance(node, ast.For):
                    self._bind(node.target, node.iter, False)
                for block in (node, *getattr(node, "handlers", ())):
                    for part in ("body", "orelse", "finalbody"):
                        self._bind_all(getattr(block, part, ()), True)

    def _bind_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                self.names[alias.asname or top] = Imported(alias.name if alias.asname else top)
            elif alias.name == "*":
                self.stars.append(Imported(node.module or "", node.level))
            else:
                self.names[alias.asname or alias.name] = Imported(
                    f"{node.module or ''}.{alias.name}".strip("."), node.level
                )

    def _bind(self, target: ast.expr, value: ast.expr, simple: bool) -> None:
        for name in (node.id for node in ast.walk(target) if isinstance(node, ast.Name)):
            earlier = self.names.get(name)
            if isinstance(earlier, Imported):
                continue  # As in `torch.backends.flag = True`, or a fallback for a missing package.
            if isinstance(earlier, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.conditional.add(name)
            elif simple and earlier is None:
                self.names[name] = value
            else:
                nodes = earlier.nodes if isinstance(earlier, Reassigned) else (earlier,) if earlier else ()
                self.names[name] = Reassigned((*nodes, value))


def _imported_in(body: Sequence[ast.AST]) -> Iterator[Imported]:
    """Each import, within functions too, but not what only a type checker imports."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            yield from (Imported(f"{module}.{alias.name}".strip("."), level) for alias in node.names)
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in (
            getattr(node.test, "id", ""),
            getattr(node.test, "attr", ""),
        ):
            yield from _imported_in(node.orelse)
        elif not isinstance(node, ast.Expr | ast.Assign | ast.Assert | ast.Return):
            for part in ("body", "orelse", "finalbody", "handlers", "cases"):
                yield from _imported_in(getattr(node, part, ()))


class Modules:
    def __init__(self, tree: Tree, inis: IniFiles) -> None:
        self._tree, self._inis, self._has = tree, inis, cache(tree.has)
        self._scopes: dict[str, Scope | None] = {}
        self._released: list[str] = []
        self._found: dict[tuple[str, Imported], tuple[str, list[str]] | None] = {}
        self._wanted: dict[str, list[Imported]] = {}  # What each file that was parsed imports.
        self.imports = cache(self._imports)

    def parse(self, path: str) -> ast.Module:
        """Parses a file, and notes its imports. Raises SyntaxError."""
        data = self._tree.read(path) or b""
        if len(data) > limits.FILE_BYTES:
            raise SyntaxError("the file is too large")
        module = parse_quietly(data, path)
        self._wanted[path] = list(_imported_in(module.body))
        return module

    def scope(self, path: str) -> Scope | None:
        """The names that a module binds.

        They are kept, unlike the trees of test files, which are large and needed once.
        """
        if path not in self._scopes:
            try:
                body = self.parse(path).body
                fold_functions(body, decode_source(self._tree.read(path) or b"").split("\n"))
                self._scopes[path] = Scope(path, body)
            except (SyntaxError, UnicodeError):
                self._scopes[path] = None
        return self._scopes[path]

    @property
    def consulted(self) -> list[str]:
        """The files that something other than their own tests was read from."""
        return [*self._released, *self._scopes]

    def learn_from(self, other: "Modules", is_same: Callable[[str], bool]) -> None:
        self._wanted |= {path: wanted for path, wanted in other._wanted.items() if is_same(path)}

    def release(self) -> None:
        """Frees the syntax trees. Their values point back at their scopes, and the garbage collector is off."""
        for scope in filter(None, self._scopes.values()):
            scope.values.clear()
        self._released += self._scopes
        self._scopes = {}

    def find(self, importer: str, imported: Imported) -> tuple[str, list[str]] | None:
        """The file of this repository that an import leads to, and the names within it."""
        known_as = posixpath.dirname(importer), imported
        if known_as not in self._found:
            self._found[known_as] = next(self._candidates(*known_as), None)
        return self._found[known_as]

    def _imports(self, path: str) -> set[str]:
        if path not in self._wanted:
            with suppress(SyntaxError):
                self.parse(path)
        wanted = self._wanted.get(path, ())
        return {found[0] for imported in wanted if (found := self.find(path, imported)) and len(found[1]) <= 1}

    def _candidates(self, folder: str, imported: Imported) -> Iterator[tuple[str, list[str]]]:
        parts = imported.name.split(".") if imported.name else []
        above = list(folders_up(folder))
        if imported.level:
            roots = above[imported.level - 1 : imported.level]
        else:
            ini = self._inis.nearest(folder)
            extra = [posixpath.normpath(posixpath.join(ini.root or "", path)) for path in ini.pythonpath]
            tops = [each for each in above if not each or not self._has(f"{each}/__init__.py")]
            roots = [*tops, *(path for path in extra if path != "."), "src"]
        for length in range(len(parts), -1 if imported.level else 0, -1):
            for root in roots:
                stem = posixpath.join(root, *parts[:length])
                for path in (f"{stem}/__init__.py", *([f"{stem}.py"] if length else [])):
                    if self._has(path):
                        yield path, parts[length:]
