"""Whether a test file's source shows that its tests need each other. The planner asks the same question."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .python_source import CHANGING_METHODS, FUNCTIONS, REMOVING_METHODS, last_name, parse_quietly

# Of pytest-dependency, pytest-depends, pytest-order, pytest-ordering and the incremental recipe in pytest's manual.
ORDERING_MARKS = frozenset(["order", "run", "first", "second", "second_to_last", "last"])
TYING_MARKS = ORDERING_MARKS | {"dependency", "depends", "incremental"}
# A test's module or class holds few objects, so there any method but these may change one.
_READING_METHODS = frozenset(
    "get keys values items copy count index format join split strip replace startswith endswith encode decode "
    "debug info warning error exception".split()
)
_VALUE_MAKERS = frozenset("compile getLogger init_logger Path frozenset tuple str int float getenv namedtuple".split())
_CHANGING_FUNCTIONS = frozenset("next setattr delattr heappush heappop insort shuffle".split())


def ties_its_tests(source: bytes) -> bool:
    """Whether a file's tests need each other: by a mark, by pytest-steps, or by what one leaves behind for another."""
    try:
        module = parse_quietly(source)
    except SyntaxError:
        return True
    functions: dict[str, list[ast.AST]] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and node.attr in TYING_MARKS and last_name(node.value) == "mark":
            return True
        if isinstance(node, ast.Call) and last_name(node.func) == "test_steps":
            return True
        if isinstance(node, FUNCTIONS):
            functions.setdefault(node.name, []).append(node)
    shared = {"pytest": False, "__class__": False, **dict(sorted(_shared_names(module)))}  # Of two, True is last.
    return any(_leaves_state(function, shared) for function in _called_by_tests(functions))


def _called_by_tests(functions: dict[str, list[ast.AST]]) -> Iterator[ast.AST]:
    """Yield the tests, and the file's functions and methods that they call, at any depth."""
    waiting = [name for name in functions if name.startswith("test")]
    seen = set(waiting)
    while waiting:
        for function in functions[waiting.pop()]:
            yield function
            called = {last_name(node.func) for node in _in_body(function) if isinstance(node, ast.Call)}
            waiting += sorted((called & functions.keys()) - seen)
            seen |= called


def _in_body(function: ast.AST) -> Iterator[ast.AST]:
    """Yield what runs when a function is called, which its decorators do not."""
    return (node for statement in getattr(function, "body", ()) for node in ast.walk(statement))


def _shared_names(module: ast.Module) -> Iterator[tuple[str, bool]]:
    """Yield the variables, classes and fixtures that outlive a test, each with whether any method may change it."""
    classes = []
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            classes.append(("self.", node))
        elif isinstance(node, ast.Global):  # As in setup_module.
            yield from ((name, True) for name in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and last_name(node.value) == "cls":
            yield f"self.{node.attr}", False  # As in setup_class.
        elif isinstance(node, ast.alias) and node.name.isupper():  # Another module's variable.
            yield node.asname or node.name, False
    for prefix, scope in [("", module), *classes]:
        for node in _statements(scope):
            if isinstance(node, (ast.Assign, ast.AnnAssign)):
                yield from ((prefix + name, _may_change(node.value)) for name in _bound_names(node))
            elif isinstance(node, ast.ClassDef):
                yield node.name, False
                held = (each for each in node.body if isinstance(each, (ast.Assign, ast.AnnAssign)))
                for each in held:
                    yield from ((f"{node.name}.{name}", _may_change(each.value)) for name in _bound_names(each))
            elif isinstance(node, FUNCTIONS) and _has_wide_scope(node):
                yield node.name, False


def _statements(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements of a module or a class, also those under `if`, `try` or `with`."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.expr)):
            yield from _statements(node)


def _may_change(value: ast.expr | None) -> bool:
    """Whether a variable's value may be anything but a constant, such as text, a path or a logger."""
    if isinstance(value, ast.Call):
        return last_name(value.func) not in _VALUE_MAKERS
    if isinstance(value, ast.BinOp):
        return _may_change(value.left) and not isinstance(value.op, ast.Div)
    if isinstance(value, ast.Constant):
        return value.value is None  # A fixture may put an object in its place.
    is_folder = isinstance(value, ast.Attribute) and value.attr == "parent"
    return not (is_folder or isinstance(value, (ast.JoinedStr, ast.Tuple)))


def _has_wide_scope(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    keywords = [keyword for call in function.decorator_list for keyword in getattr(call, "keywords", ())]
    return any(each.arg == "scope" and getattr(each.value, "value", None) != "function" for each in keywords)


def _leaves_state(function: ast.AST, shared: dict[str, bool]) -> bool:
    own = set(_bound_names(function))
    for node in _in_body(function):
        if isinstance(node, ast.Global):
            return True
        changed = None
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            changed = node.value
        elif isinstance(node, ast.Call) and last_name(node.func) in _CHANGING_FUNCTIONS and node.args:
            is_undone = isinstance(node.func, ast.Attribute) and node.func.attr.endswith("attr")  # By monkeypatch.
            changed = None if is_undone else node.args[0]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            changed = node.func.value if _is_changing(node, node.func, shared) else None
        if changed is not None and _holder(changed) in shared and _holder(changed) not in own:
            return True
    return False


def _is_changing(call: ast.Call, method: ast.Attribute, shared: dict[str, bool]) -> bool:
    """Whether a call may change the object whose method it is. `get()` takes from a queue, and `get(key)` looks."""
    if method.attr in CHANGING_METHODS or method.attr in REMOVING_METHODS:
        return True
    holder = _holder(method.value)
    is_open = shared.get(holder) or shared.get(f"{holder}.{last_name(method.value)}")
    return bool(is_open) and (method.attr not in _READING_METHODS or (method.attr == "get" and not call.args))


def _holder(node: ast.expr) -> str:
    """Return `STATE` for `STATE.a[1]`, `self.seen` for `self.seen[1]`, and `__class__` for its class."""
    if isinstance(node, ast.Call):
        return "__class__" if last_name(node.func) == "type" else ""
    if isinstance(node, ast.Attribute) and node.attr in ("__class__", "cls"):
        return "__class__"
    if isinstance(node, ast.Attribute) and last_name(node.value) == "self":
        return f"self.{node.attr}"
    return _holder(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else last_name(node)


def _bound_names(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
