"""What the shadow of reuse says that single tests would have saved."""

import pytest

from bk_dynamic.reuse.shadow.output import shadow_lines
from bk_dynamic.reuse.shadow.report import ShadowReport, judged
from bk_dynamic.shards.closed_step import ClosedStep, Faults
from bk_dynamic.shards.journal import Attempt, Result, ShardJournal


@pytest.mark.parametrize(("on_default_branch", "saved"), [(False, 2), (True, 0)])
def test_the_default_branch_would_leave_out_no_test_but_still_shows_a_miss(on_default_branch, saved):
    where = {"build": "", "job": "j", "step": "t", "count": 1, "index": 0, "attempt": 0}
    times = {"job_began": 0, "began": 0, "ended": 120, "status": 1}
    journal = ShardJournal(**where, **times, collected={"a": 0}, ran={"a": Result(0, 120, "failed")}, reused=["a"])
    step = ClosedStep("t", "t", 1, "hard_failed", {0: [Attempt([journal])]}, Faults([], [], []))
    found = judged("t", "hard_failed", step, {}, on_default_branch)
    assert found.saved == saved
    assert found.missed == ["a"]


@pytest.mark.parametrize(
    ("minutes", "said"), [(60, "saved about 60.0 of 60.0 minutes (100%)"), (None, "saved no time")]
)
def test_the_planners_estimate_is_not_called_measured(minutes, said):
    report = ShadowReport(build=1, url="", steps=[judged("t", "passed", None, {"t": minutes}, False)])
    assert said in shadow_lines([report])[0]
