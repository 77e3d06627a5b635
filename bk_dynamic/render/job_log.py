"""A Plan in the planning job's log, where Buildkite makes a group of what follows a line that starts with `---`."""

from bk_dynamic.model.plan import Plan
from bk_dynamic.render.review import add_review
from bk_dynamic.render.terminal import Page
from bk_dynamic.render.text import add_files, add_hardware, add_lanes, add_opening, add_steps, add_warnings
from bk_dynamic.render.wording import UNWATCHED, changed_file_lists, totals_phrase

_MOST_FILES = 1000
_WHERE_ELSE = "the artifact bk-dynamic-plan.json lists them"


class _Log(Page):
    """Each heading starts a folded group. Headings are our own words, and users' text is indented below them."""

    def heading(self, text: str) -> None:
        self.line(f"--- {text}")


def plan_log(plan: Plan, colour: bool) -> str:
    log = _Log(colour)
    log.line(f"+++ bk-dynamic: {totals_phrase(plan)}")  # This one is open.
    add_opening(log, plan)
    if plan.has_presets and plan.hardware_use():
        log.line()
        add_hardware(log, plan)
    add_files(log, UNWATCHED, plan.unwatched, _MOST_FILES, _WHERE_ELSE)
    add_warnings(log, plan)
    if plan.review:
        add_review(log, plan.review)
    add_steps(log, plan)
    for title, files in changed_file_lists(plan).items():
        add_files(log, title, files, _MOST_FILES, _WHERE_ELSE)
    if plan.triggered and (others := [lane for lane in plan.lanes if not lane.triggered]):
        log.heading("Lanes that are not triggered")
        add_lanes(log, plan, others)
    log.heading("Upload")  # What the job prints next would otherwise be hidden in the last list.
    return str(log)
