"""The reports that closing steps left in the store under `shadow: true`."""

import os
from pathlib import Path

from bk_dynamic.model.build import Build
from bk_dynamic.reuse.in_store import open_store
from bk_dynamic.reuse.shadow.report import MOST_BYTES, ShadowReport, shadow_in
from bk_dynamic.store.layout import is_name
from bk_dynamic.store.store import Store, StoreError, StoreTimeoutError

_SECONDS = 300


def shadow_reports(location: str, root: Path, build: Build, most: int) -> tuple[list[ShadowReport], int]:
    """Newest first, and the number that could not be read. Raises StoreError."""
    store = Store(open_store(location, root, os.environ).location, root, os.environ, _SECONDS)
    reports: dict[int, ShadowReport] = {}
    unread = 0
    for name in filter(is_name, store.first_names(shadow_in(build), most)):
        try:
            report = ShadowReport.model_validate_json(store.read(f"{shadow_in(build)}/{name}", MOST_BYTES))
        except StoreTimeoutError:
            raise
        except (StoreError, ValueError):
            unread += 1
        else:
            reports[report.build] = report  # The first, if a retry closed it again: that one shows the failure.
    return list(reports.values()), unread
