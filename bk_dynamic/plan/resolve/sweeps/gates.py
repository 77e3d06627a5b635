"""Checks on the catalog that reviewers would otherwise make by hand."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.sweep_config import Pin, Sweep
from bk_dynamic.plan.resolve.sweeps.catalog import Catalog, Job
from bk_dynamic.plan.resolve.sweeps.changelog import Ask


def check_coverage(sweep: Sweep, base: Catalog, head: Catalog, asks: Sequence[Ask], findings: Findings) -> None:
    covered = {ask.key for ask in asks}
    for key, (entry, place) in head.items():
        if key not in covered and (key not in base or base[key][0] != entry):
            what = "changed" if key in base else "is new"
            message = f'"{key}" {what}, but no new entry of {sweep.changelog.file} names it; append one'
            findings.error(place, "uncovered-key", message)


def check_pins(pins: Sequence[Pin], job: Job, findings: Findings) -> None:
    for pin in pins:
        for settings in _settings(job.fields):
            present = [name for name in pin.fields if settings.get(name) not in (None, "")]
            if missing := [name for name in pin.fields if present and name not in present]:
                message = f'"{job.get("key")}" sets {", ".join(present)} without {", ".join(missing)}; set all or none'
                findings.error(job.place, "bad-pin", message)
            commit = as_text(settings.get(pin.commit))
            if commit and not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
                message = f'"{job.get("key")}" sets {pin.commit} to "{commit}", which can move; use a full commit hash'
                findings.error(job.place, "bad-pin", message)


def _settings(value: Any) -> Iterator[dict[str, Any]]:
    """Each place where a pin can stand: a mapping, or a list of NAME=value items."""
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from _settings(inner)
    elif isinstance(value, list):
        yield dict(item.partition("=")[::2] for item in value if isinstance(item, str))
        for inner in value:
            yield from _settings(inner)
