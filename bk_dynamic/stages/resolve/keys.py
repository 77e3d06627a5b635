"""Keys for steps that have none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.keys import digest, slug, unused
from bk_dynamic.model.step_files import StepFile, Written


def with_keys(files: Sequence[StepFile], reserved: Iterable[str]) -> list[StepFile]:
    """Name each step after its file and label. All files take part, so a key does not depend on the lanes that run."""
    derived = {
        step: "-".join(filter(None, (slug(PurePosixPath(file.path).stem, 24), slug(step.label) or step.kind)))
        for file in files
        for step in file.walk()
        if not step.keyed and step.kind not in ("wait", "group")
    }
    uses = Counter([*reserved, *(derived.get(step, step.key) for file in files for step in file.walk())])
    taken = set(uses)
    for step, key in derived.items():
        if uses[key] > 1:
            derived[step] = unused(f"{key}-{digest(f'{step.place.file} {step.label}')}", taken)
            taken.add(derived[step])

    def keyed(step: Written) -> Written:
        if step.children:
            return replace(step, children=list(map(keyed, step.children)))
        return replace(step, key=derived[step]) if step in derived else step

    return [replace(file, steps=list(map(keyed, file.steps))) for file in files]


def pipeline_keys(pipeline: object) -> set[str]:
    """The keys in pipeline.yml, which Buildkite has already checked."""
    keys = set()
    for step in as_list(pipeline.get("steps") if isinstance(pipeline, dict) else pipeline):
        if isinstance(step, dict):
            keys |= {str(step[name]) for name in ("key", "id", "identifier") if step.get(name)} | pipeline_keys(step)
    return keys
