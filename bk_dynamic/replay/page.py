"""A replay as a page."""

from collections.abc import Callable, Sequence

from markupsafe import Markup

from bk_dynamic.model.text import count
from bk_dynamic.render.markup import joined, tag
from bk_dynamic.render.page import bar, chart, code, figures, legend, page, row, section, table
from bk_dynamic.replay.against import answer_phrase, step_changes
from bk_dynamic.replay.model import Cost, FolderCost, Replay, costliest
from bk_dynamic.replay.output import basis_phrase, broad_triggers, share

_TOP = 20
_Size = Callable[[Cost], float]


def replay_page(replay: Replay, other: Replay | None) -> Markup:
    total, everything = replay.total(), replay.unfiltered()
    unit = "device-minutes" if everything.device_minutes else "jobs"

    def size(cost: Cost) -> float:
        return cost.device_minutes if everything.device_minutes else cost.jobs

    totals = [
        (share(total, everything), "of running everything"),
        (f"{total.device_minutes:,.0f}", f"device-minutes, of {everything.device_minutes:,.0f}"),
        (f"{total.jobs:,}", f"jobs, of {everything.jobs:,}"),
        *([(f"{total.money:,.2f}", f"money, of {everything.money:,.2f}")] if replay.has_prices else []),
    ]
    key = legend(f"In {unit}.", {"": "selected", "whole part": "running everything"})
    hardware = [(name, replay.total(name), replay.unfiltered(name)) for name in replay.hardware]
    sections = [
        _answer(replay, other) if other else None,
        figures(totals),
        section("Each commit, oldest first", key, _commits(replay, size)),
        section("By hardware", _bars(hardware, size)),
        section(
            "Costliest paths and keys", _bars([(n, c, None) for n, c in costliest(replay.by_trigger)[:_TOP]], size)
        ),
        *(_folders(trigger, folders) for trigger, folders in broad_triggers(replay).items()),
        section("Costliest steps", _bars([(n, c, None) for n, c in costliest(replay.by_step)[:_TOP]], size)),
        _differences(replay, other) if other else None,
    ]
    title = f"{count(len(replay.commits), 'commit')} through {', '.join(replay.lanes) or 'no lane'}"
    return page(title, basis_phrase(replay), sections)


def _answer(replay: Replay, other: Replay) -> Markup:
    rows = [
        row(key, f"{cost.jobs:+,}", f"{cost.device_minutes:+,.0f}") for key, cost in step_changes(replay, other)[:_TOP]
    ]
    return section(answer_phrase(replay, other), table(("Step", "Jobs", "Device-minutes"), rows) if rows else "")


def _folders(trigger: str, folders: Sequence[tuple[str, FolderCost]]) -> Markup:
    sizes = [cost.device_minutes if folders[0][1].device_minutes else cost.jobs for _, cost in folders]
    rows = [
        (name, bar(size, sizes[0], "part"), f"{size:,.0f} in {count(cost.commits, 'commit')}")
        for (name, cost), size in zip(folders, sizes, strict=True)
    ]
    return section(f"Within {trigger}", chart(rows))


def _commits(replay: Replay, size: _Size) -> Markup:
    number = len(replay.commits) or 1
    full = size(replay.unfiltered()) / number
    top = max(full, *(size(each.cost) for each in replay.commits), 1e-9)
    whole = Markup('<rect class="whole" y="{:.2f}" width="{}" height="{:.2f}"/>')
    bars = [whole.format(100 - full / top * 100, number, full / top * 100)]
    for index, (commit, _, cost) in enumerate(replay.commits):
        height, note = size(cost) / top * 100, f"{commit.sha[:10]} {commit.subject}: {size(cost):,.0f}"
        place = {"x": f"{index + 0.1}", "y": f"{100 - height:.2f}", "width": "0.8", "height": f"{height:.2f}"}
        bars.append(tag("rect", tag("title", note), **place))
    dates = " to ".join(each.commit.date for each in replay.commits[:1] + replay.commits[-1:])
    frame = {"viewBox": f"0 0 {number} 100", "preserveAspectRatio": "none", "role": "img"}
    drawing = tag("svg", *bars, **frame, aria_label="The cost of each commit")
    return drawing + tag("p", f"{dates}; the full height is {top:,.0f}", class_="soft")


def _bars(rows: Sequence[tuple[str, Cost, Cost | None]], size: _Size) -> Markup:
    scale = max((size(cost) for _, *costs in rows for cost in costs if cost), default=0)
    return chart(
        (
            name,
            joined([bar(size(whole), scale, "whole") if whole else "", bar(size(part), scale, "part")]),
            f"{size(part):,.0f}" + (f" ({share(part, whole)})" if whole else ""),
        )
        for name, part, whole in rows
        if size(whole or part)
    )


def _differences(replay: Replay, other: Replay) -> Markup:
    rows = [
        row(code(commit.sha[:10]), commit.subject, ", ".join(here), ", ".join(there))
        for commit, here, there in replay.differences(other)
    ]
    header = ("Commit", "Subject", f"Only {replay.name} runs", f"Only {other.name} runs")
    return section(f"Commits on which other steps run ({len(rows):,})", table(header, rows)) if rows else Markup()
