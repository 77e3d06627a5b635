"""A replay as text or JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import Page
from bk_dynamic.replay.against import answer_phrase, difference, step_changes
from bk_dynamic.replay.model import Cost, FolderCost, Replay, costliest

_TOP = 15
_TOP_BROAD, _TOP_FOLDERS = 3, 10
_BASES = {
    "jobs": "from real jobs",
    "timings": "from timings",
    "timeout": "from timeouts, an upper bound",
    "none": "with neither, counted as 0",
}


def replay_data(replay: Replay, other: Replay | None) -> dict[str, Any]:
    data: dict[str, Any] = {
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
        "by_trigger": [
            {"trigger": trigger, **_cost(cost), "by_folder": _folders(replay, trigger)}
            for trigger, cost in costliest(replay.by_trigger)
        ],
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
        data["against"]["change"] = _cost(difference(replay.total(), other.total()))
        data["against"]["by_step"] = [{"key": key, **_cost(cost)} for key, cost in step_changes(replay, other)]
    return data


def broad_triggers(replay: Replay) -> dict[str, list[tuple[str, FolderCost]]]:
    """The costliest few that reach several folders, each with its costliest folders."""
    broad = [trigger for trigger, _ in costliest(replay.by_trigger) if trigger in replay.by_folder]
    return {trigger: costliest(replay.by_folder[trigger])[:_TOP_FOLDERS] for trigger in broad[:_TOP_BROAD]}


def basis_phrase(replay: Replay) -> str:
    steps = Counter(step.basis for step in replay.steps.values())
    return "Minutes: " + (
        "; ".join(f"{count(steps[name], 'step')} {text}" for name, text in _BASES.items() if steps[name]) or "no steps"
    )


def share(part: Cost, whole: Cost) -> str:
    mine, full = (part.device_minutes, whole.device_minutes) if whole.device_minutes else (part.jobs, whole.jobs)
    return f"{mine / full:.0%}" if full else "-"


def replay_text(replay: Replay, other: Replay | None, colour: bool) -> str:
    page = Page(colour)

    def table(first: str, last: str, rows: list[tuple[str, Cost, str]], sign: str = "") -> None:
        money = ["money"] * replay.has_prices
        lines = [
            (
                name,
                f"{c.jobs:{sign},}",
                f"{c.device_minutes:{sign},.0f}",
                *(f"{c.money:{sign},.2f}" for _ in money),
                note,
            )
            for name, c, note in rows
        ]
        page.table([(first, "jobs", "device-minutes", *money, last), *lines], range(1, 3 + len(money)))

    if other:
        page.heading(answer_phrase(replay, other))
        if changes := step_changes(replay, other):
            table("step", "", [(key, cost, "") for key, cost in changes[:_TOP]], "+")
        if changes[_TOP:]:
            page.line(f"  and {count(len(changes) - _TOP, 'more step')}; --format json lists them", "dim")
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
    priced = {
        key: "minutes unknown" if step.basis == "none" else f"by {step.basis}" for key, step in replay.steps.items()
    }
    table("step", "", [(key, cost, f"{count(cost.runs, 'commit')}, {priced[key]}") for key, cost in steps])
    page.heading("Costliest paths and keys")
    table(
        "trigger",
        "of the total",
        [(name, cost, share(cost, total)) for name, cost in costliest(replay.by_trigger)[:_TOP]],
    )
    _add_folders(page, replay)
    if other:
        _add_differences(page, replay, other)
    return str(page)


def _add_folders(page: Page, replay: Replay) -> None:
    for trigger, folders in broad_triggers(replay).items():
        page.heading(f"Within {trigger}")
        rows = [
            (name, f"{c.commits:,}", f"{c.jobs:,.0f}", f"{c.device_minutes:,.0f}", f"{c.device_minutes_alone:,.0f}")
            for name, c in folders
        ]
        page.table([("folder", "commits", "jobs", "device-minutes", "when alone"), *rows], range(1, 5))


def _add_differences(page: Page, replay: Replay, other: Replay) -> None:
    if differences := replay.differences(other):
        page.heading(f"Commits on which other steps run ({len(differences):,})")
    for commit, here, there in differences:
        page.line(f"  {commit.sha[:10]} {commit.subject[:80]}")
        for name, keys in ((replay.name, here), (other.name, there)):
            if keys:
                page.line(f"      only {name} runs {some(keys, len(keys))}", "yellow")


def _folders(replay: Replay, trigger: str) -> list[dict[str, Any]]:
    return [{"folder": name, **_cost(cost)} for name, cost in costliest(replay.by_folder.get(trigger, {}))]


def _cost(cost: Cost | FolderCost) -> dict[str, float]:
    return {name: round(value, 4) for name, value in asdict(cost).items()}
