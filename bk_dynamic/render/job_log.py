"""A Plan in the planning job's log, where Buildkite makes a group of what follows a line that starts with `---`."""

from bk_dynamic.model.plan import Plan
from bk_dynamic.render.review import add_review
from bk_dynamic.render.terminal import Page
from bk_dynamic.render.text import add_files, add_hardware, add_lanes, add_steps, add_warnings
from bk_dynamic.render.wording import changes_phrase, file_lists, totals_phrase

_MOST_FILES = 1000


class _Log(Page):
    """Each heading starts a folded group. Headings are our own words, and users' text is indented below them."""

    def heading(self, text: str) -> None:
        self.line(f"--- {text}")


def plan_log(plan: Plan, colour: bool) -> str:
    log = _Log(colour)
    log.line(f"+++ bk-dynamic: {totals_phrase(plan)}")  # This one is open.
    log.line(f"Plan for {plan.build.describe()}", "bold")
    log.line(f"  {changes_phrase(plan.changes)}")
    log.line()
    add_lanes(log, plan)
    if plan.hardware_use():
        log.line()
        add_hardware(log, plan)
    add_warnings(log, plan)
    if plan.review:
        add_review(log, plan.review)
    add_steps(log, plan)
    for title, files in file_lists(plan).items():
        add_files(log, title, files, _MOST_FILES, "the artifact bk-dynamic-plan.json lists them")
    log.heading("Upload")  # What the job prints next would otherwise be hidden in the last list.
    return str(log)
