"""Fields of a catalog that nothing reads, and that look like one that something does."""

from collections.abc import Iterator
from functools import cache

from bk_dynamic.model.documents import Map, place_of
from bk_dynamic.model.findings import Findings, nearest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.sweeps.jobs import placeholders_in
from bk_dynamic.sweeps.rows import Row


class NearMisses:
    def __init__(self, project: Project, sweep: Sweep) -> None:
        self._known: dict[str, set[str]] = {}  # By the dotted path of the mapping that holds them.
        for path in _fields_read(project, sweep):
            parts = path.split(".")
            for depth, name in enumerate(parts):
                self._known.setdefault("".join(f"{part}." for part in parts[:depth]), set()).add(name)
        self._own = project.config.extra_fields
        self._meant = cache(lambda within, name: nearest(name, sorted(self._known[within]), 0.8))

    def check(self, row: Row, findings: Findings) -> None:
        for level in row.levels:
            self._check(level, "", findings)

    def _check(self, fields: Map, within: str, findings: Findings) -> None:
        for name, value in fields.items():
            if isinstance(value, Map) and f"{within}{name}." in self._known:
                self._check(value, f"{within}{name}.", findings)
            if name in self._known.get(within, (name,)) or name in self._own:
                continue
            if (meant := self._meant(within, name)) and meant not in fields:
                message = f'nothing reads "{name}"; did you mean "{meant}"? If not, list it in `extra_fields`'
                findings.warn(place_of(fields, name), "unknown-field", message, name)


def _fields_read(project: Project, sweep: Sweep) -> Iterator[str]:
    """Every field of a job that the config names."""
    hardware, log = project.config.hardware, sweep.changelog
    yield from placeholders_in([sweep.step, sweep.group, *(variant.step for variant in sweep.variants.values())])
    yield from placeholders_in([[preset for preset, _ in project.presets.values()], [r.use for r in hardware.rules]])
    yield from (*sweep.defaults, *sweep.canary, *log.filters)
    for name, comparison in sweep.compare.items():
        yield from (name, *comparison.when)
    for axis in sweep.axes.values():
        yield from (*axis.sources, *(axis.one_job_when or ()), *(axis.keep_all_when or ()))
    for curve in log.curves:
        yield from (*curve.match, *curve.per, *curve.same)
    for pin in sweep.pins:
        yield from pin.fields
    for variant in sweep.variants.values():
        yield from variant.at_least.values()
        yield from (name for pick in variant.pick for name in (*pick.match, *(pick.per or ())))
    yield from (name for rule in hardware.rules for name in rule.match)
    for bonus in project.priority.rules if project.priority else ():
        yield from (*bonus.match, *filter(None, [bonus.by]))
