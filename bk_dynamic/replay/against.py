"""What an edit of the config costs or saves, said from the edit's side."""

from bk_dynamic.model.text import count
from bk_dynamic.replay.model import Cost, Replay


def answer_phrase(replay: Replay, other: Replay) -> str:
    before, change = other.total(), difference(replay.total(), other.total())
    share = f" ({change.device_minutes / before.device_minutes:+.1%})" if before.device_minutes else ""
    amounts = [
        (change.jobs, count(abs(change.jobs), "job")),
        (round(change.device_minutes), f"{abs(change.device_minutes):,.0f} device-minutes{share}"),
        (round(change.money, 2), f"{abs(change.money):,.2f} in money"),
    ]
    sides = {
        "adds": [text for amount, text in amounts if amount > 0],
        "saves": [text for amount, text in amounts if amount < 0],
    }
    said = " and ".join(f"{verb} {', '.join(texts)}" for verb, texts in sides.items() if texts) or "costs the same"
    return f"Against {other.name}, {replay.name} {said} over {count(len(replay.commits), 'commit')}"


def step_changes(replay: Replay, other: Replay) -> list[tuple[str, Cost]]:
    """Each step that costs more or less than it did, the largest change first."""
    changes = {
        key: difference(replay.by_step.get(key, Cost()), other.by_step.get(key, Cost()))
        for key in replay.by_step.keys() | other.by_step.keys()
    }
    differing = [
        (key, cost) for key, cost in changes.items() if cost.jobs or round(cost.device_minutes + cost.money, 2)
    ]
    return sorted(differing, key=lambda pair: (-abs(pair[1].device_minutes), -abs(pair[1].jobs), pair[0]))


def difference(mine: Cost, theirs: Cost) -> Cost:
    change = Cost.sum([mine])
    change.add(theirs, -1)
    return change
