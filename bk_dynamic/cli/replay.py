import os
from collections.abc import Mapping, Sequence

import click

from bk_dynamic.cli.options import in_scenario, in_workspace, output_format, use_colour, with_progress
from bk_dynamic.cli.pipeline_options import in_pipeline, with_pipeline
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.gather.other_version import other_version
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.simulated_build import Scenario, simulated_build
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Commit, Inputs, Project, Push, Request
from bk_dynamic.render.data import to_json
from bk_dynamic.replay.job_times import minutes_by_step
from bk_dynamic.replay.model import Replay
from bk_dynamic.replay.output import replay_data, replay_text
from bk_dynamic.replay.page import replay_page
from bk_dynamic.replay.pushes import pushes_in
from bk_dynamic.replay.ranges import check_range
from bk_dynamic.replay.replay import replay as run_replay
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.shards.timings.sources import committed_timings
from bk_dynamic.store.layout import located
from bk_dynamic.store.store import Store


@click.command()
@click.argument("revisions", metavar="RANGE")
@click.option(
    "--against", metavar="CONFIG_OR_REF", help="Compare with another config file, or with the one at a commit."
)
@click.option("--reuse", is_flag=True, help="Take each commit as a push to a pull request, and price reusing steps.")
@click.option("--store", metavar="URL_OR_FOLDER", help="Take timings from this store too.")
@click.option("-n", "--max-count", "most", type=click.IntRange(1), help="Only the newest commits of the range.")
@in_scenario
@output_format("text", "json", "html")
@in_pipeline
@in_workspace
def replay(
    workspace: Workspace,
    rest: Rest,
    scenario: Scenario,
    revisions: str,
    against: str | None,
    reuse: bool,
    store: str | None,
    most: int | None,
    lanes: Sequence[str],
    form: str,
) -> None:
    """Price today's config on past commits, such as main~500..main.

    With an API token and --pipeline, minutes come from the jobs of its last 100 builds.
    """
    if reuse and against:
        raise click.UsageError("--reuse compares with not reusing, so it takes no --against")
    workspace.git.stay_offline()
    project, build = load_project(workspace.tree, workspace.config), simulated_build(workspace.git, scenario)
    check_range(workspace.git, revisions)
    target = scenario.target or build.default_branch
    commits = pushes_in(workspace.git, revisions, most, target) if reuse else workspace.git.history(revisions, most)
    if not commits:
        raise UserError(f"{revisions} holds no commit; give a range such as main~100..main")
    warnings, pipeline = Findings(project.findings), click.get_current_context().params["pipeline"]
    timings = committed_timings(project, warnings)  # The same for both configs, so that only the selection differs.
    if store:
        named = located(build, with_pipeline(os.environ, pipeline))
        timings = with_stored_timings(timings, Store(store, workspace.start, os.environ), named, warnings)
    for finding in warnings:
        if finding.severity == "warning":
            click.echo(str(finding), err=True)

    job_minutes = _job_minutes(rest, asked=bool(pipeline) and (rest.has_token or not store))

    def priced(name: str, config: Project, with_reuse: bool = False) -> Replay:
        inputs = Inputs(config, build, {}, Request(lanes), timings)
        history: Sequence[Commit | Push] = commits
        shown = with_progress(history, f"Planning with {name}")
        return run_replay(name, inputs, shown, job_minutes, workspace.git, with_reuse)

    other_project = other_version(workspace, against) if against else None
    result = priced("reuse", project, with_reuse=True) if reuse else priced("today's config", project)
    if not result.lanes:
        raise UserError(f"{build.describe()} triggers no lane of step files; pick one with --lane, --label or --event")
    other = priced(against, other_project) if against and other_project else None
    other = priced("running each push in full", project) if reuse else other
    if form == "json":
        print(to_json(replay_data(result, other)))
    else:
        print(replay_page(result, other) if form == "html" else replay_text(result, other, use_colour()))


def _job_minutes(rest: Rest, asked: bool) -> Mapping[str, float]:
    """Fetch real jobs' minutes. Without --pipeline they are a bonus, for a shell or job that has a token."""
    if not (asked or (rest.has_token and rest.has_pipeline)):
        return {}
    try:
        return minutes_by_step(rest.finished_builds_with_jobs())
    except RestError as error:
        if asked:
            raise
        click.echo(f"warning: no real job times are used: {error}", err=True)
        return {}
