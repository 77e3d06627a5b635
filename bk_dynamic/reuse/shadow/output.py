"""What reuse would have done, for one build or for many."""

from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.text import count, some
from bk_dynamic.reuse.shadow.report import ShadowReport

_WHAT_COUNTS = (
    "Only tests with a record and steps that would have been reused are counted. "
    "Such a step's minutes come from an earlier run, its timings or its timeout."
)


def shadow_data(reports: Sequence[ShadowReport]) -> dict[str, Any]:
    steps = [(report, step) for report in reports for step in report.steps]
    return {
        "version": 1,
        "builds": len(reports),
        "minutes": round(sum(step.minutes for _, step in steps), 2),
        "minutes_saved": round(sum(step.saved for _, step in steps), 2),
        "missed": [
            {"build": report.build, "url": report.url, "step": step.key, "tests": step.missed, "green": step.green}
            for report, step in steps
            if step.missed
        ],
    }


def shadow_lines(reports: Sequence[ShadowReport]) -> list[str]:
    data = shadow_data(reports)
    opening = f"In {count(data['builds'], 'build')} that ran everything, reuse would have saved"
    if saved := data["minutes_saved"]:
        share = f"about {saved:,.1f} of {data['minutes']:,.1f} minutes ({saved / data['minutes']:.0%})"
        lines = [f"{opening} {share}.", _WHAT_COUNTS]
    else:
        lines = [f"{opening} no time, as far as minutes are known."]
    for each in data["missed"]:
        colour = "the step would have passed" if each["green"] else "the step would still have failed"
        lines.append(f"Missed in build {each['build']}, {each['step']}: {some(each['tests'])}; {colour}.")
    return lines if data["missed"] else [*lines, "No failure would have been missed."]
