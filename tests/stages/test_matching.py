"""`match:`, which picks a step's hardware and the jobs that a sweep keeps."""

import pytest

from bk_dynamic.stages.matching import fields_match


@pytest.mark.parametrize(
    ("wanted", "actual", "matches"),
    [
        (None, None, True),
        (None, "", False),
        (0.8, "0.80", True),
        (0.8, "0.9", False),
        (True, "1", False),
        ({"queue": "gpu-*"}, {"os": "linux", "queue": "gpu-l4"}, True),
        ({"queue": "gpu-*"}, {"queue": "cpu"}, False),
        ({"queue": "gpu-*"}, "gpu-l4", False),
    ],
)
def test_a_field_matches_only_the_value_that_is_asked_for(wanted, actual, matches):
    assert fields_match({"field": wanted}, {"field": actual}.get) is matches
