import ast
import re
import sys

from bk_dynamic.model.stages import STAGE_NAMES
from tests.support.repo import ROOT

MAY_USE = {
    "model": set(),
    "injob": set(),
    "syntax": {"model"},
    "suite": {"syntax", "model"},
    "history": {"injob", "model"},
    "shards": {"history", "model"},
    "plan": {"injob", "history", "shards", "suite", "syntax", "model"},
    "render": {"history", "syntax", "model"},
    "checks": {"plan", "history", "shards", "suite", "syntax", "model"},
    "external": {"model"},
    "gather": {"external", "plan", "history", "shards", "syntax", "model"},
    "adopt": {"gather", "external", "plan", "syntax", "model"},
    "jobs": {"gather", "external", "render", "checks", "plan", "history", "shards", "syntax", "model"},
}
PURE = {"model", "syntax", "suite", "history", "shards", "plan", "render", "checks"}
SOURCES = sorted((ROOT / "bk_dynamic").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                [node.module or "."] if isinstance(node, ast.ImportFrom) else (alias.name for alias in node.names)
            )


def test_imports_point_one_way_and_pure_code_does_no_io():
    for path in SOURCES:
        package = path.relative_to(ROOT / "bk_dynamic").parts[0]
        used = {name.split(".")[1] for name in imports(path) if name.startswith("bk_dynamic.")}
        assert package not in MAY_USE or used - {package} <= MAY_USE[package], path
        if package in PURE and path.name != "pytest_plugin.py":
            assert not {"os", "subprocess", "socket", "time", "tempfile", "random"} & set(imports(path)), path


def stages_used(path):
    return {name.split(".")[2] for name in imports(path) if name.startswith("bk_dynamic.plan.")} & set(STAGE_NAMES)


def test_a_stage_draws_only_on_earlier_ones():
    assert {path.parent.name for path in ROOT.glob("bk_dynamic/plan/*/stage.py")} == set(STAGE_NAMES)
    for position, stage in enumerate(STAGE_NAMES):
        for path in (ROOT / "bk_dynamic/plan" / stage).rglob("*.py"):
            assert stages_used(path) <= set(STAGE_NAMES[: position + 1]), path


def test_the_planner_runs_the_stages_in_their_order():
    calls = re.findall(r"\w+ = (\w+)\(", (ROOT / "bk_dynamic/plan/planner.py").read_text())
    assert tuple(name for name in calls if name in STAGE_NAMES) == STAGE_NAMES


def test_nothing_outside_the_plan_touches_a_stage():
    assert [path for path in SOURCES if not path.is_relative_to(ROOT / "bk_dynamic/plan") and stages_used(path)] == []


def test_the_source_names_no_project_or_chip():
    assert [
        path for path in SOURCES if re.search("vllm|amd|h100|rocm|inferencex", path.read_text(), re.IGNORECASE)
    ] == []


def test_what_travels_into_a_job_stands_alone_on_python_3_9():
    for path in [ROOT / "bk_dynamic/shards/pytest_plugin.py", *ROOT.glob("bk_dynamic/injob/**/*.py")]:
        tree = ast.parse(path.read_text(), feature_version=(3, 9))
        siblings = {node.module or "." for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level}
        assert {name.split(".")[0] for name in set(imports(path)) - siblings} <= {"pytest", *sys.stdlib_module_names}
