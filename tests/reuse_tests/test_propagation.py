"""How far an edit to a module reaches, one rule at a time. written.py says who the four tests are."""

import sys

import pytest

from bk_dynamic.injob.recording.log import named
from tests.reuse_tests.written import FAR, IT, NEAR, STRANGER, choice_after, running

M, USER = "pkg/m.py", "pkg/user.py"
IMPORTERS = {"it", "importer", "quickest"}
WORK = "def work(): return 41\n"


@pytest.mark.parametrize(
    "user",
    [
        "from . import m\ndef use(): return show(m)",
        "import pkg.m\ndef use(): return show(pkg.m)",
        "def use():\n    from . import m\n    return show(m)",
        "def use():\n    from .m import SIZE as width",
        "def use(): return patch('pkg.m.SIZE')",
        "def use(o):\n    match o:\n        case object(SIZE=1): pass",
        "from .m import *\ndef use(): return SIZE",
        "from .m import SIZE as width\ndef use(): return width",
        "from .m import SIZE as width\ndef use(): return width()",
        "from pkg.m import SIZE\ndef use(): return [SIZE for SIZE in SIZE]",
        "from .m import SIZE\ndef use():\n    class Inner: SIZE = SIZE",
        "from .m import SIZE\ndef outer(SIZE):\n    def use():\n        global SIZE\n        return SIZE",
        "from .m import SIZE\ndef use(a=SIZE): pass",
        "from .m import SIZE\ndef use(*, a=SIZE): pass",
        "from .m import SIZE\ndef use(a: SIZE): pass",
        "from .m import SIZE\ndef get(a: SIZE): pass\ndef use(f): return get_type_hints(f)",
        "from .m import SIZE\ndef get() -> SIZE: pass\ndef use(f): return f.__annotations__",
        "from .m import SIZE\nclass A(SIZE): pass\ndef use(): return A()",
        "from .m import SIZE\nclass A(metaclass=SIZE.ABCMeta): pass\ndef use(): return A()",
        "from .m import SIZE\n@dataclass(order=SIZE)\nclass A: pass\ndef use(): return A()",
        "from .m import SIZE\nif TYPE_CHECKING:\n    B = SIZE\ndef use(a: 'B'): pass",
        "if FAST:\n    def use(): return m.SIZE",
        "class A:\n    @property\n    def use(self): return m.SIZE\n    @use.setter\n    def use(self, _): pass",
        "class A(types.ModuleType):\n    def use(self): return self.SIZE",
        "class A(type):\n    def use(cls): return cls.SIZE",
        "from lib import SIZE\ndef use(): return SIZE",  # The library may be the repository under another name.
        "from .unseen import SIZE\ndef use(): return SIZE",
        "from . import m\ndef use(): return list(m.__dict__)",
        "from . import m\ndef use(name): return m.__dict__[name]",
        "from . import m\ndef use(name): return m.__dict__.get(name)",
        "from . import m\ndef use(name): return getattr(m, name)",
        "import pkg\ndef use(name): return attrgetter(name)(pkg)",
        "def use(name): return sys.modules[name]",
        "def use(): return sys.modules.get('m')",
        "def use(): return list(sys.modules.values())",
        "def use(o): return inspect.getmodule(o)",
        "def use(o): return o.__globals__",
    ],
)
def test_a_constant_reaches_the_code_that_may_read_it(user):
    assert running({M: "SIZE = 41", USER: user}) == {"it"}


@pytest.mark.parametrize(
    ("module", "user"),
    [
        ("µ = 41", "def use(): return m.µ"),  # Python reads this letter as another.
        ("class A:\n    size = 41", "class B:\n    def use(self): return self.size"),
        ("class A:\n    size = 41", "from . import m\ndef use(): return show(m)"),
        ("class A:\n    size: int = 41", "def use(o): return o.size"),
        ("class A:\n    class B:\n        size = 41", "def use(): return m.A()"),
        ("class A:\n    class B:\n        size = 41", "class C:\n    def use(self): return self.B()"),
        ("class A:\n    '41'", "def use(): return m.A.__doc__"),
        ("class A:\n    size = 1\n    #+def get(self): pass", "def use(): return m.A()"),
        ("class A:\n    def get(self):\n        '41'", "class B:\n    def use(self): return self.get.__doc__"),
        ("class A:\n    def __init__(self, size=41): pass", "def use(): return m.A()"),
        ("'41'\ndef use(): return __doc__", ""),
        ("def get():\n    '41'", "def use(o): return inspect.getdoc(o)"),
        ("def get():\n    '41'", "from .m import get\ndef use(app): app.add_route(get)"),
        ("class A(Model):\n    '41'", "def use(): return m.A()"),
        ("class B(Model): pass\nclass A(B):\n    def get(self):\n        '41'", "def use(): return m.A()"),
        ("def get(): return 41", "from .m import get as kernel\ndef use(): return jit(kernel)()"),
        ("class A:\n    def get(self): return 41\n    def use(self): return jit(self.get)()", ""),
        ("SIZE = 41\ndef get(): return SIZE", "def use(): return jit(m.get)()"),
        ("SIZE = 41\ndef use(name): return globals()[name]", ""),
        ("SIZE = 41", "def use(): return library.load('pkg.m')"),
        ("__all__ = ['a41']", "def use(): return m.__all__"),
        ("__version__ = '41'", "def use(): return m.__version__"),
        ("def use(a=41): pass", ""),
        ("def use(*, a=41): pass", ""),
        ("def use():\n    class Inner:\n        size: 41", ""),
        ("def use():\n    def inner():\n        '41'", ""),
        ("class A:\n    @property\n    def use(self): return 41\n    @use.setter\n    def use(self, _): pass", ""),
        ("B = TypeVar('B', bound=41)", "def use(): return m.B"),
        ("SIZE: 41 = 1", "def use(): return m.SIZE"),
        ("if FAST:\n    SIZE: 41 = 1", "def use(): return m.SIZE"),
        ("def use():\n    def inner(a: 41): pass", ""),
        ("'41'\nfrom os import getcwd\ndef use(): return __doc__, getcwd()", ""),
        ("def select(a=41): pass", "from .m import select\ndef use(): return select()"),
        ("def get(a=41): pass", "from . import m\ndef use(): return show(m)"),
        ("class A:\n    size: 41", "def use(): return m.A()"),
        ("class A(Base):\n    size = 41", "def use(): return Base.__subclasses__()"),
        ("SIZE = 1\n#+class B(Base): pass", "def use(): return Base.__subclasses__()"),
        ("ALL = []\n#+class B: size = ALL.append(1)", "def use(): return m.ALL"),
        ("@jit\ndef get(): return 41", "def use(): return m.get()"),
        ("def get(): return 41\nfast = jit(get)", "def use(): return m.get()"),
    ],
)
def test_an_edit_reaches_the_code_that_can_tell(module, user):
    found = running({M: module, USER: user})
    assert "it" in found
    assert ("importer" in found) == ("fast" in module)


def test_a_module_that_is_passed_on_whole_shows_the_names_that_it_imports():
    files = {
        "pkg/base.py": "SIZE = 41",
        M: "from .base import SIZE",
        USER: "from . import m\ndef use(): return show(m)",
    }
    assert running(files) == {"it"}


@pytest.mark.parametrize(
    "base",
    [
        "class Base:\n    def __init_subclass__(cls): ALL.append(cls)",
        "class Kind(type):\n    def __init__(cls, name, parents, body): ALL.append(cls)",
        "def sign_up(cls): ALL.append(cls)\nclass Base:\n    def __init_subclass__(cls): sign_up(cls)",
        "class Kind(type):\n    def __new__(cls, *given): ALL.append(cls)",
        "class Kind(ABCMeta):\n    def __init__(cls, name, bases=(), body=None): ALL.append(cls)",
    ],
)
def test_a_first_subclass_reaches_those_who_read_where_it_signs_up(base):
    assert running({M: "#+class B(Base): pass", USER: f"{base}\ndef use(): return ALL"}) == {"it"}


@pytest.mark.parametrize(
    "module",
    [
        "UNHEARD_OF = 41",
        "SIZE = 41\nIT = make(locals())",
        "def __getattr__(name): return 41",
        "SIZE = compute(41)",
        "SIZE = other.compile('41')",
        "TABLE['a'] = 41",
        "if FAST:\n    raise E41",
        "if FAST:\n    SIZE = 1\nelse:\n    raise E41",
        "if FAST:\n    start(41)",
        "if TYPE_CHECKING:\n    pass\nelse:\n    start(41)",
        "try:\n    def get(a=41): pass\nfinally: pass",
        "#+import os\nstart()\n#+start()",
        "@register\ndef get():\n    '41'",
        "@register\nclass A:\n    size = 41",
        "class A(metaclass=Registry):\n    size = 41",
        "class A:\n    start(41)",
        "#+class B:\n#+    @register\n#+    def get(self): pass",
        "SIZE = 41\n@register\ndef get(a: SIZE): pass",
        "SIZE = 41\nIT = make(sys.modules[name])",
    ],
)
def test_an_edit_whose_effect_cannot_be_followed_runs_every_importer(module):
    assert running({M: module}) == IMPORTERS


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SIZE = 1", ""),
        ("import os as SIZE", ""),
        ("SIZE = 1", "if TYPE_CHECKING:\n    SIZE = 1"),
        ("SIZE = 1\nclass A:\n    SIZE = 1", "class A:\n    SIZE = 1"),
        ("SIZE = 1", None),
    ],
)
def test_a_name_that_is_gone_runs_the_importers_of_a_module_that_takes_it(before, after):
    assert "stranger" in running({M: before, "far/user.py": "from pkg.m import SIZE"}, {M: after})


def test_a_name_that_is_moved_runs_all_importers():
    files = {M: "class A: pass", USER: ""}
    assert running(files, {M: "from .user import A", USER: "class A: pass"}) == IMPORTERS


@pytest.mark.parametrize(
    "module",
    [
        "'41'",
        "def use():\n    '41'",
        "class A:\n    '41'\nregister(A)\ndef use(): return A()",
        "class B(ABC): pass\nclass A(B, nn.Module):\n    def use(self):\n        '41'",
        "class A:\n    @property\n    def size(self):\n        '41'\ndef use(o): return max(o.size)",
    ],
)
def test_a_docstring_that_nobody_may_read_runs_nothing(module):
    assert running({M: module}) == set()


@pytest.mark.parametrize(
    "user",
    [
        "from .m import SIZE\n__all__ = ['SIZE']",
        "import logging\nIT = start(getattr(logging, name()))",
        "from lib import nn\ndef use(): return getattr(nn.functional, name())",
        "def use(): return globals()[name()]",
        "def use(SIZE): return locals()",
        "def use(self, name): return getattr(self.callback, name)",
    ],
)
def test_what_is_no_mention_of_a_name(user):
    assert running({M: "SIZE = 41", USER: user}) == {"quickest"}


@pytest.mark.parametrize(
    ("text", "tests"),
    [("def get():\n    pass  # 41", {"it"}), ("def get(): pass\n# 41", set()), ("SIZE = 41\ndef get(): SIZE", {"it"})],
)
def test_who_read_a_functions_source_depends_on_that_function(text, tests):
    assert running({M: text}, touched={IT: [f"source {M} get"]}) == tests


@pytest.mark.parametrize(
    "module",
    [
        "class A:\n    def __init__(self, size=41): pass\nregister(A)\ndef use(): return A()",
        "class A:\n    def get(self, size=41): pass\nregister(A)\ndef use(o): return o.get()",
        "class A(Model):\n    '41'\nregister(A)\ndef use(): return A()",
    ],
)
def test_a_signature_or_a_docstring_does_not_reach_an_import_that_only_registers_its_class(module):
    assert running({M: module}) == {"it"}


def test_a_new_variable_that_nothing_mentions_reaches_those_who_hold_its_module():
    assert running({M: "#+UNHEARD_OF = 1"}) == {"quickest"}
    assert running({M: "#+UNHEARD_OF = 1"}, touched={IT: [named("pkg.m!")]}) == {"it"}


def test_a_generator_that_stops_being_one_reaches_callers_that_never_entered_it():
    assert running({M: "def get(): yield", USER: "def use(): m.get()"}, {M: "def get(): raise E"}) == {"it"}


@pytest.mark.parametrize(
    ("statement", "tests"), [("IT.names.update(a=1)", {"it"}), ("pytestmark = parametrize('a', [IT])", IMPORTERS)]
)
def test_a_change_to_a_shared_object_does_not_run_its_test_modules_statements_again(statement, tests):
    files = {M: WORK, NEAR: f"IT = make()\n{statement}\ndef it(): IT", "far/user.py": "def use(o): o.names"}
    touched = {f"shared {NEAR} IT": [f"function {M} work"], IT: [f"function {NEAR} it"]}
    assert running(files, touched=touched) == tests


def test_a_functions_types_reach_its_callers_only_if_someone_has_read_them():
    assert running({M: "def use(a: 41): pass"}) == {"quickest"}
    assert running({M: "def use(a: 41): pass"}, touched={STRANGER: [f"inspected {M} use"]}) == {"it", "stranger"}


def test_a_signature_reaches_the_import_that_read_it():
    touched = {f"import {M}": [f"inspected {M} A.__init__"]}
    assert running({M: "class A:\n    def __init__(self, size=41): pass"}, touched=touched) == IMPORTERS


def test_a_module_that_is_gone_runs_its_importers():
    assert running({M: "SIZE = 1"}, {M: None}) == IMPORTERS


@pytest.mark.parametrize(
    "user",
    [
        "try: from pkg.fast import get\nexcept ImportError: pass",
        "try: from .fast import get\nexcept ImportError: pass",
        "def use():\n    from pkg.fast import get",
        "def use(name): return __import__(name)",
        "def use(): return importlib.util.find_spec('pkg.fast')",
    ],
)
def test_a_new_module_reaches_the_code_that_may_look_for_it(user):
    assert "it" in running({USER: user}, {"pkg/fast.py": ""})


def test_a_module_of_the_repository_may_be_named_like_a_standard_one():
    assert running({"pkg/types.py": "SIZE = 41", USER: "from .types import SIZE\ndef use(): return SIZE"}) == {"it"}


def test_a_name_may_come_through_a_module_that_the_record_lacks():
    files = {"top/__init__.py": "", "top/mid.py": "SIZE = 1", "top/user.py": "from .mid import SIZE\ndef use(): SIZE"}
    assert running(files | {M: "SIZE = 41"}, touched={IT: ["function top/user.py use"]}) == {"it"}


def test_a_module_whose_import_was_not_recorded_still_shares_its_names():
    files = {"top/early.py": "SIZE = 41\ndef idle(): pass", USER: "def use(): return early.SIZE"}
    assert running(files, touched={STRANGER: ["function top/early.py idle"]}) == {"it"}


def test_one_importer_runs_for_a_statement_that_no_test_uses():
    assert running({M: "SIZE = 1 / 41"}) == {"quickest"}


def test_a_job_starts_for_a_statement_that_only_a_module_without_tests_imports():
    touched = {
        "collect tests/test_c.py": ["import tests/helper.py"],
        "import tests/helper.py": ["function tests/helper.py "],
    }
    choice = choice_after({"tests/helper.py": "SIZE = 1 / 41"}, touched=touched)
    assert (choice.running, choice.whole, choice.nothing_to_run) == ({}, None, False)


def test_an_import_reaches_a_test_whose_own_python_looks_at_what_is_loaded():
    assert running({M: "#+import os"}, touched={IT: [named("modules")]}) == {"it"}


def test_code_in_no_file_is_reached_by_the_names_in_it():
    assert running({M: "SIZE = 41"}, touched={IT: [named("SIZE")]}) == {"it"}


def test_a_function_that_the_source_does_not_show_counts_as_changed():
    assert running({M: "def get(): return 41"}, touched={IT: [f"function {M} made"]}) == {"it"}


def test_a_lambda_reaches_those_who_entered_it():
    assert running({M: "IT = [lambda: 41]"}, touched={IT: [f"function {M} <lambda>"]}) == {"it"}


def test_a_fixture_that_looks_a_module_up_may_have_any_module_at_hand():
    touched = {STRANGER: ["fixture wide"], "fixture wide": [f"function {USER} find"]}
    assert "stranger" in running({M: "SIZE = 41", USER: "def find(name): return sys.modules[name]"}, touched=touched)


@pytest.mark.parametrize(
    ("module", "user", "entered"),
    [
        ("def get(): pass", "", [f"function {M} get"]),
        ("", "def use(): return pkg.m.other", []),
        ("TABLE['a'] = 1", "def use(): return TABLE", []),
        ("IT = make()", "def use(o): return o.IT", []),
        ("try:\n    def get(): pass\nfinally: pass", "def use(o): return o.get", []),
        ("try:\n    class A: pass\nfinally: pass", "def use(o): return o.A", []),
    ],
)
def test_the_work_of_an_import_reaches_a_test_that_never_imports_the_module(module, user, entered):
    assert "stranger" in running({M: f"start(41)\n{module}", "far/user.py": user}, touched={STRANGER: entered})


def test_an_object_that_a_removed_statement_changed_reaches_its_readers():
    assert "stranger" in running({M: "TABLE['a'] = 1", "far/user.py": "def use(): return TABLE"}, {M: ""})


@pytest.mark.parametrize(
    ("module", "user", "name", "cached"),
    [
        ("@cache\ndef get(): return work()", "def use(): return m.get()", "get", False),
        ("class A:\n    def get(self): return work()", "class B:\n    def use(self): return self.get()", "A.get", True),
        (
            "def make():\n    def inner(): return work()\n    global IT\n    IT = keep(inner)",
            "def use(): return m.IT()",
            "make.<locals>.inner",
            True,
        ),
        ("@cache\ndef get(): return work()\ndef use(): return get()", "", "get", False),
        ("if FAST:\n    def get(): return work()", "def use(): return m.get()", "get", True),
        (
            "IT = None\ndef get():\n    global IT\n    IT = work()",
            "from .m import IT as one\ndef use(): return one",
            "get",
            False,
        ),
    ],
)
def test_work_that_was_kept_reaches_those_who_never_saw_it_done(module, user, name, cached):
    work = [f"function {M} {each}" for each in (name, "work")] + [f"cached {M} {name}"] * cached
    touched = {STRANGER: [f"kept {M} {name}", f"function {M} {name.partition('.<')[0]}"], f"kept {M} {name}": work}
    assert running({M: WORK + module, USER: user}, touched=touched) == {"stranger", "it"}


def test_a_cached_function_that_changes_reaches_its_callers():
    touched = {STRANGER: [f"function {M} get", f"cached {M} get"]}
    assert running({M: "def get(): return 41", USER: "def use(): return m.get()"}, touched=touched) == {
        "stranger",
        "it",
    }


def test_what_an_import_adds_to_a_registry_reaches_those_who_read_the_registry():
    files = {M: "start(41)", "far/all.py": "class A:\n    def add(self, x): self.items.append(x)\ndef use(o): o.items"}
    assert "stranger" in running(files, touched={"filled far/all.py A.add": [f"import {M}"]})


def test_a_global_of_a_test_module_reaches_the_tests_there_that_read_it():
    files = {M: WORK, NEAR: "def load():\n    global IT\n    IT = work()\ndef it(): return IT"}
    touched = {f"kept {NEAR} load": [f"function {M} work"], IT: [f"function {NEAR} it"]}
    assert running(files, touched=touched) == {"it"}


def test_a_test_module_that_another_imports_shares_its_names():
    files = {
        M: "SIZE = 41",
        NEAR: "from pkg.m import SIZE as width\ndef idle(): width",
        "far/user.py": "def use(o): o.width",
    }
    assert "stranger" in running(files, touched={"fixture wide": [f"import {NEAR}"]})


@pytest.mark.parametrize("path", [NEAR, "pkg/conftest.py"])
@pytest.mark.parametrize(
    "text",
    [
        "from pkg.m import SIZE",  # As a fixture or a test is imported.
        "from pkg import m\nIT = m.SIZE",  # As pytestmark is set.
    ],
)
def test_pytest_may_read_any_name_of_a_test_module_or_a_conftest(path, text):
    assert running({M: "SIZE = 41", path: text}) == IMPORTERS


@pytest.mark.parametrize("path", [FAR, "far/conftest.py"])
def test_any_edit_to_a_test_module_or_a_conftest_runs_its_tests(path):
    assert running({path: "def idle(): return 41"}) == {"stranger"}


def test_an_import_in_a_class_changes_the_class():
    assert "it" in running({M: "SIZE = 41", USER: "class A:\n    from .m import SIZE as size\ndef use(): return A()"})


@pytest.mark.skipif(sys.version_info < (3, 12), reason="Python 3.12 added this syntax")
def test_the_parameters_of_a_generic_class_are_part_of_it():
    assert running({M: "class A[T: 41]: pass", USER: "def use(): return m.A()"}) == {"it"}
