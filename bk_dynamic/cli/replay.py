from collections.abc import Sequence

import click

from bk_dynamic.cli.options import in_scenario, in_workspace, output_format, use_colour, with_progress
from bk_dynamic.external.files import read_file
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.timings import committed_timings
from bk_dynamic.gather.trees import CommitTree
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Inputs, Project, Request
from bk_dynamic.model.replay import Replay
from bk_dynamic.plan.replay import replay as run_replay
from bk_dynamic.render.data import to_json
from bk_dynamic.render.replay import replay_data, replay_text
from bk_dynamic.render.replay_page import replay_page


@click.command()
@click.argument("revisions", metavar="RANGE")
@click.option(
    "--against", metavar="CONFIG_OR_REF", help="Compare with another config file, or with the one at a commit."
)
@click.option("-n", "--max-count", "most", type=click.IntRange(1), help="Only the newest commits of the range.")
@in_scenario
@output_format("text", "json", "html")
@in_workspace
def replay(
    workspace: Workspace,
    scenario: Scenario,
    revisions: str,
    against: str | None,
    most: int | None,
    lanes: Sequence[str],
    form: str,
) -> None:
    """Price today's config on past commits, such as main~500..main."""
    workspace.git.stay_offline()
    project, build = load_project(workspace.tree, workspace.config), simulated_build(workspace.git, scenario)
    commits = workspace.git.history(revisions, most)
    if not commits:
        raise UserError(f"{revisions} holds no commit; give a range such as main~100..main")
    warnings = Findings(project.findings)
    timings = committed_timings(project, warnings)  # The same for both configs, so that only the selection differs.
    for finding in warnings:
        if finding.severity == "warning":
            click.echo(str(finding), err=True)

    def priced(name: str, config: Project) -> Replay:
        return run_replay(
            name, Inputs(config, build, {}, Request(lanes), timings), with_progress(commits, f"Planning with {name}")
        )

    other_project = _other(workspace, against) if against else None
    result = priced("today's config", project)
    if not result.lanes:
        raise UserError(f"{build.describe()} triggers no lane of step files; pick one with --lane, --label or --event")
    other = priced(against, other_project) if against and other_project else None
    if form == "json":
        print(to_json(replay_data(result, other)))
    else:
        print(replay_page(result, other) if form == "html" else replay_text(result, other, use_colour()))


def _other(workspace: Workspace, against: str) -> Project:
    if workspace.given(against).is_file():  # It stands in the config's place, so a commit that edits that counts alike.
        return load_project(workspace.tree, workspace.config, read_file(workspace.given(against)))
    commit = workspace.git.commit(against)
    if commit is None:
        raise UserError(f'--against "{against}" is neither a file nor a commit')
    return load_project(CommitTree(workspace.git, commit), workspace.config)
