"""What a function leaves behind for later tests, going by its source."""

import ast

import pytest

from bk_dynamic.injob.recording.side_effects import SideEffects, changed_names, side_effects


def leaves(shared="", lazy="", filled="", keeps=False):
    return SideEffects(keeps or bool(shared or lazy), *(frozenset(each.split()) for each in (shared, lazy, filled)))


NOTHING, KEEPS = leaves(), leaves(keeps=True)
# `seen` is a variable of the function around each of these.
FUNCTIONS = {
    "item of a global": ("def f(): TABLE[1] = 2", leaves("TABLE")),
    "method of a global": ("def f(): other.ALL.append(1)", leaves("ALL")),
    "setattr on a global": ("def f(): setattr(other, 'SIZE', 1)", leaves("SIZE")),
    "dict of a global": ("def f(): IT.__dict__['a'] = 1", leaves("IT")),
    "entry of a global": ("def f(): ALL.get(1).append(2)", leaves("ALL")),
    "alias of a global": ("def f():\n table = TABLE\n table[1] = 2", leaves("TABLE")),
    "global that is no alias": ("def f():\n global A\n A = B\n A.append(1)", leaves("A")),
    "attribute of cls": ("def f(cls): cls.it = 1", leaves("it")),
    "class that it makes": ("def f():\n cls = make()\n cls.it = 1", NOTHING),
    "alias within cls": ("def f(cls):\n table = cls.table\n table[1] = 2", leaves("table")),
    "attribute of __class__": ("def f(self): self.__class__.it = 1", leaves("it")),
    "path of another": ("def f(): settings.path = 1", leaves("path")),
    "modules of sys": ("def f(): sys.modules['a'] = 1", leaves("modules")),
    "what pytest puts back": ("def f(): sys.path.append(1); sys.stdout = 1", NOTHING),
    "global named like an inner local": ("def f():\n def g(): ALL = 1\n ALL.append(1)", leaves("ALL")),
    "decorator of an inner function": ("def f():\n @ALL.register\n @ALL.register(1)\n def g(): pass", leaves("ALL")),
    "default of an inner function": ("def f():\n def g(a=ALL.add(1)) -> TYPES.add(1): pass", leaves("ALL TYPES")),
    "only reads": ("def f(): return other.SIZE, TABLE[1], ALL.count(1), max(A, 'b', 1)", NOTHING),
    "locals": ("def f(a):\n b = []\n def g(): pass\n b.append(1); g.size = a.size = 1", NOTHING),
    "closure after a look": ("def f(a):\n if a not in seen: seen[a] = 1", KEEPS),
    "closure and then another": ("def f(a):\n seen.a = 1\n if not seen.b: seen.b = 1\n seen.c = 1", KEEPS),
    "closure without a look": ("def f(a): seen[a] = 1", NOTHING),
    "nonlocal after a look": ("def f():\n nonlocal seen\n if seen is None: seen = 1", KEEPS),
    "keyword default": ("def f(*, memo={}): pass", KEEPS),
    "caching decorator": ("@tools.memoize(1)\ndef f(): pass", leaves(lazy="f")),
    "compiling decorator": ("@jax.jit\ndef f(): pass", leaves(lazy="f")),
    "look on disk": ("def f(path):\n if not path.exists(): make(path)", KEEPS),
    "check on disk": ("def f(path):\n if not path.exists(): raise Missing", NOTHING),
    "folder on disk": ("def f(path):\n if not isdir(path): os.makedirs(path)", NOTHING),
    "other decorator": ("@staticmethod\ndef f(): pass", NOTHING),
    "registry": ("def f(self, a): self.all.append(a)", leaves(filled="all")),
    "alias within self": ("def f(self, a):\n mine = self.all\n mine[a] = 1", leaves(filled="all")),
    "alias of an argument": ("def f(a):\n b = a\n b.all.append(1)", leaves(filled="all")),
    "part of a global": ("def f():\n a = other.it\n a.all.append(1)", leaves(filled="all")),
    "setter": ("def f(self):\n if self.on: self.size = 1", NOTHING),
    "one flag for two values": ("def f(self):\n if not self.done: self.done, self.size = 1, 2", leaves(lazy="done size")),
    "early return": ("def f(self):\n if self.it: return\n self.it = 1", leaves(lazy="it")),
    "look at a copy": ("def f(self):\n found = self.it\n if not found: self.it = 1", leaves(lazy="it")),
    "look by get": ("def f(self):\n a = self.all.get(1)\n if not a: self.all[1] = 1", leaves("", "all", "all")),
    "look by try": ("def f(self):\n try: self.it\n except AttributeError: self.it = 1", leaves(lazy="it")),
    "look by suppress": ("def f(self):\n with suppress(Exception): return self.it\n self.it = 1", leaves(lazy="it")),
    "look by or": ("def f(self): self.it = self.it or 1", leaves(lazy="it")),
    "look by setdefault": ("def f(self): self.all.setdefault(1, 2)", leaves("", "all", "all")),
    "look by name": ("def f(self):\n if not hasattr(self, 'it'): self.it = 1", leaves(lazy="it")),
    "hasattr, computed": ("def f(self, a):\n if not hasattr(self, a): setattr(self, a, 1)", leaves(lazy="setattr")),
    "getattr, computed": ("def f(self, a):\n if not getattr(self, a): setattr(self, a, 1)", leaves(lazy="setattr")),
    "argument that it returns": ("def f(a):\n if not a.it: a.it = 1\n return a.it", leaves(lazy="it")),
    "argument that it only sets": ("def f(a):\n if not a.it: a.it = 1\n return 1", NOTHING),
    "plain __init__": ("def __init__(self): self.it = self.it or 1", NOTHING),
}  # fmt: skip


@pytest.mark.parametrize(("source", "left"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_what_a_function_leaves_behind(source, left):
    assert side_effects(ast.parse(source).body[0], frozenset(["seen"]))._replace(arguments=frozenset()) == left


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        ("def f(self, a): self.size = a", {"self"}),
        ("def f(a, b): a[b] = 1", {"a"}),
        ("def f(a, b): a.items.pop(b)", {"a"}),
        ("def f(a): del a.size", {"a"}),
        ("def __init__(self, a): self.size = a.all.append(1)", {"a"}),
        ("def f(a): a = a.size", set()),
    ],
)
def test_the_parameters_whose_objects_a_function_changes(source, arguments):
    assert side_effects(ast.parse(source).body[0]).arguments == arguments


def test_what_a_statement_changes():
    statement = ast.parse("if A: other.TABLE[1] = B.size; ALL.add(1); setattr(other, 'SIZE', 1)").body[0]
    assert changed_names(statement) == {"TABLE", "ALL", "SIZE"}
