"""A replay as text or JSON."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bk_dynamic.model.replay import Cost, Replay
from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import Page

_TOP = 15
_BASES = {"timings": "from timings", "timeout": "from timeouts, an upper bound", "none": "with neither, counted as 0"}


def replay_data(replay: Replay, other: Replay | None) -> dict[str, Any]:
    data = {
        "version": 1,
        "config": replay.name,
        "lanes": replay.lanes,
        "total": _cost(replay.total()),
        "everything": _cost(replay.unfiltered()),
        "by_hardware": [
            {"hardware": name, **_cost(replay.total(name)), "everything": _cost(replay.unfiltered(name))}
            for name in replay.hardware
        ],
        "by_step": [
            {"key": key, "hardware": replay.steps[key].hardware, "minutes_from": replay.steps[key].basis, **_cost(cost)}
            for key, cost in costliest(replay.by_step)
        ],
        "by_trigger": [{"trigger": trigger, **_cost(cost)} for trigger, cost in costliest(replay.by_trigger)],
        "commits": [
            {"sha": commit.sha, "date": commit.date, "subject": commit.subject, "steps": steps, **_cost(cost)}
            for commit, steps, cost in replay.commits
        ],
    }
    if other:
        differences = [
            {"sha": c.sha, "only_here": here, "only_there": there} for c, here, there in replay.differences(other)
        ]
        data["against"] = {"config": other.name, "total": _cost(other.total()), "differences": differences}
    return data


def costliest(costs: Mapping[str, Cost]) -> list[tuple[str, Cost]]:
    return sorted(costs.items(), key=lambda pair: (-pair[1].device_minutes, -pair[1].jobs, pair[0]))


def basis_phrase(replay: Replay) -> str:
    steps = Counter(step.basis for step in replay.steps.values())
    return "Minutes: " + (
        "; ".join(f"{count(steps[name], 'step')} {text}" for name, text in _BASES.items() if steps[name]) or "no steps"
    )


def share(part: Cost, whole: Cost) -> str:
    mine, full = (part.device_minutes, whole.device_minutes) if whole.device_minutes else (part.jobs, whole.jobs)
    return f"{mine / full:.0%}" if full else "-"


def saving_phrase(replay: Replay, other: Replay) -> str:
    mine, theirs = replay.total(), other.total()
    cheaper, dearer = (
        (replay, other) if (mine.device_minutes, mine.jobs) <= (theirs.device_minutes, theirs.jobs) else (other, replay)
    )
    saved = dearer.total()
    saved.add(cheaper.total(), -1)
    money = f", {saved.money:,.2f} in money" if saved.money else ""
    amount = f"{count(saved.jobs, 'job')}, {saved.device_minutes:,.0f} device-minutes{money}"
    return f"{cheaper.name} saves {amount} over {dearer.name}"


def replay_text(replay: Replay, other: Replay | None, colour: bool) -> str:
    page = Page(colour)

    def table(first: str, last: str, rows: list[tuple[str, Cost, str]]) -> None:
        money = ["money"] * replay.has_prices
        lines = [
            (name, f"{c.jobs:,}", f"{c.device_minutes:,.0f}", *(f"{c.money:,.2f}" for _ in money), note)
            for name, c, note in rows
        ]
        page.table([(first, "jobs", "device-minutes", *money, last), *lines], range(1, 3 + len(money)))

    total, everything = replay.total(), replay.unfiltered()
    page.heading(f"{count(len(replay.commits), 'commit')} through {', '.join(replay.lanes) or 'no lane'}")
    page.line(f"  {basis_phrase(replay)}", "dim")
    totals = [(each.name, each.total(), share(each.total(), everything)) for each in (replay, other) if each]
    table("", "of everything", [*totals, ("running everything", everything, "")])
    page.heading("By hardware")
    table(
        "hardware",
        "of everything",
        [(n, replay.total(n), share(replay.total(n), replay.unfiltered(n))) for n in replay.hardware],
    )
    page.heading("Costliest steps")
    steps = costliest(replay.by_step)[:_TOP]
    table(
        "step", "", [(key, cost, f"{count(cost.runs, 'commit')}, by {replay.steps[key].basis}") for key, cost in steps]
    )
    page.heading("Costliest paths and keys")
    table(
        "trigger",
        "of the total",
        [(name, cost, share(cost, total)) for name, cost in costliest(replay.by_trigger)[:_TOP]],
    )
    if other:
        page.heading(saving_phrase(replay, other))
        for commit, here, there in replay.differences(other):
            page.line(f"  {commit.sha[:10]} {commit.subject[:80]}")
            for name, keys in ((replay.name, here), (other.name, there)):
                if keys:
                    page.line(f"      only {name} runs {some(keys, len(keys))}", "yellow")
    return str(page)


def _cost(cost: Cost) -> dict[str, float]:
    return {name: round(value, 4) for name, value in asdict(cost).items()}
