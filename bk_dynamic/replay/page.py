"""A replay as a page."""

from collections.abc import Sequence

from markupsafe import Markup

from bk_dynamic.model.text import count, some
from bk_dynamic.render.markup import joined, lines, tag
from bk_dynamic.render.page import bar, chart, code, figures, legend, page, prose, row, section, table
from bk_dynamic.replay import wording
from bk_dynamic.replay.model import Cost, FolderCost, Replay, costliest

_TOP = 20


def replay_page(replay: Replay, other: Replay | None) -> Markup:
    key = legend(f"In {replay.unit}.", {"": "selected", "whole part": "running everything"})
    hardware = [(name, replay.total(name), replay.unfiltered(name)) for name in replay.hardware]
    triggers = [(name, cost, None) for name, cost in costliest(replay.by_trigger)[:_TOP]]
    steps = [(name, cost, None) for name, cost in costliest(replay.by_step)[:_TOP]]
    sections = [
        _step_changes(replay, other) if other else None,
        _totals(replay),
        _unwatched(replay),
        section("Each commit, oldest first", key, _commits(replay)),
        section("By hardware", key, _bars(replay, hardware)) if replay.has_devices else None,
        section(f"Costliest paths and keys, in {replay.unit}", _bars(replay, triggers)) if triggers else None,
        *(_folders(replay, trigger, folders) for trigger, folders in wording.broad_triggers(replay).items()),
        section(f"Costliest steps, in {replay.unit}", _bars(replay, steps)) if steps else None,
        _differences(replay, other) if other else _savings(replay),
    ]
    return page(wording.headline(replay, other), lines(map(prose, wording.notes(replay))), sections)


def _totals(replay: Replay) -> Markup:
    total, everything = replay.total(), replay.unfiltered()
    totals = [(wording.saved_of(replay, total, everything), "saved, against running everything")]
    if replay.has_minutes:
        totals.append((f"~{total.device_minutes:,.0f}", f"{replay.unit} spent, of {everything.device_minutes:,.0f}"))
    totals.append((f"{total.jobs:,}", f"jobs run, of {everything.jobs:,}"))
    if replay.has_prices:
        totals.append((f"~{total.money:,.2f}", f"in money, of {everything.money:,.2f}"))
    return figures(totals)


def _unwatched(replay: Replay) -> Markup | None:
    rows = [
        row(
            code(each.folder),
            count(each.commits, "commit"),
            some(list(each.files), 2) if each.folder.endswith("/") else "",
        )
        for each in replay.unwatched[:_TOP]
    ]
    if len(replay.unwatched) > _TOP:
        rows.append(row(f"and {len(replay.unwatched) - _TOP:,} more", "", ""))
    note = tag("p", prose(wording.UNWATCHED_NOTE), class_="soft")
    return (
        section(wording.UNWATCHED, note, table(("Where", "Changed in", "Files"), rows, stacks=True)) if rows else None
    )


def _savings(replay: Replay) -> Markup | None:
    items = []
    for saving in replay.savings:
        place = joined([" ", tag("code", str(saving.place), class_="soft")]) if saving.place else ""
        amount = tag("span", wording.saving_phrase(replay, saving), class_="run")
        items.append(tag("li", prose(saving.text), place, tag("br"), amount))
    return section(wording.SAVINGS, tag("ol", *items)) if items else None


def _step_changes(replay: Replay, other: Replay) -> Markup | None:
    header = ["Step", "Jobs", replay.unit.capitalize()] if replay.has_minutes else ["Step", "Jobs"]
    changes, steps, rows = replay.step_changes(other), other.steps | replay.steps, []
    for key, cost in changes[:_TOP]:
        minutes = "not known" if steps[key].basis == "none" else f"{cost.device_minutes:+,.0f}"
        rows.append(row(*(code(key), f"{cost.jobs:+,}", minutes)[: len(header)]))
    more = tag("p", f"and {len(changes) - _TOP:,} more", class_="soft") if changes[_TOP:] else ""
    return section("Steps that cost more or less", table(header, rows), more) if rows else None


def _folders(replay: Replay, trigger: str, folders: Sequence[tuple[str, FolderCost]]) -> Markup:
    scale = max(replay.size(cost) for _, cost in folders)
    rows = []
    for name, cost in folders:
        figure = f"{replay.size(cost):,.0f} over {count(cost.commits, 'commit')}"
        short = name.removeprefix(trigger) if trigger.endswith("/") else name
        rows.append((short, bar(replay.size(cost), scale, "part"), figure))
    return section(f"Within {trigger}, in {replay.unit}", chart(rows))


def _commits(replay: Replay) -> Markup:
    size, number = replay.size, len(replay.commits) or 1
    full = size(replay.unfiltered()) / number
    top = max(full, *(size(each.cost) for each in replay.commits), 1e-9)
    whole = Markup('<rect class="whole" y="{:.2f}" width="{}" height="{:.2f}"/>')
    bars = [whole.format(100 - full / top * 100, number, full / top * 100)]
    for index, (commit, _, cost, _) in enumerate(replay.commits):
        height, note = size(cost) / top * 100, f"{commit.sha[:10]} {commit.subject}: {size(cost):,.0f}"
        place = {"x": f"{index + 0.1}", "y": f"{100 - height:.2f}", "width": "0.8", "height": f"{height:.2f}"}
        bars.append(tag("rect", tag("title", note), **place))
    dates = " to ".join(dict.fromkeys(each.commit.date for each in replay.commits[:1] + replay.commits[-1:]))
    frame = {"viewBox": f"0 0 {number} 100", "preserveAspectRatio": "none", "role": "img"}
    drawing = tag("svg", *bars, **frame, aria_label="The cost of each commit")
    return drawing + tag("p", f"{dates}; the top is at {top:,.0f} {replay.unit}", class_="soft")


def _bars(replay: Replay, rows: Sequence[tuple[str, Cost, Cost | None]]) -> Markup:
    """Chart names and their costs, each in front of what running everything would cost, if that is given."""
    size = replay.size
    scale = max((size(cost) for _, *costs in rows for cost in costs if cost), default=0)
    return chart(
        (
            name,
            joined([bar(size(whole), scale, "whole") if whole else "", bar(size(part), scale, "part")]),
            f"{size(part):,.0f}" + (f", saves {wording.saved_of(replay, part, whole)}" if whole else ""),
        )
        for name, part, whole in rows
        if size(whole or part)
    )


def _differences(replay: Replay, other: Replay) -> Markup | None:
    rows = []
    for commit, here, there in replay.differences(other):
        sides = wording.difference_lines(replay, here, there)
        rows.append(row(joined([code(commit.sha[:10]), commit.subject], " "), lines(sides)))
    title = f"Commits on which other steps run ({len(rows):,})"
    return section(title, table(("Commit", "Difference"), rows, stacks=True)) if rows else None
