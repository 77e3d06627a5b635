"""What an edit of the CI files does to the steps of every lane, whether or not this build runs it."""

from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.review import Review, StepEdit
from bk_dynamic.stages.select.comparison import Comparison, version_of


def review(now: Project, before: Project, build: Build, against: str) -> Review:
    """Lists what a change does to each lane's steps.

    Sweeps are left out: their steps come from a changelog, not from step files.
    """
    edits: dict[str, StepEdit] = {}  # By their text, so that a step that several lanes share is shown once.
    not_compared = []
    for lane in {**now.lane_files, **before.lane_files}:
        new, old = (version_of(project, build, lane, {}) for project in (now, before))
        if new is None or old is None:
            not_compared.append(lane)
            continue
        for edit in Comparison(new, old).steps():
            earlier = edits.get(repr(edit), edit)
            edits[repr(edit)] = edit._replace(lanes=[*earlier.lanes, lane])
    return Review(against, list(edits.values()), not_compared)
