"""What the recorder reads from a code object: its name, its imports, and whether it keeps its work."""

import functools
import os
import sys
from types import CodeType

import pytest

from bk_dynamic.injob.recording.code import Code, Reader, code_behind, module, reachable, unit_name

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="code objects have no positions")


@pytest.fixture
def compiled(tmp_path):
    def within(code):
        yield code
        for each in code.co_consts:
            yield from within(each) if isinstance(each, CodeType) else ()

    def compiled(source):
        (tmp_path / "m.py").write_text(source)
        return {code.co_name: code for code in within(compile(source, str(tmp_path / "m.py"), "exec"))}

    return compiled


@pytest.mark.parametrize(
    ("qualified", "name"), [("A.get", "A.get"), ("<lambda>", "<lambda>"), ("get.<locals>.<lambda>", "get")]
)
def test_a_lambda_counts_as_the_function_that_holds_it(qualified, name):
    assert unit_name(qualified) == name


def test_the_code_behind_what_a_cache_may_wrap():
    class Thing:
        def __init__(self):
            pass

    wrapped = [Thing, Thing.__init__, Thing().__init__, functools.partial(Thing)]
    assert {code_behind(each) for each in wrapped} == {Thing.__init__.__code__}
    assert code_behind(len) is None


TYPES = "from typing import TYPE_CHECKING\n"
IMPORTS = {
    "with its package": ("import a.b", "a a.b"),
    "what is taken": ("from a import b", "a a.b"),
    "relative": ("from ..a import b", "top top.a top.a.b"),
    "after many names": ("".join(f"n{n} = {n}.5\n" for n in range(300)) + "from a import b", "a a.b"),
    "for types": (TYPES + "if TYPE_CHECKING:\n    import a\n\n    import b\nimport c", "c"),
    "under another if": (TYPES + "if DEBUG:\n    import a", "a"),
    "under an else": (TYPES + "if TYPE_CHECKING:\n    pass\nelse:\n    import a", "a"),
    "under a with": (TYPES + "if TYPE_CHECKING:\n    pass\nwith TYPE_CHECKING:\n    import a", "a"),
}


@pytest.mark.parametrize(("source", "modules"), IMPORTS.values(), ids=IMPORTS)
def test_the_modules_that_code_imports(compiled, source, modules):
    found = set(Reader().imports(compiled(source)["<module>"], "top.sub"))
    assert found - {module("typing"), module("typing.TYPE_CHECKING")} == set(map(module, modules.split()))


@pytest.mark.parametrize(
    "source",
    [
        "def get():\n    A.append(1)\ndef other(): pass",
        "class C:\n    def get(self):\n        A.append(1)\n    def other(self): pass",
        "def outer():\n    if A:\n        def get(): A.append(1)\n        pass\n    else: pass",
        "def get():\n    A.append('''\ntext''')",
        "def get():\n    return\n    A.append(1)",
        "def get():\n    return\n\n# Never reached.\n    A.append(1)",
    ],
)
def test_a_function_is_read_to_its_last_line(compiled, source):
    code, descriptors = compiled(source)["get"], len(os.listdir("/dev/fd"))
    assert Reader().side_effects(code).shared == {"A"}
    assert len(os.listdir("/dev/fd")) == descriptors


def test_a_function_reaches_what_it_names_in_a_closure_or_by_its_class(compiled):
    source = """
class Model:
    def __init__(self): self.load()
    def load(self): pass
def __secret(): pass
def stranger(): pass
def outer():
    def helper(): return Model(), __secret()
    def get(): return helper()
"""
    entered = {name: Code(code, "m.py") for name, code in compiled(source).items() if name != "Model"}
    found = {each.split("\t")[2].rpartition(".")[2] for each in reachable(entered["get"], list(entered.values()))}
    assert found == {"get", "helper", "__init__", "load", "__secret"}
