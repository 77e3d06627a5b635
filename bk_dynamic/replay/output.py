"""A replay as text or JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bk_dynamic.model.text import count
from bk_dynamic.render.terminal import Page
from bk_dynamic.replay import wording
from bk_dynamic.replay.model import Cost, FolderCost, Replay, costliest

_TOP = 15


def replay_data(replay: Replay, other: Replay | None) -> dict[str, Any]:
    data: dict[str, Any] = {
        "version": 1,
        "config": replay.name,
        "lanes": replay.lanes,
        "saved_share": round(replay.saved_share(replay.total(), replay.unfiltered()), 4),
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
            for commit, steps, cost, _ in replay.commits
        ],
        "unwatched": [asdict(each) for each in replay.unwatched],
        "edits": [
            {"kind": each.kind, "subject": each.subject, "text": each.text, "saves_at_most": _cost(each.cost)}
            for each in replay.savings
        ],
    }
    if replay.without_defer:
        data["without_defer"] = _cost(replay.without_defer)
    if other:
        differences = [
            {"sha": c.sha, "only_here": here, "only_there": there} for c, here, there in replay.differences(other)
        ]
        data["against"] = {"config": other.name, "total": _cost(other.total()), "differences": differences}
        data["against"]["change"] = _cost(replay.total().minus(other.total()))
        data["against"]["by_step"] = [{"key": key, **_cost(cost)} for key, cost in replay.step_changes(other)]
    return data


def replay_text(replay: Replay, other: Replay | None, colour: bool) -> str:
    page = _Report(replay, colour)
    page.heading(wording.headline(replay, other))
    if other:
        page.add_step_changes(other)
        page.heading(count(len(replay.commits), "commit"))
    page.add_totals(other)
    page.add_unwatched()
    page.add_breakdowns()
    if other:
        page.add_differences(other)
    else:
        page.add_savings()
    return str(page)


class _Report(Page):
    def __init__(self, replay: Replay, colour: bool) -> None:
        super().__init__(colour)
        self._replay = replay

    def add_step_changes(self, other: Replay) -> None:
        if changes := self._replay.step_changes(other):
            self._costs("step", "", [(key, cost, "") for key, cost in changes[:_TOP]], "+")
        self._more(changes, "step")

    def add_totals(self, other: Replay | None) -> None:
        replay, everything = self._replay, self._replay.unfiltered()
        rows = [
            (each.name, each.total(), wording.saved_of(replay, each.total(), everything))
            for each in filter(None, (replay, other))
        ]
        if selected := replay.without_defer:
            rows.append(("without defer", selected, wording.saved_of(replay, selected, everything)))
        self._costs("", "saves", [*rows, ("running everything", everything, "")])
        for note in wording.notes(replay):
            self.line(f"  {note}", "dim")

    def add_unwatched(self) -> None:
        if unwatched := self._replay.unwatched:
            self.heading(wording.UNWATCHED)
            self.line(f"  {wording.UNWATCHED_NOTE}", "yellow")
            rows = [(each.folder, f"{each.commits:,}", f"{len(each.files):,}") for each in unwatched[:_TOP]]
            self.table([("folder or file", "commits", "files"), *rows], (1, 2))
            self._more(unwatched, "path")

    def add_breakdowns(self) -> None:
        replay, total = self._replay, self._replay.total()
        if replay.has_devices:
            self.heading("By hardware")
            costs = [(name, replay.total(name), replay.unfiltered(name)) for name in replay.hardware]
            self._costs(
                "hardware", "saves", [(name, c, wording.saved_of(replay, c, whole)) for name, c, whole in costs]
            )
        if not replay.by_step:
            return
        self.heading("Costliest steps")
        self._costs("step", "", [(key, c, self._step_note(key, c)) for key, c in costliest(replay.by_step)[:_TOP]])
        self.heading("Costliest paths and keys")
        triggers = costliest(replay.by_trigger)[:_TOP]
        self._costs("trigger", "of the total", [(name, c, wording.share_of(replay, c, total)) for name, c in triggers])
        for trigger, folders in wording.broad_triggers(replay).items():
            self.heading(f"Within {trigger}")
            rows = [
                (name, f"{cost.commits:,}", f"{replay.size(cost):,.0f}", f"{replay.size(cost.alone):,.0f}")
                for name, cost in folders
            ]
            self.table([("folder or file", "commits", replay.unit, "excluding saves up to"), *rows], (1, 2, 3))

    def add_differences(self, other: Replay) -> None:
        if differences := self._replay.differences(other):
            self.heading(f"Commits on which other steps run ({len(differences):,})")
        for commit, here, there in differences:
            self.line(f"  {commit.sha[:10]} {commit.subject[:80]}")
            for line in wording.difference_lines(self._replay, here, there):
                self.line(f"      {line}", "yellow")

    def add_savings(self) -> None:
        if self._replay.savings:
            self.heading(wording.SAVINGS)
        for number, saving in enumerate(self._replay.savings, 1):
            self.line(f"  {number}. {saving.text}", None, f"  ({saving.place})" if saving.place else "", "dim")
            self.line(f"     {wording.saving_phrase(self._replay, saving)}", "green")

    def _step_note(self, key: str, cost: Cost) -> str:
        commits, basis = count(cost.runs, "commit"), self._replay.steps[key].basis
        if not self._replay.has_minutes:
            return commits
        return f"{commits}, minutes unknown" if basis == "none" else f"{commits}, by {basis}"

    def _costs(self, first: str, last: str, rows: Sequence[tuple[str, Cost, str]], sign: str = "") -> None:
        """Add a table of names, costs and notes, with only those columns of cost that the project has figures for."""
        columns = {"jobs": [f"{cost.jobs:{sign},}" for _, cost, _ in rows]}
        if self._replay.has_minutes:
            columns[self._replay.unit] = [f"{cost.device_minutes:{sign},.0f}" for _, cost, _ in rows]
        if self._replay.has_prices:
            columns["money"] = [f"{cost.money:{sign},.2f}" for _, cost, _ in rows]
        cells = [(name, *figures, note) for (name, _, note), *figures in zip(rows, *columns.values(), strict=True)]
        self.table([(first, *columns, last), *cells], range(1, 1 + len(columns)))

    def _more(self, listed: Sequence[object], noun: str) -> None:
        if len(listed) > _TOP:
            self.line(f"  and {count(len(listed) - _TOP, f'more {noun}')}; --format json lists them", "dim")


def _folders(replay: Replay, trigger: str) -> list[dict[str, Any]]:
    return [{"folder": name, **_cost(cost)} for name, cost in costliest(replay.by_folder.get(trigger, {}))]


def _cost(cost: Cost | FolderCost) -> dict[str, float]:
    return {name: round(value, 4) for name, value in asdict(cost).items()}
