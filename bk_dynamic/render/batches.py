"""Which steps go in which upload. Prerequisites come first, and a group stays whole if it can."""

from collections.abc import Iterator, Sequence

from bk_dynamic.model.findings import Finding, MistakesError
from bk_dynamic.model.ordering import in_order
from bk_dynamic.model.plan import PlannedStep

Batch = list[PlannedStep]


def group_of(step: PlannedStep) -> str:
    """Groups of different files that differ in nothing are shown as one."""
    return repr(step.group) if step.group else ""


def groups_of(steps: Sequence[PlannedStep]) -> set[str]:
    one_of_each = {id(step.group): step for step in steps if step.group}  # A group's steps share the one value.
    return set(map(group_of, one_of_each.values()))


def jobs_in(steps: Sequence[PlannedStep]) -> int:
    """Each shard, block and group counts as a job."""
    return sum(step.jobs + step.has_offer for step in steps) + len(groups_of(steps))


def in_batches(steps: Batch, most: int) -> list[Batch]:
    """`steps` have prerequisites first."""
    if jobs_in(steps) <= most:
        return [steps] if steps else []
    batches: list[Batch] = [[]]
    jobs, groups = 0, set[str]()
    for unit in _units(steps, most):
        own = groups_of(unit)
        needed = sum(step.jobs + step.has_offer for step in unit)
        if jobs + needed + len(own - groups) > most:
            batches.append([])
            jobs, groups = 0, set()
        if needed + len(own) > most:
            message = f'"{unit[0].label}" makes {jobs_in(unit):,} jobs, and one upload holds {most:,}; make it smaller'
            raise MistakesError([Finding(unit[0].place, "limit", f"{message}, or raise limits.jobs_per_upload")])
        batches[-1] += unit
        jobs, groups = jobs + needed + len(own - groups), groups | own
    return batches


def _units(steps: Batch, most: int) -> Iterator[Batch]:
    """What goes into one upload together: a step, a group, or groups that wait for one another's steps."""
    names = {step.key: group_of(step) or step.key for step in steps}
    while True:
        units: dict[str, Batch] = {}
        for step in steps:
            units.setdefault(names[step.key], []).append(step)
        too_large = [unit for unit in units.values() if len(unit) > 1 and jobs_in(unit) > most]
        order, cycles = _ordered(units, names)
        if not (too_large or cycles):
            return (units[name] for name in order)
        if too_large:
            names |= {step.key: step.key for unit in too_large for step in unit}
            continue
        tangled = [step for name in cycles[0] for step in units[name]]
        fits = jobs_in(tangled) <= most
        names |= {step.key: f"with {tangled[0].key}" if fits else step.key for step in tangled}


def _ordered(units: dict[str, Batch], names: dict[str, str]) -> tuple[list[str], list[list[str]]]:
    def ahead(name: str) -> Iterator[str]:
        return (names[key] for step in units[name] for key in step.depends_on if names.get(key, name) != name)

    cycles: list[list[str]] = []
    return in_order(units, ahead, cycles.append), cycles
