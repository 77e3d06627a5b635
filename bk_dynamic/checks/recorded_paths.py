"""For lint: the files that a step's tests are recorded to use, and that its paths miss."""

from collections.abc import Mapping

from bk_dynamic.checks.lint_report import LintReport
from bk_dynamic.checks.missed_paths import missed_paths
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Inputs, Request
from bk_dynamic.plan.planner import resolve, trigger
from bk_dynamic.reuse_tests.in_store import nearest_bundle
from bk_dynamic.reuse_tests.record_status import missing_paths
from bk_dynamic.store.layout import located
from bk_dynamic.store.store import Store


def recorded_paths(report: LintReport, workspace: Workspace, store: str, env: Mapping[str, str]) -> LintReport:
    """Add a warning for each such step to the report. Raises StoreError."""
    project, build, git = load_project(workspace.tree, workspace.config), located(Build({}), env), workspace.git
    lanes = [lane for lane in project.config.lanes if lane not in project.sweeps]
    inputs = Inputs(project, build, {}, Request(lanes))
    resolved, opened = resolve(inputs, trigger(project, build, lanes)), Store(store, workspace.start, env)
    records = nearest_bundle(opened, build, git, "HEAD").steps
    missing = missing_paths(inputs, resolved, git.tree("HEAD"), records) | missed_paths(inputs, resolved, opened)
    return report._replace(findings=[*report.findings, *missing], paths={**report.paths, **missing})
