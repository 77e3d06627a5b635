"""Phrases that a replay's text and its page share."""

from collections import Counter
from collections.abc import Sequence

from bk_dynamic.model.text import count, some
from bk_dynamic.render.wording import percent
from bk_dynamic.replay.model import Cost, FolderCost, Replay, Saving, costliest

UNWATCHED = "Changes that no step watched"
UNWATCHED_NOTE = "These count as savings. Add each to the steps that use it, or else to `skip_if_only`."
SAVINGS = "The edits that would save most"
_TOP_BROAD, _TOP_FOLDERS = 3, 10
_BASES = {"jobs": "from real jobs", "timings": "from timings", "timeout": "from timeouts, an upper bound"}
_HOW_TO_GET_MINUTES = "set `timeout_in_minutes`, or pass --pipeline with an API token for the times of real jobs"


def headline(replay: Replay, other: Replay | None) -> str:
    commits = count(len(replay.commits), "commit")
    if other:
        return f"Against {other.name}, {replay.name} {_change_phrase(replay, other)} over {commits}"
    saved = replay.saved_share(replay.total(), replay.unfiltered())
    verb = "adds" if saved < 0 else "saves"
    return f"Today's config {verb} {percent(abs(saved))} of the {replay.unit} of running everything, over {commits}"


def _change_phrase(replay: Replay, other: Replay) -> str:
    before, change = other.total(), replay.total().minus(other.total())
    share = f" ({abs(change.device_minutes) / before.device_minutes:.1%})" if before.device_minutes else ""
    minutes = (replay if replay.has_minutes else other).unit
    amounts = [
        (change.jobs, count(abs(change.jobs), "job")),
        (round(change.device_minutes), f"{abs(change.device_minutes):,.0f} {minutes}{share}"),
        (round(change.money, 2), f"{abs(change.money):,.2f} in money"),
    ]
    sides = {
        "adds": [text for amount, text in amounts if amount > 0],
        "saves": [text for amount, text in amounts if amount < 0],
    }
    return " and ".join(f"{verb} {', '.join(texts)}" for verb, texts in sides.items() if texts) or "costs the same"


def notes(replay: Replay) -> list[str]:
    """Say what was replayed, and how far its figures can be trusted."""
    said = [f"Lanes: {', '.join(replay.lanes)}", *_minutes_notes(replay)]
    if replay.without_defer:
        share = share_of(replay, replay.total(), replay.without_defer)
        said.append(f"With `defer` these builds take {share} of the {replay.unit} that their changes select")
        said.append("Not counted: what other builds run later, catch-ups, failures and probes")
    if replay.pull_requests == len(replay.commits):
        said.append("Each commit is a pull request of one push, which can reuse nothing; replay a branch: main..topic")
    elif replay.pull_requests:
        said.append(f"The commits are taken as pushes to {count(replay.pull_requests, 'pull request')}")
    return said


def _minutes_notes(replay: Replay) -> list[str]:
    bases = Counter[str](step.basis for step in replay.steps.values())
    known = [f"{count(bases[name], 'step')} {text}" for name, text in _BASES.items() if bases[name]]
    if not known:
        return [f"No step has timings or a timeout, so only jobs are counted; {_HOW_TO_GET_MINUTES}"]
    said = [f"Minutes: {'; '.join(known)}"]
    if unknown := [key for key, step in replay.steps.items() if step.basis == "none"]:
        said.append(f"Counted as 0 minutes, for want of timings or a timeout: {some(unknown)}; {_HOW_TO_GET_MINUTES}")
    return said


def share_of(replay: Replay, part: Cost, whole: Cost) -> str:
    return percent(replay.size(part) / replay.size(whole)) if replay.size(whole) else "-"


def saved_of(replay: Replay, part: Cost, whole: Cost) -> str:
    return percent(replay.saved_share(part, whole)) if replay.size(whole) else "-"


def saving_phrase(replay: Replay, saving: Saving) -> str:
    share = share_of(replay, saving.cost, replay.total())
    return f"up to {count(round(replay.size(saving.cost)), replay.unit.removesuffix('s'))}, {share} of today's"


def difference_lines(replay: Replay, added: Sequence[str], dropped: Sequence[str]) -> list[str]:
    """Say which steps of a commit only this replay runs, and which only the other."""
    sides = {"also runs": added, "leaves out": dropped}
    return [f"{replay.name} {verb} {', '.join(keys)}" for verb, keys in sides.items() if keys]


def broad_triggers(replay: Replay) -> dict[str, list[tuple[str, FolderCost]]]:
    """Pick the costliest few triggers that reach several folders, each with its costliest folders."""
    broad = [trigger for trigger, _ in costliest(replay.by_trigger) if trigger in replay.by_folder]
    return {trigger: costliest(replay.by_folder[trigger])[:_TOP_FOLDERS] for trigger in broad[:_TOP_BROAD]}
