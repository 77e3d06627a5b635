import os
from collections.abc import Sequence

import click

from bk_dynamic.cli.options import in_scenario, in_workspace, output_format, use_colour
from bk_dynamic.gather.local_changes import local_changes, named_files
from bk_dynamic.gather.simulated_build import Scenario, simulated_build, with_message
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Changes, Inputs, Request, only_keys
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stages import STAGE_NAMES
from bk_dynamic.plan.planner import decide
from bk_dynamic.render.data import plan_data, to_json, uploads_yaml
from bk_dynamic.render.pipeline import uploads


@click.command()
@click.option(
    "--diff",
    "spec",
    is_flag=False,
    flag_value="",
    multiple=True,
    metavar="[SPEC]",
    help="A git range, a patch, a file that lists paths, paths, or - for standard input. "
    "Without SPEC: the working tree against its merge base.",
)
@click.argument("paths", nargs=-1, metavar="")
@in_scenario
@click.option("--only", multiple=True, metavar="KEYS", help="Run just these steps and what they need.")
@click.option(
    "--against", metavar="REF", help="Instead, show how each step differs from a commit's or another config's."
)
@click.option(
    "--then", multiple=True, metavar="PATHS", help="Show a second push that edits these, after the first passed."
)
@click.option("--budget", type=click.FloatRange(0), metavar="MINUTES", help="Try this budget, in device-minutes.")
@click.option("--store", metavar="URL_OR_FOLDER", help="Read passes and timings from this store, and write nothing.")
@click.option("--pipeline", metavar="ORG/SLUG", help="Whose part of the store to read.")
@click.option(
    "--explain", metavar="TEST", help="Instead, say why the tests with this in their ids run or not. Needs --store."
)
@click.option("--mirrors", is_flag=True, help="Instead, list the mirrors and whether each gates.")
@click.option(
    "--stage", type=click.Choice(STAGE_NAMES), help="Instead, print one stage of planning, in no stable form."
)
@output_format("text", "json", "yaml", "markdown", "html")
@in_workspace
def simulate(
    workspace: Workspace,
    scenario: Scenario,
    spec: Sequence[str],
    paths: Sequence[str],
    lanes: Sequence[str],
    only: Sequence[str],
    against: str | None,
    then: Sequence[str],
    budget: float | None,
    store: str | None,
    pipeline: str | None,
    explain: str | None,
    mirrors: bool,
    stage: str | None,
    form: str,
) -> None:
    """Show what a build would run, and why. Without --store, it never uses the network."""
    if then and store:
        raise click.UsageError("--then makes up its own first push, so it takes no --store")
    if explain and not store:
        raise click.UsageError("--explain needs the records of what tests touched; name their store with --store")
    build, given = simulated_build(workspace.git, scenario), [*filter(None, spec), *paths]
    if not given and (named := build.get("CHANGED_FILES_PATH") or build.get("GIT_DIFF_BASE")):
        given = [named]
    project, changes, commit = local_changes(workspace, given, scenario.target or build.default_branch)
    if budget is not None:
        from bk_dynamic.defer.switches import with_budget

        project = with_budget(project, budget)
    if not given and build.why_no_base and project.config.tag_and_schedule_base == "none":
        changes = Changes(None, build.why_no_base)
    timings, warnings = None, Findings()
    if project.shards:
        from bk_dynamic.shards.timings.sources import committed_timings

        timings = committed_timings(project, warnings)
    asked = only_keys(only or [scenario.env.get("BK_DYNAMIC_ONLY") or os.environ.get("BK_DYNAMIC_ONLY", "")])
    build = with_message(build, workspace.git, commit)
    of_lanes = dict.fromkeys(project.config.lanes, changes)
    inputs = Inputs(project, build, of_lanes, Request(lanes, asked), timings, warnings=tuple(warnings))
    if project.defer:
        from bk_dynamic.defer.in_git import GitEvidence

        inputs = inputs._replace(evidence=GitEvidence(workspace.git))
    if store:
        from bk_dynamic.cli.pipeline_options import with_pipeline
        from bk_dynamic.jobs.read_only_sources import ReadOnlySources
        from bk_dynamic.store.layout import located
        from bk_dynamic.store.store import Store

        inputs = inputs._replace(build=located(build, with_pipeline(os.environ, pipeline)))
        decided = decide(inputs, ReadOnlySources(workspace.git, Store(store, workspace.start, os.environ), commit))
    elif then:
        from bk_dynamic.plan.pushes import second_push

        edited = named_files(workspace, [path for each in then for path in each.split(",")])
        decided = second_push(inputs, changes, edited)
    else:
        decided = decide(inputs)
    if stage:
        from bk_dynamic.render.stages import stage_text

        print(stage_text(decided.stages, stage, as_json=form == "json"))
        return
    made = decided.plan
    if explain:
        from bk_dynamic.render.terminal import printable
        from bk_dynamic.render.tests_left import explained

        print(*map(printable, explained(made, explain).split("\n")), sep="\n")
        return
    if against:
        from bk_dynamic.gather.other_version import other_version
        from bk_dynamic.stages.review import review

        compared = review(project, other_version(workspace, against), build, against)
        made = made._replace(review=compared)
        if form in ("text", "markdown"):
            from bk_dynamic.render.annotation import review_annotation
            from bk_dynamic.render.text import review_text

            print(review_text(compared, use_colour()) if form == "text" else review_annotation(compared))
            return
    if mirrors and form in ("text", "markdown"):
        from bk_dynamic.render.text import mirrors_text

        print(mirrors_text(made))
        return
    print(_rendered(made, form), end="" if form == "yaml" else "\n")
    if form in ("json", "yaml"):
        for warning in made.warnings:
            click.echo(str(warning), err=True)


def _rendered(made: Plan, form: str) -> str:
    pipelines = uploads(made)  # For every format, since a plan past Buildkite's limits would be refused.
    if form == "json":
        return to_json(plan_data(made, pipelines))
    if form == "yaml":
        return uploads_yaml(pipelines)
    if form == "markdown":
        from bk_dynamic.render.annotation import plan_annotation

        return plan_annotation(made).rstrip()
    if form == "html":
        from bk_dynamic.render.plan_page import plan_page

        return plan_page(made)
    from bk_dynamic.render.text import plan_text

    return plan_text(made, use_colour())
