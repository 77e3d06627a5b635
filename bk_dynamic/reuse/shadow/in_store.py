"""The reports that closing steps left in the store under `shadow: true`."""

from functools import partial

from bk_dynamic.model.build import Build
from bk_dynamic.model.stored import UnreadableError, read_stored
from bk_dynamic.reuse.shadow.report import ShadowReport
from bk_dynamic.store.layout import pipeline_part
from bk_dynamic.store.objects import ObjectFolder
from bk_dynamic.store.store import Store

_MOST_BYTES = 4 * 2**20


def shadow_folder(store: Store, build: Build) -> ObjectFolder[ShadowReport]:
    """Return the one folder of all branches' reports. Nothing in it ever decides what runs."""
    return ObjectFolder(store, f"{pipeline_part(build)}/shadow", partial(read_stored, ShadowReport), _MOST_BYTES)


def shadow_reports(store: Store, build: Build, most: int) -> tuple[list[ShadowReport], int]:
    """Return the reports, newest first, and the number that could not be read. Raises StoreError."""
    folder = shadow_folder(store, build)
    found = list(folder.read_each(folder.names(most)))
    # A build's oldest is kept if a retry closed it again, since that one shows the failure.
    reports = {each.build: each for each in found if not isinstance(each, UnreadableError)}
    return list(reports.values()), sum(isinstance(each, UnreadableError) for each in found)
