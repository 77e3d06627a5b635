"""Skips that can be judged from the source: those that always hold, and those that count devices."""

import ast
from collections.abc import Sequence

from bk_dynamic.injob.python_source import called_name
from bk_dynamic.suite.cases import NO_MARKS, SKIPPED, Marks
from bk_dynamic.suite.modules import Scope

_SKIP_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest", "unittest.SkipTest")


def skip_of_mark(marks: Marks, call: ast.Call, scope: Scope) -> Marks:
    """What the arguments of `skipif` or `xfail` add to the mark."""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    condition = call.args[0] if call.args else keywords.get("condition")
    if "skipif" in marks.sure or ("xfail" in marks.sure and getattr(keywords.get("run"), "value", None) is False):
        return skip_if(condition, scope) if condition else SKIPPED
    return NO_MARKS


def skip_in_body(body: Sequence[ast.stmt], scope: Scope) -> Marks:
    """The skip at the start of a module or a function. A test that skips later has tested something."""
    found = NO_MARKS
    for node in body:
        if _skips(node):
            return SKIPPED
        if isinstance(node, ast.If) and _skips(node.body[0]):
            found = found.plus(skip_if(node.test, scope))
        elif not isinstance(node, ast.Import | ast.ImportFrom | ast.Assign) and not _is_docstring(node):
            break
    return found


def skip_if(condition: ast.AST, scope: Scope) -> Marks:
    node = _behind(condition, scope)
    if isinstance(node, ast.Constant):
        return SKIPPED if node.value and not isinstance(node.value, str) else NO_MARKS  # pytest evaluates text.
    found = NO_MARKS
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        for part in node.values:
            found = found.plus(NO_MARKS if isinstance(part, ast.Name) else skip_if(part, scope))
    elif isinstance(node, ast.Compare) and len(node.ops) == 1 and _counts_devices(_behind(node.left, scope)):
        bound = _behind(node.comparators[0], scope)
        if isinstance(bound, ast.Constant) and isinstance(bound.value, int):
            needed = {ast.Lt: bound.value, ast.NotEq: bound.value, ast.LtE: bound.value + 1}
            found = Marks(devices=needed.get(type(node.ops[0]), 0))
    return found


def _behind(node: ast.AST, scope: Scope) -> ast.AST:
    """The value of a name that is assigned once, or the node itself."""
    if not isinstance(node, ast.Name):
        return node
    if node.id not in scope.names:
        return _behind(node, scope.outer) if scope.outer else node
    value = scope.names[node.id]
    return value if isinstance(value, ast.expr) else node


def _counts_devices(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and "device_count" in called_name(node)


def _skips(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else node.exc if isinstance(node, ast.Raise) else None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return False
    return f"{getattr(call.func.value, 'id', '')}.{call.func.attr}" in _SKIP_CALLS


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
