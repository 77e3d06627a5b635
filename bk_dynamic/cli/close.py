import os

import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.timings import committed_timings, published_timings
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs import closing
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.timings import Timings
from bk_dynamic.render.terminal import printable
from bk_dynamic.shards.formats import combined


@click.command()
@in_workspace
def close(workspace: Workspace) -> None:
    """Check a build's shards and save their timings. The closing step runs this."""
    close_build(workspace)


def close_build(workspace: Workspace) -> None:
    build, rest = Build(os.environ), Rest(os.environ, 60)
    agent = Agent(str(workspace.root), build.env)

    def earlier() -> Timings:
        has_config = workspace.tree.has(workspace.config)
        committed = (
            committed_timings(load_project(workspace.tree, workspace.config), Findings()) if has_config else Timings()
        )
        published = published_timings(rest, agent, build.default_branch) if rest.has_token else None
        return combined(committed, published or Timings())

    for line in closing.close(agent, build, earlier, rest.has_token):
        print(printable(line))
