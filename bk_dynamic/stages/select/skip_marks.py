"""Whether a change to a test file does nothing but skip tests. In doubt, it does more."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bk_dynamic.injob.python_source import parse_quietly
from bk_dynamic.model import limits
from bk_dynamic.model.inputs import Tree

_Owner = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_SKIP, _SKIP_IF, _SKIP_NOW = "pytest.mark.skip", "pytest.mark.skipif", "pytest.skip"


class _Skip(NamedTuple):
    position: int  # Counted in what is left of the file, so that a skip that moves is not the same skip.
    text: str


def only_skips_added(files: Iterable[str], base: Tree, head: Tree) -> bool:
    return all(file.endswith(".py") and only_adds_skips(base.read(file), head.read(file)) for file in files)


def only_adds_skips(before: bytes | None, after: bytes | None) -> bool:
    """Whether an edit only adds skips. `before` is None for a new file, and `after` for a deleted one."""
    if after is None or max(len(after), len(before or b"")) > limits.FILE_BYTES:
        return False
    try:
        new = parse_quietly(after)
        if _reuses_pytestmark(new):
            return False
        if before is None:
            return _is_skipped(new) and _can_be_evaluated([mark for mark in _marks(new) if _is_skip(mark)], new)
        return _compare(parse_quietly(before), new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _compare(old: ast.Module, new: ast.Module) -> bool:
    """The two must be the same code once the skips are taken out."""
    skipped = {index for index, owner in enumerate(_owners(new)) if _is_skipped(owner)}
    context = ast.Module(list(new.body), [])
    was, now = _Stripper(old, skipped), _Stripper(new, skipped)
    if ast.dump(was.rest) != ast.dump(now.rest) or Counter(was.skips) - Counter(now.skips):
        return False
    added = Counter(now.skips) - Counter(was.skips)
    return bool(added) and _can_be_evaluated([now.nodes[skip] for skip in added], context)


class _Stripper(ast.NodeTransformer):
    """Takes out the skips, `import pytest`, and the other marks of what the new file skips in any case."""

    def __init__(self, tree: ast.Module, skipped: set[int]) -> None:
        self._skipped = {owner for index, owner in enumerate(_owners(tree)) if index in skipped}
        self._position, self._within_skipped, self._in_function = 0, False, False
        self.skips: list[_Skip] = []
        self.nodes: dict[_Skip, ast.expr] = {}
        self.rest = self.visit(tree)

    def visit(self, node: ast.AST) -> ast.AST:
        self._position += 1
        outer = self._within_skipped, self._in_function
        self._within_skipped |= node in self._skipped
        self._in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        if isinstance(node, ast.ClassDef) or (
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _is_test(node)
        ):
            node.decorator_list = self._kept(node.decorator_list)
        if isinstance(node, ast.Call) and _name(node) == "pytest.param":
            node.keywords = [each for each in node.keywords if each.arg != "marks" or self._keeps_marks(each)]
        if isinstance(node, ast.Module):
            node.body = [statement for statement in node.body if not _imports_pytest(statement)]
        for field in ("body", "orelse"):
            if isinstance(statements := getattr(node, field, None), list):
                setattr(node, field, list(self._statements(statements)))
        self.generic_visit(node)
        self._within_skipped, self._in_function = outer
        return node

    def _statements(self, statements: list[ast.stmt]) -> Iterator[ast.stmt]:
        kept = 0
        for statement in statements:
            if isinstance(statement, ast.Expr) and self._skips_now(statement.value):
                self._note(statement.value, f"before statement {kept}")
            elif not (isinstance(statement, ast.Assign) and _sets_marks(statement)) or self._keeps_marks(statement):
                kept += 1
                yield statement

    def _skips_now(self, node: ast.expr) -> bool:
        """Whether it is a call that skips.

        Outside a function, pytest takes the call for an error unless it is told otherwise.
        """
        if not isinstance(node, ast.Call) or _name(node) != _SKIP_NOW:
            return False
        return self._in_function or any(ast.unparse(each) == "allow_module_level=True" for each in node.keywords)

    def _keeps_marks(self, holder: ast.Assign | ast.keyword) -> bool:
        kept = self._kept(_items(holder.value))
        holder.value = ast.List(kept, ast.Load())
        return bool(kept)

    def _kept(self, marks: list[ast.expr]) -> list[ast.expr]:
        for mark in filter(_is_skip, marks):
            self._note(mark, "mark")
        others = [mark for mark in marks if not _is_skip(mark)]
        return [mark for mark in others if not (self._within_skipped and _is_plain_mark(mark))]

    def _note(self, node: ast.expr, where: str) -> None:
        self.skips.append(_Skip(self._position, f"{where} {ast.dump(node)}"))
        self.nodes[self.skips[-1]] = node


def _can_be_evaluated(skips: list[ast.expr], module: ast.Module) -> bool:
    """Whether a skip is sure not to fail.

    A skip that fails, for a name that is not imported or a missing reason, stops the whole file.
    """
    bound, below = set(dir(builtins)), module.body[::-1]
    for skip in sorted(skips, key=lambda skip: skip.lineno):
        while below and (below[-1].end_lineno or 0) < skip.lineno:
            bound.update(_bound_by(below.pop()))
        if not {node.id for node in ast.walk(skip) if isinstance(node, ast.Name)} <= bound:
            return False
        keywords = {each.arg for each in skip.keywords} if isinstance(skip, ast.Call) else set()
        if not keywords <= {"reason", "condition", "allow_module_level"} or (
            _name(skip) == _SKIP_IF and "reason" not in keywords
        ):
            return False
    return True


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.Assign):
        return [target.id for target in statement.targets if isinstance(target, ast.Name)]
    return [statement.name] if isinstance(statement, ast.FunctionDef | ast.ClassDef) else []


def _owners(tree: ast.Module) -> list[_Owner]:
    return [node for node in ast.walk(tree) if isinstance(node, _Owner)]


def _reuses_pytestmark(tree: ast.Module) -> bool:
    """Whether `pytestmark` is set twice or under an `if`, so that a new value could drop the marks of an old one."""
    uses = sum(isinstance(node, ast.Name) and node.id == "pytestmark" for node in ast.walk(tree))
    setters = (
        any(isinstance(each, ast.Assign) and _sets_marks(each) for each in owner.body) for owner in _owners(tree)
    )
    return uses > sum(setters)


def _marks(owner: _Owner) -> list[ast.expr]:
    assigned = [each.value for each in owner.body if isinstance(each, ast.Assign) and _sets_marks(each)]
    return [*getattr(owner, "decorator_list", ()), *(_items(assigned[-1]) if assigned else ())]


def _is_skipped(owner: _Owner) -> bool:
    return any(_name(mark) == _SKIP for mark in _marks(owner))


def _is_test(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return function.name.startswith("test") and not any("fixture" in _name(each) for each in function.decorator_list)


def _is_skip(node: ast.expr) -> bool:
    return _name(node) in (_SKIP, _SKIP_IF)


def _is_plain_mark(node: ast.expr) -> bool:
    """Whether a mark's arguments cannot fail. `parametrize` is checked when a test is collected, even a skipped one."""
    is_mark = _name(node).startswith("pytest.mark.") and _name(node) != "pytest.mark.parametrize"
    arguments = [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []
    return is_mark and all(isinstance(argument, ast.Constant) for argument in arguments)


def _sets_marks(statement: ast.Assign) -> bool:
    return list(map(ast.unparse, statement.targets)) == ["pytestmark"]


def _imports_pytest(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import) and ast.unparse(statement) == "import pytest"


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _name(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)
