"""The version of the CI files that `--against` names."""

from bk_dynamic.external.files import read_file
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Project


def other_version(workspace: Workspace, against: str) -> Project:
    """From another config file, or from the config and step files of a commit."""
    if workspace.given(against).is_file():  # It stands in the config's place, so a commit that edits that counts alike.
        return load_project(workspace.tree, workspace.config, read_file(workspace.given(against)))
    commit = workspace.git.commit(against)
    if commit is None:
        raise UserError(f'--against "{against}" is neither a file nor a commit')
    tree = CommitTree(workspace.git, commit)
    if not tree.has(workspace.config):
        raise UserError(f"{against} has no {workspace.config}; give --against a commit that has one, or a config file")
    return load_project(tree, workspace.config)
