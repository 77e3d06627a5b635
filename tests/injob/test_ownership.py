"""Who runs a test, decided without pytest."""

import zlib
from types import SimpleNamespace

import pytest

from bk_dynamic.injob import ownership
from bk_dynamic.injob.laptop import shortest_ids
from bk_dynamic.injob.ownership import owner, positional_names, without_positions
from bk_dynamic.injob.source_ties import ties_its_tests
from bk_dynamic.injob.ties import Collected, bundles

COUNT = 1000  # So many that two names share a shard only if they are meant to.


def plan(files=None, hash_functions=False, positional=()):
    return {"count": COUNT, "files": files or {}, "hash_functions": hash_functions, "positional": positional}


def named(test_id, path=None, arguments=()):
    file, _, rest = test_id.partition("::")
    function, bracket, case = rest.partition("[")
    return ownership.Test(path or file, file, function, bracket + case, arguments)


def hashed(name):
    return zlib.crc32(name.encode()) % COUNT


FILES = {"whole.py": 0, "t/cut.py": {"f": 0, "g": {"[1]": 0, "[kind#-8]": 3, "*": 4}}, "odd.ipynb": {"a": 1}}


@pytest.mark.parametrize(
    ("test", "shard"),
    [
        (named("whole.py::new"), 0),
        (named("t/cut.py::f[any]"), 0),
        (named("t/cut.py::g[1]"), 0),
        (named("t/cut.py::g[new]"), 4),
        (named("t/cut.py::g[kind7-8]", arguments=("kind", "size")), 3),
        (named("t/cut.py::g[kind7-8]"), 4),
        (named("t/cut.py::new[1]"), hashed("t/cut.py::new")),
        (named("new.py::f"), hashed("new.py")),
        (named("cut.py::g[1]", path="/image/t/cut.py"), 0),
        (named("whole.py::f", path="/image/t/cut.py"), 0),
        (named("other/cut.py::g[1]", path="/image/at/cut.py"), hashed("other/cut.py")),
        (named("odd.ipynb::a"), hashed("odd.ipynb")),
    ],
)
def test_the_plan_decides_and_else_the_name(test, shard):
    assert owner(plan(FILES), test) == shard


def test_functions_are_hashed_only_in_python_files_and_never_by_case():
    by_function = plan(hash_functions=True)
    assert [owner(by_function, named(name)) for name in ("a.py::f[1]", "a.yml::f")] == [
        hashed("a.py::f"),
        hashed("a.yml"),
    ]
    assert owner(by_function, named("a.py::f"), whole_file=True) == hashed("a.py")
    assert owner(plan(FILES, positional=["kind"]), named("t/cut.py::g[kind7-8]")) == 3


def test_positions_are_told_from_values():
    assert positional_names(["[dtype0-fp16-10]", "[a-1_0]", "[x1]", ""]) == {"dtype", "1_"}
    assert without_positions("[dtype12-fp16-x10-dtype]", ["dtype", "x1", "fp16"]) == "[dtype#-fp16-x#-dtype]"


def mark(kind, /, *args, **kwargs):
    return SimpleNamespace(name=kind, args=args, kwargs=kwargs)


def together(marks, tied=(), generated=(), files=None):
    """The groups of more than one test, among two tests in each of three files and any others that are marked."""
    ids = [*(f"t/{file}.py::{name}" for file in "abc" for name in "fg"), *generated]
    ids += [name for name in marks if name not in ids]
    found = [Collected(named(name), marks.get(name, ()), name in generated) for name in ids]
    made = [bundles(plan(files, True), order, tied.__contains__) for order in (found, found[::-1])]
    forwards, backwards = ({test.id: bundle.shard for bundle in each for test in bundle.tests} for each in made)
    assert forwards == backwards
    assert sorted(test.id for bundle in made[0] for test in bundle.tests) == sorted(ids)
    groups = [sorted(test.id[2:].replace(".py::", ".") for test in bundle.tests) for bundle in made[0]]
    return sorted(" ".join(group) for group in groups if len(group) > 1)


@pytest.mark.parametrize(
    ("marks", "groups"),
    [
        ({"t/a.py::f": [mark("slow", name="x", depends=["t/b.py::f"])]}, []),
        ({"t/a.py::f": [mark("timeout", 5)], "t/b.py::f": [mark("slow")]}, []),
        ({"t/a.py::f": [mark("run", on=True)]}, ["a.f a.g"]),
        ({"t/a.py::f": [mark("incremental")]}, ["a.f a.g"]),
        ({"t/a.py::g": [mark("dependency", depends=["f"])]}, ["a.f a.g"]),
        ({"t/a.py::g": [mark("dependency", depends=["t/b.py::f"], scope="session")]}, ["a.f a.g b.f b.g"]),
        ({"t/b.py::g": [mark("depends", on="root/t/c.py::f")]}, ["b.f b.g c.f c.g"]),
        ({"t/b.py::g": [mark("order", after="a.py::f")], "t/c.py::f": [mark("order", before="g")]}, ["a.f a.g b.f b.g", "c.f c.g"]),
        ({"t/b.py::g": [mark("order", before=["c.py::f"])]}, ["b.f b.g c.f c.g"]),
        ({"t/a.py::f": [mark("order", 1, after="g")], "t/c.py::g": [mark("last")]}, ["a.f a.g c.f c.g"]),
        ({"t/a.py::f": [mark("run", order=1)], "t/b.py::g": [mark("order", index=2)]}, ["a.f a.g b.f b.g"]),
        ({"t/a.py::f": [mark("xdist_group", "x")], "t/b.py::f": [mark("xdist_group", name="x")], "t/c.py::f": [mark("xdist_group")]}, ["a.f b.f"]),
        ({"t/a.py::f": [mark("xdist_group", "x")], "t/b.py::f": [mark("xdist_group", "x"), mark("xdist_group", "y")], "t/c.py::f": [mark("xdist_group", "y")]}, ["a.f b.f c.f"]),
        ({"t/n.ipynb::1": [], "t/n.ipynb::2": []}, ["n.ipynb::1 n.ipynb::2"]),
    ],
)  # fmt: skip
def test_marks_that_tie_tests(marks, groups):
    assert together(marks) == groups


@pytest.mark.parametrize(
    ("needing", "across_files"),
    [
        (mark("dependency", depends=["model"], scope="package"), True),
        (mark("dependency", depends=["model"], scope="session"), True),
        (mark("depends", on=["model"]), True),
        (mark("dependency", depends=["model"]), False),
    ],
)
def test_a_test_that_is_needed_by_a_name_of_its_own(needing, across_files):
    groups = together({"t/a.py::f": [mark(needing.name, name="model")], "t/c.py::g": [needing]})
    assert groups == (["a.f a.g c.f c.g"] if across_files else ["a.f a.g", "c.f c.g"])


def test_the_source_and_generated_names_tie_tests():
    assert together({}, tied=["t/b.py"]) == ["b.f b.g"]
    made = ["t/a.py::x_0", "t/a.py::x_1", "t/a.py::y_0", "t/b.py::x_2", "t/a.py::x_3_red"]
    assert together({"t/a.py::x_9": []}, generated=made) == ["a.x_0 a.x_1"]


@pytest.mark.parametrize(
    ("cases", "tied"),
    [
        ({"[big-0-8]": [object(), 8], "[big-1-8]": [object(), 8]}, True),
        ({"[0]": [0], "[1]": ["1"]}, False),
        ({"[0]": [object()], "[16]": [object()]}, False),
        ({"[a]": [object()], "[b]": [object()]}, False),
    ],
)
def test_cases_that_are_merely_counted_stay_together(cases, tied):
    found = [Collected(named(f"a.py::f{case}"), values=values) for case, values in cases.items()]
    assert len(bundles(plan(), found, lambda _: False)) == 2 - tied


def test_a_whole_file_has_one_owner_whichever_of_its_tests_are_collected():
    def shard(*names):
        found = [Collected(named(f"t/cut.py::{name}"), [mark("incremental")]) for name in names]
        return [bundle.shard for bundle in bundles(plan(FILES), found, lambda _: False)]

    assert shard("f", "g[new]") == shard("g[new]") == [hashed("t/cut.py")]


@pytest.mark.parametrize(
    "source",
    [
        "@pytest.mark.dependency()\ndef test_a(): pass",
        "pytestmark = mark.order(1)",
        "@test_steps('a', 'b')\ndef test_a(): yield",
        "def test_a():\n  global X\n  X = 1",
        "X = {}\nasync def test_a(): X['k'][0] = 1",
        "X: list = []\ndef test_a(): X.inner.append(1)",
        "def test_a(): pytest.model = 1",
        "class State: pass\ndef test_a(): State.model = 1",
        "class TestA:\n  def test_a(self): self.__class__.model = 1",
        "class TestA:\n  def test_a(self): type(self).model = 1",
        "def test_a(request): request.cls.model = 1",
        "class TestA:\n  seen = []\n  def test_a(self): self.seen.append(1)",
        "@pytest.fixture(scope='module', autouse=True)\ndef box(): return {}\ndef test_a(box): box.update(a=1)",
        "BOX = queue.Queue()\ndef test_a(): BOX.put(1)",
        "BOX = filled_queue()\ndef test_a(): BOX.get()",
        "BOX = deque()\ndef test_a(): BOX.rotate()",
        "CART = Cart()\ndef test_a(): CART.pay()",
        "class State:\n  box = deque()\ndef test_a(): State.box.popleft()",
        "class TestA:\n  box = deque()\n  def test_a(self): self.box.popleft()",
        "try:\n  BOX = Queue()\nexcept OSError:\n  BOX = 'none'\ndef test_a(): BOX.task_done()",
        "def setup_module():\n  global BOX\n  BOX = deque()\ndef test_a(): BOX.rotate()",
        "class TestA:\n  def setup_class(cls): cls.box = Queue()\n  def test_a(self): self.box.put(1)",
        "from helpers import BOX\ndef test_a(): BOX.put(1)",
        "@pytest.fixture(scope='module')\ndef box(): return [1, 2]\ndef test_a(box): box.pop()",
        "IDS = count()\ndef test_a(): next(IDS)",
        "HEAP = []\ndef test_a(): heapq.heappush(HEAP, 1)",
        "X = {1: 2}\ndef test_a(): del X[1]",
        "X = []\ndef note(): X.append(1)\ndef send(): note()\ndef test_a(): send()",
        "def test_a(:",
    ],
)
def test_sources_whose_tests_need_each_other(source):
    assert ties_its_tests(source.encode())


@pytest.mark.parametrize(
    "source",
    [
        "@pytest.mark.slow\ndef test_a(): job.run(); f().x = 1",
        "X = []\nfor n in range(3): X.append(n)\ndef helper(): X.append(1)\ndef test_a(): X.count(X[0].real)",
        "X = []\ndef test_a():\n  X = []\n  X.append(1)",
        "X = dict(a=1)\n@parametrize('x', X.popitem())\ndef test_a(monkeypatch): X.get('a'); monkeypatch.setattr(X, 'a', 1)",
        "R = re.compile('a')\nD = Path(__file__).parent / 'd'\nS = 'a'\ndef test_a(): R.match(S.upper()); D.exists()",
        "@pytest.fixture(scope='module')\ndef model(): pass\ndef test_a(model): model.generate(); pytest.skip()",
        "from models import MODELS, ops\ndef test_a(): MODELS.find('a'); ops.add(1, 2)",
        "class TestA:\n  def setup_class(cls): cls.model = load()\n  def test_a(self): self.model.generate()",
        "import os\ndef test_a(): os.environ['A'] = '1'",
        "class TestA:\n  size = 1\n  def test_a(self): self.size = 2; self.own.append(1); size.add(1)",
        "@pytest.fixture(scope='function', autouse=True)\ndef box(): return {}\ndef test_a(box): box['a'] = 1",
        "# -*- coding: latin-1 -*-\ndef test_a(): '\xe9\\d'",
    ],
)
def test_sources_whose_tests_do_not(source):
    assert not ties_its_tests(source.encode("latin-1"))


def test_the_shortest_ids_that_name_no_other_shards_test():
    mine = map(named, ["a.py::f", "a.py::g", "b.py::f[1]", "b.py::f[2]", "b.py::g[1]", "t/c.py::f[1]"])
    ids = shortest_ids(list(mine), [named("b.py::g[2]")], {"c.py"})
    assert list(map("".join, ids)) == ["a.py", "b.py::f", "b.py::g[1]", "t/c.py::f[1]"]
