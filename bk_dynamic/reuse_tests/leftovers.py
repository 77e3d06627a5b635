"""What a new or edited test may leave behind for the tests after it, going by its source."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bk_dynamic.injob.python_source import FUNCTIONS, chain_of
from bk_dynamic.injob.recording.side_effects import (
    changed_objects,
    local_names,
    parameters,
    removed_from,
    side_effects,
)
from bk_dynamic.reuse_tests.mentions import imported_words
from bk_dynamic.reuse_tests.outline import ModuleOutline

_SETS_THE_PROCESS = re.compile(r"(set|use|enable|disable|register|install)(?!.*seed).*|chdir|(put|unset)env|umask")
_PUT_BACK = (["sys", "path"], ["sys", "stdin"], ["sys", "stdout"], ["sys", "stderr"])  # Or harmless, like the first.


@dataclass(frozen=True)
class Leftovers:
    changed: frozenset[str] = frozenset()  # The objects of other modules that it changes, as `os.environ`.
    setters: frozenset[str] = frozenset()  # The functions of other modules that it calls and that are named like one.
    called: frozenset[str] = frozenset()  # The names of all functions that it calls.
    fixtures: frozenset[str] = frozenset()  # The parameters whose objects it changes.
    imported: frozenset[str] = frozenset()  # The words of its import statements.
    methods: frozenset[tuple[str, str]] = frozenset()  # Each parameter, with a method that it calls on it.


def leftovers(old: ModuleOutline, new: ModuleOutline) -> Iterator[Leftovers]:
    """Look at the parts of a test module that only one side has, and at the module's functions that those use."""
    for side, other in ((new, old), (old, new)):
        unchanged = {other.text_of_lines(part) for part in _parts(other.tree)}
        left = [part for part in _parts(side.tree) if side.text_of_lines(part) not in unchanged]
        helpers = {part.name: part for part in _parts(side.tree) if isinstance(part, FUNCTIONS) and part not in left}
        while left:
            nodes = list(ast.walk(part := left.pop()))
            used = {getattr(node, field, None) for node in nodes for field in ("id", "arg", "attr")}
            left += [helpers.pop(name) for name in list(helpers) if name in used]
            yield _left_by(part, nodes, side)


def _parts(node: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    for child in node.body:
        yield from _parts(child) if isinstance(child, ast.ClassDef) else [child]


def _left_by(part: ast.stmt, nodes: list[ast.AST], module: ModuleOutline) -> Leftovers:
    imports = [node for node in (*module.imports, *nodes) if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {(alias.asname or alias.name).partition(".")[0] for node in imports for alias in node.names}
    imported -= local_names(part, nodes) if isinstance(part, FUNCTIONS) else set()
    given = parameters(part) if isinstance(part, FUNCTIONS) else set()
    calls = [chain_of(node) for node in nodes if isinstance(node, ast.Call)]
    for_effect = [chain_of(n.value) for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)]
    targets = [chain_of(target) for target in (*(each for each, _ in changed_objects(nodes)), *removed_from(nodes))]
    whole_modules = {
        alias.asname or alias.name for node in imports if isinstance(node, ast.Import) for alias in node.names
    }
    changed = [  # `torch.add(a, b)` adds nothing to torch.
        chain
        for chain in targets
        if chain[0] in imported and ".".join(chain) not in whole_modules and chain[:2] not in _PUT_BACK
    ]
    changed += [chain for chain in calls if "patch" in chain and chain[-1] == "start"]
    setters = [chain for chain in for_effect if chain[0] in imported and _SETS_THE_PROCESS.fullmatch(chain[-1])]
    return Leftovers(
        _not_put_back(changed, nodes),
        _not_put_back(setters, nodes),
        frozenset(chain[-1] for chain in calls),
        side_effects(part).arguments if isinstance(part, FUNCTIONS) else frozenset(),
        frozenset(
            word for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) for word in imported_words(node)
        ),
        frozenset((chain[0], chain[-1]) for chain in calls if chain[0] in given),
    )


def _not_put_back(chains: list[list[str]], nodes: list[ast.AST]) -> frozenset[str]:
    """Name the chains, less those that code with a `finally` or a `yield` changes twice."""
    cleans_up = any(isinstance(node, ast.Yield) or getattr(node, "finalbody", None) for node in nodes)
    return frozenset(name for name, times in Counter(map(".".join, chains)).items() if times == 1 or not cleans_up)
