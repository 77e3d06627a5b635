import os

import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs import closing


@click.command()
@in_workspace
def close(workspace: Workspace) -> None:
    """Check a build's shards and save their timings. The closing step runs this."""
    closing.close(workspace, os.environ)
