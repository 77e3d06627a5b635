"""The report as a page. It opens on what was spent and saved."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone
from importlib.resources import files

from markupsafe import Markup

from bk_dynamic.history.report import tables, wording
from bk_dynamic.history.report.model import Amounts, Cost, Report
from bk_dynamic.history.report.tables import Cell, Table, Words
from bk_dynamic.model.text import count, some
from bk_dynamic.render.markup import NEWLINE, joined, link, tag
from bk_dynamic.render.page import page, section

_UNFOLDED, _MOST_ROWS = 8, 1000
_LABELLED_WEEKS = 6


def report_page(report: Report) -> Markup:
    style = Markup(files(__package__).joinpath("page.css").read_text("utf-8"))
    groups = [_bars(f"By lane, in {report.unit}", report.by_lane)]
    if report.counts_devices:
        groups.append(_bars(f"By hardware, in {report.unit}", report.by_hardware))
    sections = [
        tag("style", style),
        tag("p", wording.MADE_UP, class_="notice") if report.period.is_made_up else None,
        _list("Warnings", report.warnings, "notice") if report.warnings else None,
        _opening(report),
        _tiles(report),
        _weeks(report) if report.total.minutes.unfiltered else None,
        tag("div", *groups, class_="pair") if report.total.minutes.unfiltered else None,
        _table(tables.advice_table(report), "advice"),
        _steps(report),
        _table(tables.broken_table(report), "broken"),
        _table(tables.culprits_table(report), "culprits"),
        _table(tables.flaky_table(report), "flaky"),
        _table(tables.deferred_table(report), "deferred"),
        _table(tables.late_table(report), "late"),
        _list("About these figures", [*wording.method(report), wording.ESTIMATED], "method"),
    ]
    return page(wording.title(report), wording.subtitle(report), sections)


def _opening(report: Report) -> Markup:
    total, minutes, money = report.total, report.total.minutes, report.total.money
    estimated = tag("a", "estimated", href="#method", class_="pill")

    def figure(name: str, minutes: float, money: float, is_estimated: bool, kind: str) -> Markup:
        priced = f"costing {money:,.0f}" if kind == "spent" else f"worth {money:,.0f}"
        return tag(
            "div",
            tag("span", name, estimated if is_estimated else ""),
            tag("b", f"{minutes:,.0f}"),
            tag("span", report.unit + f", {priced}" * report.has_prices, class_="soft"),
            class_=f"figure of-{kind}",
        )

    share = tag("span", "Share saved", estimated), tag("b", wording.saved_share(total))
    figures = [
        figure("Spent", minutes.spent, money.spent, total.is_estimated, "spent"),
        figure("Saved", minutes.all_saved, money.all_saved, True, "saved"),
        tag("div", *share, tag("span", "of running every step in every build", class_="soft"), class_="figure"),
    ]
    key = [("spent", "Spent", wording.spent(total))]
    key += [
        (each, wording.SAVED_BY[each], wording.estimate(minutes.saved[each])) for each in wording.savings_in(report)
    ]
    entries = (tag("span", tag("i", class_=f"is-{kind}"), f"{name} ", tag("b", amount)) for kind, name, amount in key)
    bar = _stack(total, minutes.unfiltered, "width")
    parts = [tag("div", *figures, class_="opening"), bar, tag("p", *entries, class_="legend")]
    if report.has_prices and report.unpriced:
        parts.append(tag("p", f"Money leaves out {some(list(report.unpriced))}, for want of a price.", class_="legend"))
    return tag("section", *parts, class_="hero")


def _tiles(report: Report) -> Markup:
    broken_steps = len({each.step for each in report.broken})
    lost, is_estimated = sum(each.minutes for each in report.flaky), report.total.is_estimated
    tiles = [
        ("broken", f"{broken_steps:,}", f"step{'s' * (broken_steps != 1)} broken now", bool(broken_steps)),
        ("flaky", f"{len(report.flaky):,}", "flaky tests and steps", False),
        ("flaky", wording.estimate(lost) if is_estimated else f"{lost:,.0f}", f"{report.unit} lost to flakes", False),
        ("advice", f"{len(report.advice):,}", f"piece{'s' * (len(report.advice) != 1)} of advice", False),
    ]
    links = (
        tag("a", tag("b", figure), name, href=f"#{target}", class_="bad" if is_bad else None)
        for target, figure, name, is_bad in tiles
    )
    return tag("nav", *links, class_="tiles")


def _weeks(report: Report) -> Markup:
    costs, period = report.by_week, report.period
    first = datetime.fromisoformat(min(costs)).replace(tzinfo=timezone.utc)
    last = datetime.fromisoformat(max(costs)).replace(tzinfo=timezone.utc)
    mondays = [first + timedelta(weeks=n) for n in range((last - first).days // 7 + 1)]
    top, every = max(cost.minutes.unfiltered for cost in costs.values()), -(-len(mondays) // _LABELLED_WEEKS)
    columns = []
    for n, monday in enumerate(mondays):
        cost, start = costs.get(monday.date().isoformat(), Cost()), monday.timestamp()
        days = round((min(start + 7 * 86400, period.end) - max(start, period.start)) / 86400)
        label = [tag("span", wording.date(start))] if n % every == 0 else []
        if every == 1:
            label += [tag("b", _briefly(cost)), tag("span", f"{wording.saved_share(cost)} saved")]
            label += [tag("span", f"only {count(max(days, 1), 'day')}")] if days < 7 else []
        columns.append(tag("div", _stack(cost, top, "height"), tag("p", *label)))
    figures = _rows(tables.costs_table("Week", costs, report), slice(None))
    return section(
        "By week",
        tag("p", f"{report.unit.capitalize()} spent, with those saved on top. Weeks start on Monday.", class_="soft"),
        tag("div", *columns, class_="weeks" + " crowded" * (every > 1), role="img", aria_label="Minutes by week"),
        tag("details", tag("summary", "The figures"), figures),
    )


def _briefly(cost: Cost) -> str:
    """Write what was spent so that it fits under a column on a phone."""
    minutes, about = cost.minutes.spent, "~" * cost.is_estimated
    if minutes < 100_000:
        return wording.spent(cost)
    return f"{about}{minutes / 1e3:.0f}k" if minutes < 999_500 else f"{about}{minutes / 1e6:.2f}M"


def _bars(title: str, costs: Mapping[str, Cost]) -> Markup:
    top, rows = max((cost.minutes.unfiltered for cost in costs.values()), default=0), []
    for name, cost in costs.items():
        money = f", costing {cost.money.spent:,.0f}" if cost.money.spent else ""
        figures = tag(
            "span", tag("b", wording.spent(cost)), f"{money}; {wording.saved_share(cost)} saved", class_="soft"
        )
        rows.append(tag("div", tag("p", tag("span", name), figures), _stack(cost, top, "width"), class_="share"))
    rest = rows[_UNFOLDED:_MOST_ROWS]
    more = tag("details", tag("summary", f"{len(rest):,} more"), *rest) if rest else ""
    return section(title, *rows[:_UNFOLDED], more)


def _stack(cost: Cost, top: float, along: str) -> Markup:
    """Draw what was spent and then each saving. `top` fills the width or the height."""
    parts = {"spent": ("Spent", cost.minutes.spent)}
    parts |= {each: (wording.SAVED_BY[each], minutes) for each, minutes in cost.minutes.saved.items()}
    pieces = (
        tag("i", class_=f"is-{kind}", style=f"{along}:{minutes / top:.2%}", title=f"{name}: {minutes:,.0f}")
        for kind, (name, minutes) in parts.items()
        if minutes
    )
    return tag("div", *pieces, class_="stack")


def _steps(report: Report) -> Markup | None:
    top = max((step.cost.minutes.spent for step in report.steps), default=0)
    bars = [_stack(Cost(Amounts(step.cost.minutes.spent)), top, "width") for step in report.steps]
    return _table(tables.steps_table(report), "steps", bars)


def _table(table: Table, name: str, bars: Sequence[Markup] = ()) -> Markup | None:
    if not (table.rows or table.if_empty):
        return None
    parts = [_rows(table, slice(_UNFOLDED), bars) if table.rows else tag("p", table.if_empty, class_="soft")]
    if (more := min(len(table.rows), _MOST_ROWS) - _UNFOLDED) > 0:
        rest = _rows(table, slice(_UNFOLDED, _MOST_ROWS), bars)
        parts.append(tag("details", tag("summary", f"{more:,} more"), rest))
    if len(table.rows) > _MOST_ROWS:
        parts.append(tag("p", f"The report in JSON lists all {len(table.rows):,}.", class_="soft"))
    return tag("section", tag("h2", table.title), *parts, id=name)


def _rows(table: Table, part: slice, bars: Sequence[Markup] = ()) -> Markup:
    """`bars` go under the first cell of each row."""
    kinds = ["number" if n in table.numbers else None for n in range(len(table.header))]
    rows = [tag("tr", *(tag("th", name, class_=kind) for name, kind in zip(table.header, kinds, strict=True)))]
    for index in range(len(table.rows))[part]:
        first, *others = table.rows[index]
        cells = (
            tag("td", _cell(cell), class_=kind, data_name=name if len(others) > 1 else None)
            for cell, name, kind in zip(others, table.header[1:], kinds[1:], strict=True)
        )
        rows.append(tag("tr", tag("td", _cell(first), bars[index] if bars else ""), *cells))
    return tag("table", joined(rows, NEWLINE), class_="listing")


def _cell(cell: Cell) -> Markup:
    return joined(map(_words, cell), " ")


def _words(words: Words) -> Markup:
    content = link(words.url, words.text)
    return tag("code", content) if words.style == "name" else tag("span", content, class_=words.style or None)


def _list(title: str, lines: Sequence[str], name: str) -> Markup:
    return tag("section", tag("h2", title), tag("ul", *(tag("li", line) for line in lines)), id=name, class_=name)
