import pytest

from bk_dynamic.stages.select.skip_marks import only_adds_skips
from tests.support.repo import step

OLD = """\
import pytest
from app import has_gpu

pytestmark = [pytest.mark.core]

@pytest.fixture
def engine():
    return 1

@pytest.mark.l4
def test_a(engine):
    assert engine

class TestB:
    @pytest.mark.skipif(not has_gpu(), reason="old")
    @pytest.mark.parametrize("n", [pytest.param(1), 2])
    def test_b(self, n):
        first = n
        pytest.skip("old")
        assert first
"""
SKIP = '@pytest.mark.skip(reason="flaky")\n'
SKIPPED = OLD.replace("def test_a", f"{SKIP}def test_a")


def judged(old, new):
    return only_adds_skips(old and old.encode(), new and new.encode())


@pytest.mark.parametrize(
    "new",
    [
        SKIPPED,
        SKIPPED.replace("\n", "\r\n") + "\n# A comment.\n",
        SKIPPED.replace("mark.l4", "mark.h100"),
        OLD.replace("class", "@pytest.mark.skip\nclass"),
        OLD.replace("def test_a", '@pytest.mark.skipif(\n    has_gpu(),\n    reason="x",\n)\ndef test_a'),
        OLD.replace("    assert engine", '    pytest.skip("x")\n    assert engine'),
        OLD.replace("mark.core]", "mark.core, pytest.mark.skip]"),
        OLD.replace("param(1)", "param(1, marks=pytest.mark.skip)"),
        OLD.replace("pytestmark", 'pytest.skip("x", allow_module_level=True)\npytestmark'),
    ],
)
def test_changes_that_only_add_skips(new):
    assert judged(OLD, new)


@pytest.mark.parametrize(
    "new",
    [
        pytest.param(OLD + "# A comment.\n", id="no-skip"),
        pytest.param(None, id="deleted"),
        pytest.param(SKIPPED + "def (", id="broken"),
        pytest.param(SKIPPED.replace("return 1", "return 2"), id="code"),
        pytest.param(SKIPPED.replace("mark.core", "mark.nightly"), id="mark-of-a-test-that-runs"),
        pytest.param(SKIPPED.replace("[pytest.param(1), 2]", "[pytest.param(1), 3]"), id="cases"),
        pytest.param(SKIPPED.replace('        pytest.skip("old")\n', ""), id="another-skip-removed"),
        pytest.param(SKIPPED.replace("not has_gpu()", "False"), id="condition-edited"),
        pytest.param(
            SKIPPED.replace('skip("old")\n        assert first', 'X\n        pytest.skip("old")').replace(
                "pytest.X", "assert first"
            ),
            id="skip-moved",
        ),
        pytest.param(SKIPPED.replace("import pytest\n", ""), id="pytest-not-imported"),
        pytest.param(SKIPPED.replace('reason="flaky', 'why="flaky'), id="wrong-keyword"),
        pytest.param(
            OLD.replace("def test_a", '@pytest.mark.skipif(sys.x, reason="x")\ndef test_a'), id="unknown-name"
        ),
        pytest.param(OLD.replace("def test_a", "@pytest.mark.skipif(True)\ndef test_a"), id="no-reason"),
        pytest.param(OLD.replace("def engine", f"{SKIP}def engine"), id="on-a-fixture"),
        pytest.param(OLD.replace("pytestmark", 'pytest.skip("x")\npytestmark'), id="module-level-call"),
        pytest.param(OLD + "pytestmark = pytest.mark.skipif(False, reason='x')\n", id="marks-replaced"),
        pytest.param(OLD.replace("    assert engine", "    crash()\n    assert engine"), id="another-call"),
        pytest.param(SKIPPED.replace("from app", "import missing\nfrom app"), id="another-import"),
        pytest.param(SKIPPED.replace("param(1)", "param(1, id=pytest.mark.skip)"), id="another-keyword"),
        pytest.param(OLD.replace("has_gpu()", "has_gpu(marks=pytest.mark.skip)"), id="marks-of-another-call"),
        pytest.param(OLD + "engine = pytest.mark.skip\n", id="another-assignment"),
        pytest.param(SKIPPED.replace("mark.l4", "mark.l4(1 / 0)"), id="mark-that-fails"),
        pytest.param(SKIPPED.replace("mark.l4", "mark.l4(1, cards=1 / 0)"), id="keyword-that-fails"),
        pytest.param(SKIPPED.replace("pytest.mark.l4", "missing"), id="decorator-of-a-skipped-test"),
        pytest.param(SKIPPED.replace("mark.l4", "mark.parametrize('x', 1)"), id="cases-of-a-skipped-test"),
        pytest.param(
            OLD.replace("def test_a", '@pytest.mark.skipif(TestB, reason="x")\ndef test_a'), id="name-from-below"
        ),
    ],
)
def test_changes_that_may_do_more(new):
    assert not judged(OLD, new)


@pytest.mark.parametrize("head", ["def helper", "@pytest.fixture\n@wraps\ndef test_data"])
def test_only_a_test_can_be_skipped(head):
    old = f"import pytest\n{head}(): pass\n"
    assert not judged(old, old.replace("def ", f"{SKIP}def "))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(
            "@pytest.mark.skip\ndef test_a(): pass\ndef test_b(): pass\ndef test_c(): pass",
            "def test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass\n@pytest.mark.skip\ndef test_c(): pass",
            id="skip-moved-to-other-tests",
        ),
        pytest.param(
            "CASES = [pytest.param(1, marks=pytest.mark.xfail)]\ndef test_a(): pass",
            f"CASES = [pytest.param(1)]\n{SKIP}def test_a(): pass",
            id="mark-of-a-case-that-runs",
        ),
        pytest.param("x = check()", "x = check(marks=pytest.mark.skip)", id="marks-of-a-plain-call"),
        pytest.param("def test_a():\n    pass", "def test_a():\n    check()\n    pass", id="call-without-names"),
        pytest.param("def test_a():\n    pass", "def test_a():\n    print(1)\n    pass", id="call-of-a-builtin"),
        pytest.param(
            "import numpy as np\ndef test_a(): pass",
            "import numpy as np\n@pytest.mark.skipif(numpy.old, reason='x')\ndef test_a(): pass",
            id="name-imported-as-another",
        ),
        pytest.param("why = 'x'", "pytest.skip(why, allow_module_level=True); why = 'x'", id="name-later-in-the-line"),
    ],
)
def test_an_edit_that_looks_like_a_skip_and_is_more(old, new):
    assert not judged(f"import pytest\n{old}\n", f"import pytest\n{new}\n")


def test_a_new_file_that_only_names_a_skip_is_not_skipped():
    assert not judged(None, "import pytest\nslow = pytest.mark.skip\ndef test_a():\n    assert 0\n")


def test_new_files_and_new_imports():
    body = "def test_a():\n    assert 0\n"
    assert judged(body, f"import pytest\n{SKIP}{body}")
    assert judged(None, f"import pytest\npytestmark = pytest.mark.skip\n{body}")
    assert not judged(None, f"import pytest\npytestmark = pytest.mark.skipif(False, reason='x')\n{body}")
    assert not judged(None, f"pytestmark = pytest.mark.skip\n{body}")


@pytest.mark.parametrize(
    ("files", "running"),
    [
        ({"tests/test_a.py": SKIPPED, "docs/a.md": "new"}, set()),
        ({"tests/test_a.py": SKIPPED, "tests/data.txt": "new"}, {"a", "any"}),
        ({"tests/test_a.py": SKIPPED.replace("return 1", "return 2")}, {"a", "any"}),
        ({"tests/test_a.py": SKIPPED, "tests/sample.txt": SKIPPED}, {"a", "any"}),
        ({"tests/test_a.py": SKIPPED, "src/test_a.py": SKIPPED}, {"a", "any"}),
    ],
)
def test_a_build_that_only_adds_skips_runs_nothing(repo, files, running):
    repo.project([step("a", ["tests/"]), step("any")], skip_if_only=["docs/", {"skip_marks": "tests/"}])
    repo.commit({"tests/test_a.py": OLD, "src/test_a.py": OLD, "tests/sample.txt": OLD})
    repo.commit(files)
    assert repo.plan("HEAD^..").running == running
    assert repo.plan(list(files)).running == {"a", "any"}  # A list of paths does not say what changed in them.


def test_a_misspelt_choice_is_named(repo):
    assert 'did you mean "skip_marks"' in repo.project([step("a")], skip_if_only=[{"skip_mark": "tests/"}]).refusal()
