from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.through_links import index_of


def matched(repo, key, files):
    """The files, of those given, that a step's paths match."""
    workspace, findings = find_workspace(repo.path, None), Findings()
    graph = Definitions(load_project(workspace.tree, workspace.config), Build({}), findings).graph("ready", {})
    findings.raise_errors()
    [step] = [step for step in graph.own if step.key == key]
    index = index_of(list(files), workspace.tree)
    return index.real(index.union(step.paths))
