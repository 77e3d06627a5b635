import click

from bk_dynamic.cli.options import output_format
from bk_dynamic.cli.store_options import NamedStore, in_store
from bk_dynamic.model.text import count
from bk_dynamic.render.data import to_json
from bk_dynamic.render.terminal import printable
from bk_dynamic.reuse.shadow.in_store import shadow_reports
from bk_dynamic.reuse.shadow.output import shadow_data, shadow_lines


@click.group()
def reuse() -> None:
    """See what reuse would have done."""


@reuse.command()
@click.option("--builds", type=click.IntRange(1, 1000), default=500, show_default=True, help="How many of the newest.")
@output_format("text", "json")
@in_store
def report(named: NamedStore, builds: int, form: str) -> None:
    """Sum up the builds that ran with `shadow: true`."""
    reports, unread = shadow_reports(named.open(), named.pipeline(), builds)
    if unread:
        click.echo(f"bk-dynamic: {count(unread, 'report')} could not be read", err=True)
    if form == "json":
        print(to_json(shadow_data(reports)))
    else:
        none = ["No build of this pipeline has run in shadow; set `reuse: {by: tests, shadow: true}`."]
        print(*map(printable, shadow_lines(reports) if reports else none), sep="\n")
