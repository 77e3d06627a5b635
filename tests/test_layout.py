import ast
import re
import sys

from bk_dynamic.model.stages import STAGE_NAMES
from tests.support.repo import ROOT

# A package imports only those before it.
PACKAGES = (
    "injob model syntax external suite store stages gather render "
    "sweeps shards reuse reuse_tests history defer tracing plan replay checks adopt jobs cli"
).split()
DOES_IO = {"os", "subprocess", "socket", "time", "tempfile", "random", "bk_dynamic.external"}
SOURCE = ROOT / "bk_dynamic"
SOURCES = sorted(SOURCE.rglob("*.py"))


def imports(path):
    """Each module that a file imports, also inside functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "."
            yield from (name for alias in node.names if file_of(name := f"{node.module}.{alias.name}").exists())


def file_of(module):
    return ROOT / f"{module.replace('.', '/')}.py"


def package_of(path):
    return path.relative_to(SOURCE).parts[0]


def test_a_package_imports_only_those_before_it():
    for path in SOURCES:
        if path.parent != SOURCE:
            used = {name.split(".")[1] for name in imports(path) if name.startswith("bk_dynamic.")}
            assert used <= set(PACKAGES[: PACKAGES.index(package_of(path)) + 1]), path


def test_nothing_that_the_stages_reach_does_io():
    reached, waiting = set(), [SOURCE / "plan/planner.py"]
    while waiting:
        path = waiting.pop()
        if path.exists() and path not in reached and package_of(path) != "injob":
            reached.add(path)
            names = set(imports(path))
            assert not {".".join(name.split(".")[:2]) for name in names} & DOES_IO, path
            waiting += [file_of(name) for name in names if name.startswith("bk_dynamic.")]
    assert {"stages", "sweeps", "shards", "reuse", "reuse_tests"} <= set(map(package_of, reached))


def test_a_stage_draws_only_on_earlier_ones():
    stages = [name for name in STAGE_NAMES if (SOURCE / "stages" / name).is_dir()]
    assert {path.parent.name for path in SOURCE.glob("stages/*/stage.py")} == set(stages)
    for position, stage in enumerate(stages):
        for path in (SOURCE / "stages" / stage).rglob("*.py"):
            used = {name.split(".")[2] for name in imports(path) if name.startswith("bk_dynamic.stages.")}
            assert not used & set(stages[position + 1 :]), path


def test_the_tests_mirror_the_packages():
    folders = {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}
    assert folders <= {*PACKAGES, "builds", "hooks"}
    assert not list(SOURCE.rglob("tests"))


def test_the_source_names_no_project_or_chip():
    assert [
        path for path in SOURCES if re.search("vllm|amd|h100|rocm|inferencex", path.read_text(), re.IGNORECASE)
    ] == []


def test_what_travels_into_a_job_stands_alone_on_python_3_9():
    for path in [SOURCE / "shards/pytest_plugin.py", *SOURCE.glob("injob/**/*.py")]:
        tree = ast.parse(path.read_text(), feature_version=(3, 9))
        siblings = {node.module or "." for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level}
        assert {name.split(".")[0] for name in set(imports(path)) - siblings} <= {"pytest", *sys.stdlib_module_names}
