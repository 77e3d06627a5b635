"""`defer` or `bisect` without a store."""

import os

from bk_dynamic.checks.survey import Survey
from bk_dynamic.defer.switches import missing_store


def check(survey: Survey) -> None:
    survey.findings.extend(missing_store(survey.project, os.environ))
