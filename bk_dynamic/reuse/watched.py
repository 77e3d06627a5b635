"""The files that a step's pass stands for."""

from functools import cache

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.paths import Entries, Entry, without
from bk_dynamic.model.stages import ConfigPaths, Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import lies_within
from bk_dynamic.syntax.globs import any_name_matches


class WatchedFiles:
    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._resolved, self._misses = resolved, inputs.misses
        self._ignored_steps = inputs.project.reuse_settings.ignore_steps if inputs.project.reuse_settings else []
        self.prerequisites = cache(self._find_prerequisites)

    def of(self, step: Step) -> Entries:
        """List all that could select the step."""
        config = self._resolved.paths
        if step.deploys:
            return deployed_paths(step, config)
        of_mirror = (entry for entries in (config.mirrors[step.mirror] if step.mirror else ()) for entry in entries)
        missed = (file for miss in self._misses.get(step.key, ()) if miss.selects for file in miss.files)
        taught = (Entry(file, False, file, step.place) for file in missed)
        return (*self.handed_on(step), *config.run_all, *config.fallback, *of_mirror, *taught)

    def handed_on(self, step: Step) -> Entries:
        """List what the step watches, which is an input of each step that needs it too."""
        own_files = self._resolved.own_files
        return (*step.all_paths, *(own_files.of(step) if step.paths else own_files.used_by(step)))

    def of_prerequisites(self, lane: str, step: Step) -> Entries:
        """List what the step's prerequisites watch, at any depth."""
        prerequisites = self.prerequisites(lane)
        found = dict.fromkeys(waiting := list(prerequisites[step]))
        while waiting:
            new = [other for other in prerequisites[waiting.pop()] if other not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return tuple(entry for other in found for entry in self.handed_on(other))

    def _find_prerequisites(self, lane: str) -> dict[Step, list[Step]]:
        """Map each step to those that it needs. A block, or one in `ignore_steps`, gives way to its own."""
        graph = self._resolved.lanes[lane].graph
        found: dict[Step, list[Step]] = {}
        for step in graph.steps:  # Prerequisites first.
            groups = (found[other] if self._gives_way(other) else [other] for other in graph.links[step].requires)
            found[step] = list(dict.fromkeys(other for group in groups for other in group))
        return found

    def _gives_way(self, step: Step) -> bool:
        return step.is_gate or any_name_matches(self._ignored_steps, step.key)


def deployed_paths(step: Step, config: ConfigPaths) -> Entries:
    """List the paths that make a deploy due: its own, or any if it declares none, but not for a change of docs."""
    paths = (Entry("", False, "any path", step.place),) if step.undeclared else step.paths
    kept = tuple(entry for entry in step.paths if lies_within(entry, config.skip_if_only))
    return kept + without(paths, config.skip_if_only)
