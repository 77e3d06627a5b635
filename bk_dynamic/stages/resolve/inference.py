"""Hardware inferred from a step's pytest `-m` expressions."""

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Inference
from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.step_files import Written
from bk_dynamic.syntax.interpolation import InterpolationError, interpolate


class InferenceError(ValueError):
    pass


class NoHardwareError(Exception):
    """The step is sound, but this build has no chip for it."""


class Chips:
    def __init__(self, settings: Inference, build: Build, project: Project, findings: Findings) -> None:
        self._prefix, self._presets, self._build = settings.count_prefix, list(project.presets), build
        self._all = settings.chips | settings.other_chips
        self._allowed, self._moved = settings.chips, ""
        if chosen := build.env.get(settings.variable or "", "").strip():
            self._allowed = {marker: chip for marker, chip in self._all.items() if chip.lower() == chosen.lower()}
            self._moved = f"{settings.variable}={chosen}"
            if not self._allowed:
                message = f"{self._moved} names no chip{suggest(chosen, self._all.values())}"
                findings.error(project.place("hardware", "infer", "variable"), "unknown-device", message)

    def device(self, step: Written, named: str | None) -> str | None:
        if named:
            chip = next((chip for chip in self._all.values() if f"{named}_".startswith(f"{chip}_")), None)
            if self._moved and chip and chip not in self._allowed.values():
                raise NoHardwareError(f"it is tied to {named}, and {self._moved} moves this build")
            return named
        if step.raw.keys() & {"agents", "plugins", "image"}:
            return None
        wanted, refused = self._markers(step)
        counts, refused_counts = self._counts(wanted), self._counts(refused)
        chip = next((chip for marker, chip in self._allowed.items() if marker in wanted), None)
        if chip is None:
            if counts or refused_counts or wanted & self._all.keys():
                moved = f", as {self._moved} requires" if self._moved else ""
                raise NoHardwareError(f"its -m expression does not name {' or '.join(self._allowed)}{moved}")
            return None
        if counts or step.fields.num_devices:
            return f"{chip}_{max(counts) if counts else step.fields.num_devices}"
        if refused_counts:
            sizes = [name.removeprefix(f"{chip}_") for name in self._presets if name.startswith(f"{chip}_")]
            if largest := max((int(size) for size in sizes if size.isdecimal()), default=0):
                return f"{chip}_{largest}"
        raise InferenceError(f"its -m expression names a chip but no count; add a marker such as {self._prefix}1")

    def _markers(self, step: Written) -> tuple[set[str], set[str]]:
        from bk_dynamic.suite.expressions import polarity
        from bk_dynamic.suite.pytest_calls import mark_expressions

        try:
            script = interpolate("\n".join(step.commands), self._build.env)
        except InterpolationError:
            return set(), set()  # Reported when the step's variables are expanded.
        found = [polarity(expression) for expression in mark_expressions(script)]
        return {name for wanted, _ in found for name in wanted}, {name for _, refused in found for name in refused}

    def _counts(self, markers: set[str]) -> list[int]:
        numbers = [marker.removeprefix(self._prefix) for marker in markers if marker.startswith(self._prefix)]
        return [int(number) for number in numbers if number.isdecimal()]
