import click

from bk_dynamic.cli.options import in_workspace
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.render.data import to_json
from bk_dynamic.render.schema import config_schema


@click.command()
@in_workspace
def schema(workspace: Workspace) -> None:
    """Print the config's JSON Schema, for editors."""
    print(to_json(config_schema()))
