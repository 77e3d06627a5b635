"""Which steps go in which upload. Prerequisites come first, and a group stays whole if it can."""

from collections.abc import Callable, Iterator, Sequence

from bk_dynamic.model.findings import Finding, MistakesError
from bk_dynamic.model.ordering import in_order
from bk_dynamic.model.plan import PlannedStep

Batch = list[PlannedStep]
# Buildkite documents no limit, but it parses an upload within one request, and each sharded step carries our code.
_MOST_BYTES = 1_000_000


def group_of(step: PlannedStep) -> str:
    """Return what tells a step's group from others. Groups of two files that differ in nothing are shown as one."""
    return repr(step.group) if step.group else ""


def groups_of(steps: Sequence[PlannedStep]) -> set[str]:
    one_of_each = {id(step.group): step for step in steps if step.group}  # A group's steps share the one value.
    return set(map(group_of, one_of_each.values()))


def jobs_in(steps: Sequence[PlannedStep]) -> int:
    """Count the jobs, and each block and group as one."""
    return sum(step.jobs + step.has_offer for step in steps) + len(groups_of(steps))


def in_batches(steps: Batch, most: int) -> list[Batch]:
    """Divide the steps, which have prerequisites first, into uploads of at most `most` jobs and about _MOST_BYTES."""
    sizes = {step.key: len(repr(step.body)) for step in steps}  # Near enough to their JSON, and much quicker.

    def fits(unit: Batch) -> bool:
        return jobs_in(unit) <= most and sum(sizes[step.key] for step in unit) <= _MOST_BYTES

    if fits(steps):
        return [steps] if steps else []
    batches: list[Batch] = [[]]
    jobs, size, groups = 0, 0, set[str]()
    for unit in _units(steps, fits):
        own = groups_of(unit)
        needed, own_size = sum(step.jobs + step.has_offer for step in unit), sum(sizes[step.key] for step in unit)
        if batches[-1] and (jobs + needed + len(own - groups) > most or size + own_size > _MOST_BYTES):
            batches.append([])
            jobs, size, groups = 0, 0, set()
        if needed + len(own) > most:
            message = f'"{unit[0].label}" makes {jobs_in(unit):,} jobs, and one upload holds {most:,}; make it smaller'
            raise MistakesError([Finding(unit[0].place, "limit", f"{message}, or raise limits.jobs_per_upload")])
        batches[-1] += unit
        jobs, size, groups = jobs + needed + len(own - groups), size + own_size, groups | own
    return batches


def _units(steps: Batch, fits: Callable[[Batch], bool]) -> Iterator[Batch]:
    """Yield what goes into one upload together: a step, a group, or groups that wait for one another's steps."""
    names = {step.key: group_of(step) or step.key for step in steps}
    while True:
        units: dict[str, Batch] = {}
        for step in steps:
            units.setdefault(names[step.key], []).append(step)
        too_large = [unit for unit in units.values() if len(unit) > 1 and not fits(unit)]
        order, cycles = _ordered(units, names)
        if not (too_large or cycles):
            return (units[name] for name in order)
        if too_large:
            names |= {step.key: step.key for unit in too_large for step in unit}
            continue
        tangled = [step for name in cycles[0] for step in units[name]]
        stay_together = fits(tangled)
        names |= {step.key: f"with {tangled[0].key}" if stay_together else step.key for step in tangled}


def _ordered(units: dict[str, Batch], names: dict[str, str]) -> tuple[list[str], list[list[str]]]:
    def ahead(name: str) -> Iterator[str]:
        return (names[key] for step in units[name] for key in step.depends_on if names.get(key, name) != name)

    cycles: list[list[str]] = []
    return in_order(units, ahead, cycles.append), cycles
