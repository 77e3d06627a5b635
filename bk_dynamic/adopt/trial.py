"""Plans with the new files before any is written."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.checks.all_lanes import AllLanes
from bk_dynamic.gather.overlay import with_files
from bk_dynamic.gather.project import load_project
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.steps import count_jobs


class Trial(NamedTuple):
    findings: Sequence[Finding]
    outside_keys: Sequence[str]
    largest_matrix: int


def try_out(tree: Tree, files: Mapping[str, str], config: str) -> Trial:
    project = load_project(with_files(tree, {path: text.encode() for path, text in files.items()}), config)
    findings = Findings(project.findings)
    _, graph = AllLanes(project, Build({"BUILDKITE_BRANCH": "any"}), findings).graphs[0]
    outside = dict.fromkeys(key for step in graph.steps for key in graph.links[step].outside)
    matrices = (count_jobs(step.body) for step in graph.steps if step.body.get("matrix"))
    return Trial(list(findings), list(outside), max(matrices, default=0))
