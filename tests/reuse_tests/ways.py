"""Ways in which a test can depend on code. In each, `test_it` passes until OLD becomes NEW, in every file.

They share one project: `@` stands for a package of the way's own. A `test_first` runs before `test_it` and takes from
it whatever is done only once.
"""

from typing import NamedTuple


class Way(NamedTuple):
    test: str
    files: dict
    old: str = "41"
    new: str = "42"
    added: dict = {}
    spares_first: bool = False  # Whether `test_first` has to be left out.


def way(module, check, first="", head="from @ import m", arguments="", files=None, **options):
    tests = [f"def test_first({arguments}):\n    {first}"] if first else []
    test = "\n".join([head, *tests, f"def test_it({arguments}):\n    {check}"])
    return Way(test, {"m.py": module, **(files or {})}, **options)


def twice(module, value="m.get()", **options):
    return way(module, f"assert {value} == 41", f"assert {value}", **options)


GET = "def get(): return 41\n"
WORK = "def work(): return 41\n"
RUN = "import subprocess, sys\nfrom @ import m"
SERVER = "import sys\nfrom @ import m\nvalue = m.get()\nfor line in sys.stdin: print(value, flush=True)\n"
START = "subprocess.Popen([sys.executable, '-m', '@.server'], stdin=-1, stdout=-1, text=True, bufsize=1)"
ASK = "\ndef ask(child):\n    child.stdin.write('?\\n')\n    return int(child.stdout.readline())"
END = "child.kill(); child.communicate()"
THREAD = """import queue, threading
def work(): return 41
def serve(asked, told):
    value = work()
    while asked.get(): told.put(value)
def start():
    asked, told = queue.Queue(), queue.Queue()
    threading.Thread(target=serve, args=(asked, told), daemon=True).start()
    return lambda: asked.put(1) or told.get()
"""
REGISTRY = "ALL = {}\ndef register(given):\n    ALL[given.__name__.lower()] = given\n    return given\n"
# A library's base class, which the record does not see at work.
MODELS = """import collections
COLUMNS, column = [], collections.Counter
def note(cls, found=COLUMNS): found += [n for n in (*cls.__dict__, *cls.__annotations__) if n[0] != '_']
Model = type('Model', (), {'__init_sub' + 'class__': note})
"""
ENGINE = """def work(): return 41
class Engine:
    ready = False
    def warm_up(self): self.weights, self.ready = work(), True
    def run(self):
        if not self.ready: self.warm_up()
        return self.weights
"""
# Installed beside the project. `tests/test_0.py` imports the last two first.
LIBRARIES = {
    "library.py": """import inspect, sys, types
def configure(name): __import__(name); globals()["settings"] = sys.modules[name]
def most(): return settings.MOST
def jit(f): return types.FunctionType(f.__code__.replace(co_filename=__file__), f.__globals__)
def describe(o): return inspect.getdoc(o)
""",
    "finder.py": "import sys\ndef find(name): return sys.modules[name].LEAST",
    "bridge.py": "from p_constant_through_a_library.m import CORNERS\nSIDES = CORNERS",
    "caller.py": "import p_function_that_a_library_calls_on_import.m as m\nSIZE = m.get()",
}

WAYS = {
    "body": way(GET + "def other(): return 1", "assert m.get() == 41", "assert m.other()", spares_first=True),
    "constant": way("SIZE = 41\ndef get(): return SIZE\ndef other(): return 1", "assert m.get() == 41", "assert m.other()", spares_first=True),
    "alias": way("from @.base import SIZE as WIDTH\ndef get(): return WIDTH", "assert m.get() == 41", files={"base.py": "SIZE = 41\ndef use(): return SIZE"}),
    "star": way("from @.base import *\nAREA = SIZE", "assert m.AREA == 41", files={"base.py": "SIZE = 41\ndef use(): return SIZE"}),
    "star_twice": way("from @.mid import *\ndef get(): return SIZE", "assert m.get() == 41", files={"mid.py": "from @.base import *", "base.py": "SIZE = 41\ndef use(): return SIZE"}),
    "computed_name": way("SIZE_A = 41\ndef use(): return SIZE_A", "assert getattr(m, 'SIZE_' + 'a'.upper()) == 41"),
    "globals": way("SIZE = 41\ndef use(): return SIZE\ndef get(name): return globals()[name.upper()]", "assert m.get('size') == 41"),
    "module_as_a_value": way("SIZE = 41\ndef use(): return SIZE", "assert string.Formatter().format('{0.' + 'size'.upper() + '}', m) == '41'", head="import string\nfrom @ import m"),
    "new_visitor": way("import ast\nclass V(ast.NodeVisitor):\n    seen = 0\n    #41def visit_Add(self, node): self.seen = 1", "v = m.V(); v.visit(m.ast.parse('1+1')); assert not v.seen", old="#41", new=""),
    "default": way("def get(size=41): return size", "assert m.get() == 41"),
    "default_of_init": way("class A:\n    def __init__(self, size=41): self.size = size", "assert inspect.signature(m.A).parameters['size'].default == 41", head="import inspect\nfrom @ import m"),
    "docstring": way("def get():\n    '41'", "assert m.get.__doc__ == str(40 + 1)"),
    "annotation": way("def get(a: 41): pass", "assert m.get.__annotations__['a'] == 41"),
    "decorator": way("def add(n): return lambda f: lambda: f() + n\n@add(41)\ndef get(): return 0", "assert m.get() == 41"),
    "wrapper": way("def add(f):\n    def wrapper(): return 41\n    return wrapper\n@add\ndef get(): pass", "assert m.get() == 41"),
    "lambda_in_a_table": way("TABLE = {'a': lambda: 41}", "assert m.TABLE['a']() == 41"),
    "subclass": way("import dataclasses\n@dataclasses.dataclass\nclass A:\n    size: int = 41\nclass B(A): pass\nIT = B()", "assert '41' in repr(m.IT)"),
    "field_order": way("from typing import NamedTuple\nclass A(NamedTuple):\n    a: int; b: int", "assert m.A(1, 2).a == 1", old="a: int; b: int", new="b: int; a: int"),
    "enum": way("import enum\nclass A(enum.Enum):\n    ONE = 1\n    #41TWO = 2\ndef two(o): return o.TWO", "assert len(m.A) == 1", old="#41", new=""),
    "new_dunder": way("class A:\n    a = 1\n    #41def __bool__(self): return False\nIT = [A()]", "assert m.IT[0]", old="#41", new=""),
    "subclasses": way("class A: pass\nclass B(A): pass\nclass C: pass\ndef use(): return C\ndef count(): return len(A.__subclasses__())", "assert m.count() == 1", old="C:", new="C(A):"),
    "registered_class": way(REGISTRY + "@register\nclass A:\n    size = 41\ndef use(): return A.size", "assert 41 in m.ALL['a'].__dict__.values()"),
    "registered_by_another_test": way(REGISTRY, "assert m.ALL['one']", "import @.plugin", files={"plugin.py": "from @.m import register\n@register\ndef one(): pass"}, old="def one", new="def two"),
    "table_filled_by_another_module": way("ALL = {}\ndef get(): return ALL['a']", "assert m.get() == 41", "import @.plugin", files={"plugin.py": "from @ import m\nm.ALL['a'] = 41"}),
    "imported_first_by_another": way("def get():\n    from @ import late\n    return vars(late)['_'.join('AB')]", "assert m.get() == 41", "m.get()", files={"late.py": WORK + "A_B = work()"}),
    "import_module_twice": twice("import importlib\ndef get(): return importlib.import_module('.la' + 'te', '@').SIZE", files={"late.py": WORK + "SIZE = work()"}),
    "attribute_of_a_package": way("", "assert @.late.SIZE == 41", "import @.late", head="import @", files={"late.py": WORK + "SIZE = work()"}),
    "name_that_is_gone": way("from @.base import spare\n" + GET, "from @ import m", head="", files={"base.py": "def spare(): pass\ndef use(): return spare"}, old="def spare", new="def extra"),
    "constant_that_raises": way("SIZE = 1 / 41\ndef use(): return SIZE", "from @ import m", head="", new="0"),
    "optional_module": way("try:\n    from @ import fast\nexcept ImportError:\n    fast = None", "assert not m.fast", added={"fast.py": ""}),
    "cache": twice("import functools\n" + WORK + "@functools.cache\ndef get(): return work()"),
    "cache_after_a_plain_call": way("import functools\n" + WORK + "@functools.cache\ndef get(): return work()", "assert m.get() == 41", "m.work(); m.get()"),
    "cache_by_assignment": twice("from functools import lru_cache as keep\n" + WORK + "def slow(): return work()\nget = keep(None)(slow)"),
    "cached_lambda": twice("import functools\n" + WORK + "get = functools.cache(lambda: work())"),
    "cached_class": twice("import functools\n" + WORK + "class A:\n    def __init__(self): self.size = work()\nget = functools.cache(A)", "m.get().size"),
    "cache_that_reads_a_constant": twice("import functools\nSIZE = 41\n@functools.cache\ndef get(): return SIZE"),
    "cache_of_a_file": twice("import functools, pathlib\n@functools.cache\ndef get(): return int(pathlib.Path(__file__).with_name('n.py').read_text())", files={"n.py": "41"}),
    "own_memo": twice("def keep(f):\n    seen = {}\n    def wrapper():\n        if f not in seen: seen[f] = f()\n        return seen[f]\n    return wrapper\n@keep\n" + GET),
    "lazy_global": twice(WORK + "_it = None\ndef get():\n    global _it\n    if _it is None: _it = work()\n    return _it"),
    "global_read_directly": way(WORK + "IT = None\ndef load():\n    global IT\n    IT = work()", "assert m.IT == 41", "m.load()"),
    "lazy_class_attribute": twice(WORK + "class A:\n    it = None\n    @classmethod\n    def get(cls):\n        cls.it = cls.it or work()\n        return cls.it", "m.A.get()"),
    "lazy_attribute_of_a_singleton": twice(WORK + "class A:\n    it = None\n    def get(self):\n        if self.it is None: self.it = work()\n        return self.it\nIT = A()", "m.IT.get()"),
    "cached_property": twice("import functools\n" + WORK + "class A:\n    @functools.cached_property\n    def size(self): return work()\nIT = A()", "m.IT.size"),
    "memo_in_a_default": twice(WORK + "def get(seen={}):\n    if not seen: seen[0] = work()\n    return seen[0]"),
    "busy_memo": way(WORK + "SEEN = {}\ndef get(n):\n    if n not in SEEN: SEEN[n] = work() if n == 99 else 0\n    return SEEN[n]", "assert m.get(99) == 41", "[(m.work(), m.get(n)) for n in range(100)]"),
    "generator": twice(WORK + "def numbers():\n    value = work()\n    while True: yield value\nIT = numbers()", "next(m.IT)"),
    "wider_fixture": way(GET, "assert size == 41", "pass", "import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef size(): return m.get()", "size"),
    "fixture_by_name": twice(GET, "request.getfixturevalue('size')", head="import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef size(): return m.get()", arguments="request"),
    "teardown": Way("import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef it():\n    yield\n    assert m.get() == 41\ndef test_it(it): pass\ndef test_last(): pass", {"m.py": GET}),
    "set_up_class": Way("import unittest\nfrom @ import m\nclass T(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls): cls.size = m.get()\n    def test_first(self): pass\n    def test_it(self): assert self.size == 41", {"m.py": GET}),
    "parameters": Way("import pytest\nfrom @ import m\n@pytest.mark.parametrize('n', [m.get()], ids=['a'])\ndef test_it(n): assert n == 41", {"m.py": GET}),
    "generated_parameters": Way("from @ import m\ndef pytest_generate_tests(metafunc): metafunc.parametrize('n', [m.get()], ids=['a'])\ndef test_it(n): assert n == 41", {"m.py": GET}),
    "thread_of_a_fixture": twice(THREAD, "ask()", head="import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef ask(): return m.start()", arguments="ask"),
    "server_of_a_fixture": twice(GET, "ask(child)", head=f"import pytest\n{RUN}{ASK}\n@pytest.fixture(scope='module')\ndef child():\n    child = {START}\n    yield child\n    {END}", arguments="child", files={"server.py": SERVER}),
    "server_of_a_test": way(GET, f"child = m.child; found = ask(child); {END}; assert found == 41", f"setattr(m, 'chi' + 'ld', {START})", RUN + ASK, files={"server.py": SERVER}),
    "python_c": way("SIZE = 41\ndef use(): return SIZE", "subprocess.run([sys.executable, '-c', 'from @.m import *; assert SIZE == 40 + 1'], check=True)", head="import subprocess, sys"),
    "python_without_our_variables": way(GET, "subprocess.run([sys.executable, '-c', 'from @ import m; assert m.get() == 40 + 1'], check=True, env={})", head=RUN),
    "shell": way("", "assert subprocess.check_output('cat @/n.py', shell=True) == b'41'", "open('@/n.py').close()", RUN, files={"n.py": "41"}),
    "fork": way(GET, "pid = os.fork() or os._exit(m.get())\n    assert os.waitpid(pid, 0)[1] >> 8 == 41", head="import os, pytest\nfrom @ import m\npytestmark = pytest.mark.filterwarnings('ignore')"),
    "spawn": way(GET, "with multiprocessing.get_context('spawn').Pool(1) as pool: assert pool.apply(m.get) == 41", head="import multiprocessing\nfrom @ import m"),
    "source": way("def kernel(): return 41", "assert '41' in inspect.getsource(m.kernel)", "inspect.getsource(m.kernel)", "import inspect\nfrom @ import m"),
    "bytecode": way("def jit(f): return lambda: f.__code__.co_consts[-1]\n@jit\n" + GET, "assert m.get() == 41"),
    "package_data": way("", "assert pkgutil.get_data('@', 'n.py') == b'41'", head="import pkgutil", files={"n.py": "41"}),
    "listing": way("", "assert len(os.listdir('@/cases')) == 1", head="import os, @", files={"cases/a.py": ""}, added={"cases/b.py": ""}),
    "new_plugin": way("", "assert len(list(pkgutil.iter_modules(['@']))) == 1", head="import pkgutil, @", added={"plugin.py": ""}),
    "singleton": twice(WORK + "class A:\n    it = done = None\n    def __new__(cls):\n        cls.it = cls.it or object.__new__(cls)\n        return cls.it\n    def __init__(self):\n        if self.done: return\n        self.done, self.size = True, work()", "m.A().size"),
    "lazy_package": twice("import importlib\ndef __getattr__(name):\n    if name != 'size'.upper(): raise AttributeError(name)\n    globals()[name] = getattr(importlib.import_module('@.late'), name)\n    return globals()[name]", "m.SIZE", files={"late.py": WORK + "SIZE = work()"}),
    "source_as_data": way(GET, "assert b'41' in pkgutil.get_data('@', 'm.py')", head="import pkgutil"),
    "read_by_a_library_in_a_thread": way("", "assert ThreadPoolExecutor().submit(Path('@/n.py').read_text).result() == '41'", "Path('@/n.py').read_text()", "import @\nfrom concurrent.futures import ThreadPoolExecutor\nfrom pathlib import Path", files={"n.py": "41"}),
    "copy_in_the_checkout": way(GET + "def other(): return 1", "subprocess.run([sys.executable, '-c', 'from @ import m; assert m.get() == 40 + 1'], check=True, cwd='build')", "shutil.copytree('@', 'build/@'); m.other()", "import shutil\n" + RUN),
    "template": way("class A:\n    size = 41\nIT = {'a': A}", "assert eval(compile('x.si' + 'ze', 'page.html', 'eval'), {'x': m.IT['a']}) == 41"),
    "import_for_types": way("import typing\nif typing.TYPE_CHECKING:\n    from @ import late\n", "from @ import late; assert late.SIZE == 41", "pass", files={"late.py": WORK + "SIZE = work()"}, spares_first=True),
    "import_beside_types": way("import typing\nif typing.TYPE_CHECKING:\n    pass\nelse:\n    import @.late\n", "from @ import m; assert 41 in sys.seen_beside_types", "import @.late", "import sys", files={"late.py": "import sys\nvars(sys).update(seen_beside_types=[41])"}),
    "another_name_from_a_loaded_module": way("from @.base import ONE as SIZE\ndef get(): return SIZE\ndef other(): return 1", "assert m.get() == 1", "assert m.other()", files={"base.py": "ONE = 1\nTWO = 2"}, old="import ONE", new="import TWO", spares_first=True),
    "import_that_is_still_used": way("import os.path\ndef get(): return os.sep\ndef other(): return 1", "assert m.get()", "assert m.other()", old="import os.path", new="", spares_first=True),
    "import_that_hides_a_builtin": way("#41from math import pow\ndef get(): return pow(2, 2)\ndef other(): return 1", "assert str(m.get()) == '4'", "assert m.other()", old="#41", new="", spares_first=True),
    "import_that_fails": way("#41from math import nothing", "from @ import m", head="", old="#41", new=""),
    "import_that_a_child_sees": way("#41import dataclasses", "subprocess.run([sys.executable, '-c', 'import sys, @.m; assert \"dataclas\" + \"ses\" not in sys.modules'], check=True)", "pass", RUN, old="#41", new="", spares_first=True),
    "import_of_a_new_module": way("ALL = []\n#41from @ import plugin", "assert not m.ALL", files={"plugin.py": "from @.m import ALL\nALL += [1]"}, old="#41", new=""),
    "import_that_loads_lazily": way("from @.base import ALL\n#41from @.base import plugin", "assert not m.ALL", files={"base.py": "ALL = []\ndef __getattr__(name):\n    if name[0] != 'p': raise AttributeError\n    ALL[:] = [1]"}, old="#41", new=""),
    "imports_in_another_order": way("from @.one import A\n#1\nfrom @.two import B\nfrom @.base import ALL", "assert m.ALL == [1, 2]", files={"base.py": "ALL = []", "one.py": "from @.base import ALL\nALL += [1]\nA = 1", "two.py": "from @.base import ALL\nALL += [2]\nB = C = 1"}, old="from @.one import A\n#1", new="from @.two import C\nfrom @.one import A"),
    "name_passed_on_twice": way("from @.mid import SIZE\ndef get(): return SIZE", "assert m.get() == 41", files={"mid.py": "from .base import SIZE", "base.py": "SIZE = 41\ndef use(): return SIZE"}),
    "name_that_a_star_replaces": way("from @.mid import SIZE\ndef get(): return SIZE", "assert m.get() == 41", files={"mid.py": "SIZE = 0\nfrom .base import *", "base.py": "SIZE = 41\ndef use(): return SIZE"}),
    "namesake_in_another_module": way("from @.one import SIZE\ndef get(): return SIZE", "assert two.get() == 41", "assert m.get()", "from @ import m, two", files={"one.py": "SIZE = 1", "two.py": "SIZE = 41\ndef get(): return SIZE"}, spares_first=True),
    "namesake_of_a_member": way("SIZE = 41\ndef get(): return SIZE\nclass A:\n    SIZE = 1\n    def get(self): return self.SIZE", "assert m.get() == 41", "assert m.A().get()", spares_first=True),
    "member_of_a_base": way("class A:\n    size = 41\nclass B:\n    def get(self): return self.size\ndef make(): return type('C', (A, B), {})()\nKEPT = []", "assert m.KEPT[:1][0].get() == 41", "m.KEPT[:] = [m.make()]"),
    "member_of_a_module": way("import sys, types\nSIZE = 41\ndef use(): return SIZE\nclass Own(types.ModuleType):\n    def get(self): return self.SIZE\nsys.modules[__name__].__class__ = Own", "assert m.get() == 41"),
    "new_class": way("def other(o): return o.real\ndef get():\n    try: return New().real\n    except NameError: return 0\n#41class New: real = 1", "assert not m.get()", "assert m.other(1)", old="#41", new="", spares_first=True),
    "new_class_that_signs_up": way("ALL = []\ndef use(): return New, o.a\n#41class New: a = ALL.append(1)", "assert not m.ALL", old="#41", new=""),
    "first_subclass": way("from @.base import Base\ndef use(): return New\n#41class New(Base): pass", "assert not m.Base.seen", files={"base.py": "class Base:\n    seen = []\n    def __init_subclass__(cls): Base.seen.append(cls)"}, old="#41", new=""),
    "subclass_under_a_metaclass": way("from @.base import Base, count\ndef use(): return New\n#41class New(Base): pass", "assert m.count() == 1", files={"base.py": "ALL = []\nclass KindType(type):\n    def __init__(cls, name, parents, body): ALL.append(cls)\nclass Base(metaclass=KindType): pass\ndef count(): return len(ALL)"}, old="#41", new=""),
    "constant_under_an_if": way("import sys\nif sys.maxsize: SIZE = 41\nelse: SIZE = 0\ndef get(): return SIZE\ndef other(): return 1", "assert m.get() == 41", "assert m.other()", spares_first=True),
    "pattern": way("import re\nWORD = re.compile('41')\ndef get(): return WORD.pattern\ndef other(): return 1", "assert m.get() == str(40 + 1)", "assert m.other()", spares_first=True),
    "new_field": way("import dataclasses\n@dataclasses.dataclass\nclass A:\n    a: int\n    #41real: int\ndef other(o): return o.real", "assert m.A(1)", "assert m.other(1)", old="#41", new="", spares_first=True),
    "docstring_of_a_called_function": way("from @.base import get as fetch\ndef call(): return fetch()\ndef read(): return inspect.getdoc(fetch)\nimport inspect", "assert m.read() == str(40 + 1)", "m.call()", files={"base.py": "def get():\n    '41'"}, spares_first=True),
    "docstring_of_a_method": way("import cmd\nclass A(cmd.Cmd):\n    def do_it(self, _):\n        '41'\ndef use(a): a.do_it('')\nIT = A()", "m.IT.onecmd('it'); m.IT.stdout = out = io.StringIO(); m.IT.onecmd('help it'); assert out.getvalue() == f'{40 + 1}\\n'", head="import io\nfrom @ import m"),
    "type_that_is_only_read": way("Size = 41\ndef get(a: Size): pass", "assert inspect.get_annotations(m.get) == {'a': 40 + 1}", head="import inspect\nfrom @ import m"),
    "fixture_that_is_passed_on": way("from @.mid import ONE, size", "pass", head="from @.m import *", arguments="size", files={"mid.py": "from .base import ONE, size", "base.py": "import pytest\nONE = 1\n@pytest.fixture\ndef size(): pass"}, old="@.mid import ONE, size", new="@.mid import ONE"),
    "dunder_that_is_imported": way("from @.base import ONE\n#41from @.base import __all__\nTWO = 2", "assert TWO", head="from @.m import *", files={"base.py": "__all__ = ['ONE']\nONE = 1"}, old="#41", new=""),
    "signature_of_a_listed_method": way("import inspect\nclass A:\n    def get(self, size=41): pass\ndef show(kind): return [str(inspect.signature(f)) for f in vars(kind).values() if callable(f)]", "assert str(40 + 1) in m.show(m.A)[0]"),
    "docstring_of_a_method_that_is_not_called": way("import cmd\nclass A(cmd.Cmd):\n    def do_it(self, _):\n        '41'", "out = io.StringIO(); m.A(stdout=out).onecmd('help it'); assert out.getvalue() == f'{40 + 1}\\n'", head="import io\nfrom @ import m"),
    "new_model": way("from @.base import Model, column\ndef use(o): return New, o.key\n#41class New(Model): key = column()", "assert not base.COLUMNS", head="from @ import base, m", files={"base.py": MODELS}, old="#41", new=""),
    "new_column": way("from @.base import Model, column\ndef use(): return A\nclass A(Model):\n    key = column()\n    #41age: int", "assert base.COLUMNS == ['key']", head="from @ import base, m", files={"base.py": MODELS}, old="#41", new=""),
    "module_that_is_sought": way("import importlib.util\ndef has(name): return importlib.util.find_spec('.' + name, '@')", "assert not m.has('fa' + 'st')", added={"fast.py": ""}),
    "module_that_a_library_looks_up": way("LEAST = 41\ndef use(): return LEAST", "assert finder.find(m.__name__) == 41", head="import finder\nfrom @ import m"),
    "pickle": way("class Old: pass\nclass Spare: pass\ndef use(): return Old", "assert pickle.loads(b'c@.m' + bytes([10]) + b'Ol' + b'd' + bytes([10]) + b'.')", "import @.m", "import pickle", old="Old", new="New"),
    "table_from_locals": way("RATE = 41\ndef use(): return RATE\nTABLE = {k.lower(): v for k, v in list(locals().items())}", "assert m.TABLE['rate'] == 41"),
    "settings_that_a_library_keeps": way("MOST = 41\ndef use(): return MOST", "assert library.most() == 41", "library.configure('@' + chr(46) + 'm')", "import library"),
    "constant_through_a_library": way("CORNERS = 41\ndef use(): return CORNERS", "assert bridge.SIDES == 41", head="import bridge"),
    "function_that_a_library_calls_on_import": way(GET, "assert caller.SIZE == 41", head="import caller"),
    "function_in_a_table_that_is_compiled": way("import library\n" + WORK + "TABLE = [work]\ndef get(): return library.jit(TABLE[0])()", "assert m.get() == 41", "m.work()"),
    "docstring_that_a_library_reads": way("class A:\n    '41'", "assert library.describe(m.A) == str(40 + 1)", "m.A()", "import library\nfrom @ import m", spares_first=True),
    "work_on_disk": twice(WORK + "def get(folder):\n    try: return int((folder / 'weights').read_text())\n    except OSError: return (folder / 'weights').write_text(str(work())) and 41", "m.get(tmp_path.parent)", arguments="tmp_path"),
    "object_of_a_fixture": twice(ENGINE, "engine.run()", head="import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef engine(): return m.Engine()", arguments="engine"),
    "attribute_within_a_librarys_object": way(ENGINE, "assert app.engine.weights == 41", "app.engine.run()", "import pytest, types\nfrom @ import m\n@pytest.fixture(scope='module')\ndef app(): return types.SimpleNamespace(engine=m.Engine())", "app"),
    "object_of_a_module": twice(ENGINE + "ALL = {'a': Engine()}", "m.ALL['a'].run()"),
    "object_of_a_cache": twice("import functools\n" + ENGINE + "@functools.cache\ndef engine(): return Engine()", "m.engine().run()", head="from @ import m\ndef test_earlier(): m.engine()"),
    "dict_of_a_fixture": way(GET, "assert seen['a'] == 41", "seen['a'] = m.get()", "import pytest\nfrom @ import m\n@pytest.fixture(scope='module')\ndef seen(): return {}", "seen"),
    "missing": twice(WORK + "class Table(dict):\n    def __missing__(self, key):\n        self[key] = work()\n        return self[key]\nTABLE = Table()\ndef get(): return TABLE[0]"),
    "lazy_annotation": twice(WORK + "def resize(a: work()): pass", "m.resize.__annotations__['a']"),
}  # fmt: skip
