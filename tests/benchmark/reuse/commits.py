"""The share of test time that runs over the project's own history, and the CPU time that choosing takes."""

import gc
import time
from collections import Counter

from bk_dynamic.reuse_tests.sources import Changed, Code
from tests.support.recording import choice_between


def measure(project, wanted, every, with_testmon, only_source):
    """With `every` above 1, tests run only for one commit in so many; the others are priced with its record."""
    paths = [project.source] if only_source else []
    listed = project.git("log", "--first-parent", f"-{wanted}", "--format=%H", "--", *paths).split()
    totals, planning = Counter(), []
    for number, commit in enumerate(reversed(listed)):
        project.git("checkout", "-qf", f"{commit}^")
        before = project.files()
        if number % every == 0:
            record = project.record(before)
            if with_testmon:
                project.testmon()
        project.git("checkout", "-qf", commit)
        after, began = project.files(), time.process_time()
        gc.disable()  # As the command does.
        choice = choice_between(record, before, after, project.watches)
        planning.append(time.process_time() - began)
        # A test that fails here, for want of a model or a GPU, is no part of the suite that is measured.
        seconds = {test: row.seconds for test, row in record.rows.items() if row.outcome != "failed"}
        whole = sum(seconds.values())
        share = 1 - sum(seconds[test] for test in choice.left_out) / whole
        least = sum(seconds.get(test, 0) for test in _beyond_doubt(record, before, after)) / whole
        totals.update({"commits": 1, "ours": share, "least": least})
        if with_testmon and number % every == 0:
            ran = project.testmon()[1]
            theirs = sum(each for test, each in seconds.items() if test.id in ran) / whole
            totals.update({"compared": 1, "ours there": share, "testmon": theirs})
        gc.enable()
        causes = Counter()
        for test, cause in choice.running.items():
            causes[cause.text] += seconds.get(test, 0)
        why = choice.whole.text if choice.whole else [text for text, _ in causes.most_common(2)]
        print(f"{commit[:8]} {share:4.0%} least {least:4.0%} {planning[-1]:.1f} s {why}", flush=True)
    ours, least = (totals[name] / totals["commits"] for name in ("ours", "least"))
    print(f"{ours:.0%} of test time over {totals['commits']} commits; {least:.0%} with no name or import followed")
    print(f"choosing took {sorted(planning)[len(planning) // 2]:.1f} s of CPU time, and at most {max(planning):.1f} s")
    if with_testmon:
        ours, theirs = (totals[name] / totals["compared"] for name in ("ours there", "testmon"))
        print(f"pytest-testmon ran {theirs:.0%} where we ran {ours:.0%}")


def _beyond_doubt(record, before, after):
    """Find what runs with no name or import followed: by the rules for test modules and functions' bodies alone."""
    edited = [path for path in before.keys() & after.keys() if before[path] != after[path]]
    changed = Changed(Code(after, after.get), edited, [], before.get)
    edits = {path: changed.edit(path) for path in edited if path in record.code_files}
    groups = [record.functions(path).get(name) for path, edit in edits.items() for name in edit.bodies]
    entered = {number for group in groups for number in record.members(group)}
    return {test for number, test in enumerate(record.tests) if number in entered or edits.get(test.file)}
