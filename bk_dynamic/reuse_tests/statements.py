"""The statements of a module and of its classes: what each binds, mentions and does."""

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from bk_dynamic.injob.python_source import FUNCTIONS, called_name, chain_of
from bk_dynamic.injob.recording.side_effects import changed_names
from bk_dynamic.reuse_tests.mentions import imported_words, in_annotations, mentions

# Any other decorator may put what it is given in a registry, from where code reaches it without its name.
_PLAIN_DECORATORS = frozenset(
    "property setter getter deleter staticmethod classmethod abstractmethod overload override final wraps cache "
    "lru_cache cached_property contextmanager asynccontextmanager dataclass total_ordering unique "
    "runtime_checkable no_grad inference_mode".split()
)
_PLAIN_CALLS = frozenset(
    "frozenset set tuple list dict range len min max sum sorted int float str bytes bool object TypeVar ParamSpec "
    "NewType namedtuple field auto cast".split()
)
_PLAIN_DOTTED_CALLS = frozenset("re.compile version.parse version.Version logging.getLogger environ.get".split())


class Source(NamedTuple):
    """`from ..a.b import c` has two dots, the module `a.b` and the name `c`. `import a.b` has no name."""

    dots: int
    module: str
    name: str


@dataclass(frozen=True, eq=False)
class Statement:
    text: str  # The same for statements that differ only in layout and comments.
    binds: frozenset[str] = frozenset()
    mentions: frozenset[str] = frozenset()
    acts: bool = False  # It may do more than bind its names.
    calls: bool = False
    changes: frozenset[str] = frozenset()  # The objects that it changes in place.
    classes: tuple[str, ...] = ()  # Those that it is part of, outermost first.
    function: str = ""  # The name of the function, if this is its signature, its decorators or its docstring.
    # "types" is under `if TYPE_CHECKING`, "variable" is a TypeVar, and "exports" is `__all__`.
    part: Literal["", "signature", "annotations", "docstring", "types", "variable", "exports"] = ""
    takes: tuple[tuple[str, str], ...] = ()  # Each name that it imports, and the name that it gives it.
    source: Source | None = None  # If it is nothing but an import, of one name.
    bases: tuple[str, ...] = ()  # Of the class that it is part of, with its metaclass.
    has_lambda: bool = False
    top_level: bool = True

    @property
    def given(self) -> set[str]:
        """The names that its imports bind: `a` for `import a.b`."""
        return {given.partition(".")[0] for _, given in self.takes} - {"", "*"}


def statements(
    body: Sequence[ast.stmt], within: Statement | None = None, is_decorated: bool = False
) -> Iterator[Statement]:
    """Split a body into statements. `within` is the statement of the class whose body this is."""
    outer = within or Statement("")
    # A library's base class may sign up the fields that are declared by calls, as an ORM does a model's columns.
    is_a_model = bool(outer.bases) and any(_whole("", [node]).calls for node in body if _is_a_field(node))
    for node in body:
        for each in _own(node, outer.classes):
            # The recorder sees who reads a signature, and a metaclass has no more use for a docstring than a base has.
            with_its_class = {"signature": False, "annotations": False, "docstring": is_decorated}.get(
                each.part, outer.acts
            )
            each = replace(
                each,
                text=f"{outer.classes} {each.text}",
                acts=each.acts or with_its_class or (is_a_model and _is_a_field(node)),
                classes=each.classes or outer.classes,
                bases=each.bases or outer.bases,
                top_level=within is None,
            )
            yield each
        if isinstance(node, ast.ClassDef):
            yield from statements(node.body, each, is_decorated or _registers(node))


def _own(node: ast.stmt, classes: tuple[str, ...]) -> Iterator[Statement]:
    if isinstance(node, FUNCTIONS):
        yield from _of_function(node, classes)
    elif isinstance(node, ast.ClassDef):
        parts = [*node.bases, *node.keywords, *node.decorator_list, *getattr(node, "type_params", ())]
        acts = _registers(node) or any(called_name(each.value) != "ABCMeta" for each in node.keywords)
        whole = _whole(f"class {node.name} {len(node.bases)} {text_of(parts)}", parts)
        parents = [*node.bases, *(each.value for each in node.keywords if each.arg == "metaclass")]
        bases = tuple(called_name(base.value if isinstance(base, ast.Subscript) else base) for base in parents)
        yield replace(whole, binds=frozenset([node.name]), acts=acts, classes=(*classes, node.name), bases=bases)
    elif _is_text(node):
        yield Statement(text_of(node), frozenset([] if classes else ["__doc__"]), part="docstring")
    elif isinstance(node, ast.If) and called_name(node.test) == "TYPE_CHECKING" and not node.orelse:
        yield replace(_whole(text_of(node), [node]), acts=False, part="types")
    elif isinstance(node, ast.Import | ast.ImportFrom) and not classes:
        yield from (_of_import(node, alias) for alias in node.names)
    elif isinstance(node, ast.AnnAssign) and node.value is None and classes:  # It changes the class, and binds nothing.
        yield replace(_whole(text_of(node), [node]), binds=frozenset(), acts=False)
    elif isinstance(node, ast.Assign) and called_name(node.value) == "TypeVar":  # No library looks for one by its name.
        yield replace(_whole(text_of(node), [node]), part="variable")
    elif not classes and _only_lists_exports(node):
        yield Statement(text_of(node), frozenset(["__all__"]), part="exports")
    elif not isinstance(node, ast.Pass):
        whole = _whole(text_of(node), [node])
        yield replace(whole, acts=False) if classes and _is_a_field(node) else whole


def _of_import(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Statement:
    if isinstance(node, ast.Import):
        one: ast.stmt = ast.Import([alias])
        source = Source(0, alias.name, "")
    else:
        one, source = (
            ast.ImportFrom(node.module, [alias], node.level),
            Source(node.level, node.module or "", alias.name),
        )
    return replace(_whole(text_of(one), [one]), source=source)


def _of_function(node: ast.FunctionDef | ast.AsyncFunctionDef, classes: tuple[str, ...]) -> Iterator[Statement]:
    """Yield four statements, since a default, a type or a docstring changes less than a new function does."""
    acts = _registers(node)
    base = Statement("", frozenset([node.name]), acts=acts, function=".".join([*classes, node.name]))
    decorators = _whole(f"{type(node).__name__} {node.name} {text_of(node.decorator_list)}", node.decorator_list)
    yield replace(base, text=decorators.text, mentions=decorators.mentions, has_lambda=decorators.has_lambda)
    arguments, defaults = node.args, [*node.args.defaults, *node.args.kw_defaults]
    kinds = (arguments.posonlyargs, arguments.args, [arguments.vararg], arguments.kwonlyargs, [arguments.kwarg])
    text = f"{node.name} {[[each and each.arg for each in kind] for kind in kinds]} {text_of(defaults)}"
    signature = _whole(text, list(filter(None, defaults)))
    yield replace(base, text=text, mentions=signature.mentions, part="signature", has_lambda=signature.has_lambda)
    text = f"{node.name} -> {text_of([*annotations_of(node), *getattr(node, 'type_params', ())])}"
    yield replace(base, text=text, mentions=in_annotations(annotations_of(node) if acts else ()), part="annotations")
    yield replace(base, text=f"{node.name} {ast.get_docstring(node, clean=False)!r}", part="docstring")


def _whole(text: str, parts: Sequence[ast.AST]) -> Statement:
    nodes = [node for part in parts for node in _run_now(part)]
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    takes = [(each.name.rpartition(".")[2], each.asname or each.name) for node in imports for each in node.names]
    standard = {each.asname or each.name for node in imports for each in node.names if _is_standard(node, each)}
    takes = [("" if given in standard else name, given) for name, given in takes]
    takes += [(word, "") for node in imports for word in imported_words(node)]
    binds = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    binds |= {node.name for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef))}
    changes = {
        name
        for node in nodes
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr)
        for name in changed_names(node)
    }
    calls = any(isinstance(node, ast.Call) and not _is_plain(node) for node in nodes)
    annotations = in_annotations(node.annotation for node in nodes if isinstance(node, ast.AnnAssign))
    return Statement(
        text,
        frozenset(binds),
        mentions(node for node in nodes if node not in imports and not _is_bound(node)) | annotations,
        acts=calls or bool(changes) or not all(map(_only_assigns, parts)),
        calls=calls,
        changes=frozenset(changes - {""}),
        takes=tuple(takes),
        has_lambda=any(isinstance(node, ast.Lambda | ast.GeneratorExp) for node in nodes),
    )


def _only_lists_exports(node: ast.stmt) -> bool:
    """Recognise `__all__ = [...]`, whose strings are no use of those names."""
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return False
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    is_plain = isinstance(node.value, ast.List | ast.Tuple) and all(type(e) is ast.Constant for e in node.value.elts)
    return is_plain and [getattr(each, "id", "") for each in targets] == ["__all__"]


def _is_a_field(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)


def _is_plain(call: ast.Call) -> bool:
    return called_name(call) in _PLAIN_CALLS or ".".join(chain_of(call)[-2:]) in _PLAIN_DOTTED_CALLS


def _only_assigns(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return all(map(_only_assigns, [*node.body, *node.orelse]))
    return isinstance(node, ast.Assign | ast.AnnAssign) or type(node).__name__ == "TypeAlias"


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    left = [node]
    while left:
        yield (node := left.pop())
        skipped = node.body if isinstance(node, FUNCTIONS) else ()
        left += (child for child in ast.iter_child_nodes(node) if child not in skipped)


def text_of(node: Any, in_function: bool = False) -> str:
    """Spell out a tree, less the bodies of functions and the types of their variables, which Python ignores."""
    if isinstance(node, list):
        return f"[{','.join(text_of(each, in_function) for each in node)}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, FUNCTIONS):
        fields["body"] = [type(node).__name__, ast.get_docstring(node, clean=False)]
    elif isinstance(node, ast.AnnAssign) and in_function:
        fields["annotation"] = None
    in_function = in_function and not isinstance(node, ast.ClassDef)
    return f"{type(node).__name__}({','.join(text_of(each, in_function) for each in fields.values())})"


def without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return body[1:] if _is_text(body[0]) else body


def annotations_of(node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.expr | None]:
    return [node.returns, *(each.annotation for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg))]


def _registers(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    return any(called_name(each) not in _PLAIN_DECORATORS for each in node.decorator_list)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _is_standard(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    """Say whether a name comes from the standard library, which nothing in the repository changes."""
    source = alias.name if isinstance(node, ast.Import) else "" if node.level else node.module or ""
    return source.partition(".")[0] in sys.stdlib_module_names


def _is_bound(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
