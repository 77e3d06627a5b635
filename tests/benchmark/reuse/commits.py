"""The share of test time that runs over the project's own history, with the record carried from commit to commit."""

from collections import Counter

from bk_dynamic.reuse_tests.sources import Changed, Code
from tests.benchmark.reuse.project import SETTINGS
from tests.support.recording import choice_between, record_of


def measure(project, wanted, every, with_testmon):
    """With `every` above 1, tests run only for one commit in so many; the others are priced with its record."""
    listed = project.git("log", "--first-parent", f"-{wanted}", "--format=%H", "--", project.source).split()
    totals, record, recorded = Counter(), None, None
    for number, commit in enumerate(reversed(listed)):
        project.git("checkout", "-qf", f"{commit}^")
        before = project.files()
        if number % every == 0:
            record, recorded = _brought_up(project, record, recorded, before), before
            if with_testmon:
                project.testmon()
        project.git("checkout", "-qf", commit)
        after = project.files()
        choice = choice_between(record, before, after, project.watches)
        seconds = {test.id: row.seconds for test, row in record.rows.items()}
        share = 1 - sum(seconds[test.id] for test in choice.left_out) / sum(seconds.values())
        least = sum(seconds[test.id] for test in _beyond_doubt(record, before, after)) / sum(seconds.values())
        totals.update({"commits": 1, "ours": share, "least": least})
        if with_testmon and number % every == 0:
            theirs = sum(seconds.get(test, 0) for test in project.testmon()[1]) / sum(seconds.values())
            totals.update({"compared": 1, "ours there": share, "testmon": theirs})
        causes = Counter()
        for test, cause in choice.running.items():
            causes[cause.text] += seconds[test.id]
        # That rule is applied last, so it is the cause only of tests that no change reaches.
        programs = sum(time for text, time in causes.items() if text.endswith("which we cannot see into"))
        totals["programs"] += programs / sum(seconds.values())
        why = choice.whole.text if choice.whole else [text for text, _ in causes.most_common(2)]
        print(f"{commit[:8]} {share:4.0%} {why} | { {name: round(n, 2) for name, n in totals.items()} }", flush=True)
    return totals


def _beyond_doubt(record, before, after):
    """What runs with no name or import followed: by the rules for settings, test modules and functions' bodies alone."""
    edited = [path for path in before.keys() & after.keys() if before[path] != after[path]]
    if set(edited) & set(SETTINGS):
        return set(record.tests)
    changed = Changed(Code(after, after.get), edited, [], before.get)
    edits = {path: changed.edit(path) for path in edited if path in record.code_files}
    groups = [record.functions(path).get(name) for path, edit in edits.items() for name in edit.bodies]
    entered = {number for group in groups for number in record.members(group)}
    return {test for number, test in enumerate(record.tests) if number in entered or edits.get(test.file)}


def _brought_up(project, record, recorded, files):
    """As a build of the default branch does it."""
    choice = choice_between(record, recorded, files, project.watches) if record else None
    if choice and choice.nothing_to_run:
        return record
    return record_of(project.run(files, record, choice), files, record, choice)
