"""Keys for steps that have none."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.keys import digest, slug, unused
from bk_dynamic.model.step_files import StepFile


def derive_keys(files: Iterable[StepFile], reserved: Iterable[str]) -> None:
    """Name each step after its file and label. All files take part, so a key does not depend on the lanes that run."""
    uses = Counter(reserved)
    keyless = []
    for file in files:
        stem = slug(PurePosixPath(file.path).stem, 24)
        for step in file.walk():
            if not step.keyed and step.kind not in ("wait", "group"):
                step.key = "-".join(filter(None, (stem, slug(step.label) or step.kind)))
                keyless.append((file, step))
            uses[step.key] += 1
    taken = set(uses)
    for file, step in keyless:
        if uses[step.key] > 1:
            step.key = unused(f"{step.key}-{digest(f'{file.path} {step.label}')}", taken)
            taken.add(step.key)


def pipeline_keys(pipeline: object) -> set[str]:
    """The keys in pipeline.yml, which Buildkite has already checked."""
    keys = set()
    for step in as_list(pipeline.get("steps") if isinstance(pipeline, dict) else pipeline):
        if isinstance(step, dict):
            keys |= {str(step[name]) for name in ("key", "id", "identifier") if step.get(name)} | pipeline_keys(step)
    return keys
