"""For lint: the files that bisection has found to break a step whose paths miss them."""

import time

from bk_dynamic.defer.bisection.in_store import Searches, misses_of
from bk_dynamic.external import log
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.text import some
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.store.store import Store


def missed_paths(inputs: Inputs, resolved: Resolved, store: Store) -> dict[Finding, list[str]]:
    """Return a warning for each such step, with the files. Raises StoreError."""
    misses = misses_of(Searches(store, inputs.build, log.warning).read(), time.time())
    watched, found = WatchedFiles(inputs, resolved), {}
    for step in (step for lane in resolved.lanes.values() for step in lane.graph.own if step.key in misses):
        for miss in (miss for miss in misses[step.key] if miss.selects):
            covered = FileIndex(miss.files).union(watched.of(step))
            if paths := [file for file in miss.files if file not in covered and inputs.project.tree.has(file)]:
                message = (
                    f'{miss.commit[:10]} broke "{step.label}" by changing {some(paths, 5)}, which its paths miss; '
                    "add what it depends on to source_file_dependencies"
                )
                found[Finding(step.place, "missed-path", message, "warning", miss.commit)] = paths
    return found
