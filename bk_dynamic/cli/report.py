import time
from dataclasses import replace

import click

from bk_dynamic.cli.options import output_format, use_colour, with_progress
from bk_dynamic.cli.store_options import NamedStore, in_store
from bk_dynamic.defer.bisection.in_store import Searches
from bk_dynamic.defer.bisection.report import culprit_of, with_first_suspects
from bk_dynamic.history.report.data import report_data
from bk_dynamic.history.report.model import Period, Report
from bk_dynamic.history.report.reading import read_report
from bk_dynamic.model.build import Build
from bk_dynamic.render.data import to_json
from bk_dynamic.store.store import Store


@click.command()
@click.option("--days", type=click.IntRange(1, 3650), default=30, show_default=True, help="How far back to look.")
@click.option("--demo", is_flag=True, help="Show a made-up month, and read no store.")
@output_format("text", "json", "markdown", "html")
@in_store
def report(named: NamedStore, days: int, demo: bool, form: str) -> None:
    """Report costs, savings, flakes and failures."""
    if demo and (named.store_option or named.pipeline_option):
        raise click.UsageError("--demo reads no store, so it takes no --store or --pipeline")
    if demo:
        from bk_dynamic.history.report.made_up import made_up_report

        made = made_up_report(days, time.time())
    else:
        made = _from_store(named.open(), named.pipeline(), days)
    print(_shown(made, form))


def _from_store(store: Store, pipeline: Build, days: int) -> Report:
    period = Period(f"{pipeline.get('ORGANIZATION_SLUG')}/{pipeline.get('PIPELINE_SLUG')}", days, time.time())
    losses: list[str] = []
    searches = Searches(store, pipeline, losses.append).read()
    culprits = [
        found for search in reversed(searches) if search.began >= period.start and (found := culprit_of(search))
    ]
    made = read_report(store, pipeline, period, culprits, lambda builds: with_progress(builds, "Reading builds"))
    return with_first_suspects(replace(made, warnings=[*made.warnings, *losses]), searches)


def _shown(made: Report, form: str) -> str:
    if form == "json":
        return to_json(report_data(made))
    if form == "html":
        from bk_dynamic.history.report.page import report_page

        return report_page(made)
    from bk_dynamic.history.report.text import report_markdown, report_text

    return report_markdown(made) if form == "markdown" else report_text(made, use_colour())
