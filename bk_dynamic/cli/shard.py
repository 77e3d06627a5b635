import math
from collections.abc import Sequence

import click

from bk_dynamic.cli.options import in_workspace, output_format, use_colour
from bk_dynamic.cli.timings import read_timing_files, seconds_by_test
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.render.data import to_json
from bk_dynamic.render.terminal import Page
from bk_dynamic.shards.packing import Packer, load, slowest


@click.command()
@click.option(
    "--timings", "files", required=True, multiple=True, metavar="FILE", help="Ours, pytest-split's or JUnit XML."
)
@click.option("--count", type=click.IntRange(1, 10_000), help="At most this many shards, as even as they get.")
@click.option("--target-minutes", type=click.FloatRange(0, 1e9, min_open=True), help="The fewest shards that fit.")
@click.option("--max-shards", type=click.IntRange(1, 10_000), default=500, help="The most that a target may take.")
@click.option("--step", metavar="KEY", help="Only the times that this step recorded.")
@output_format("text", "json")
@in_workspace
def shard(
    workspace: Workspace,
    files: Sequence[str],
    count: int | None,
    target_minutes: float | None,
    max_shards: int,
    step: str | None,
    form: str,
) -> None:
    """Pack the tests of a timing file into shards."""
    if (count is None) == (target_minutes is None) or math.isnan(target_minutes or 0):
        raise click.UsageError("give either --count or --target-minutes")
    packer = Packer(seconds_by_test(read_timing_files(workspace, files), step))
    shards = [
        each
        for each in (packer.within(target_minutes * 60, max_shards) if target_minutes else packer.into(count or 1))
        if each
    ]
    if target_minutes and packer.longest > target_minutes * 60:
        click.echo(f"{packer.longest_name} alone takes {packer.longest / 60:.1f} min, over the target", err=True)
    elif target_minutes and slowest(shards) > target_minutes * 60.000001:
        click.echo(f"{max_shards} shards cannot meet the target; raise --max-shards", err=True)
    tests = [sorted(test for unit in each for test in unit.tests) for each in shards]
    if form == "json":
        print(
            to_json(
                {"shards": [{"seconds": round(load(s), 6), "tests": t} for s, t in zip(shards, tests, strict=True)]}
            )
        )
        return
    page = Page(use_colour())
    rows = [
        (n + 1, f"{load(each) / 60:.1f}", len({unit.path[0] for unit in each}), len(tests[n]))
        for n, each in enumerate(shards)
    ]
    page.table([("shard", "minutes", "files", "tests"), *rows], range(4))
    print(page)
