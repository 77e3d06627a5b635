"""A file that tests import, but whose change would run none of the steps that run those tests."""

from functools import cache

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.steps import Step
from bk_dynamic.plan.file_index import FileIndex


def check(survey: Survey) -> None:
    paths, index = survey.lanes.paths, FileIndex(survey.suite.files)
    by_config = index.union((*paths.run_all, *paths.fallback))
    watched = cache(lambda step: index.union(step.paths))
    runners: dict[str, list[tuple[str, Step]]] = {}
    for lane, graph in survey.graphs:
        for step in graph.own:
            for file in survey.files_run_by(step):
                runners.setdefault(file, []).append((lane, step))
    reported = set()
    for file, steps in runners.items():
        # A step with no paths runs for every change, but only in its own lane: a nightly one helps no pull request.
        covered = {
            lane for lane, step in steps if step.undeclared and survey.project.config.lanes[lane].undeclared == "run"
        }
        filtered = [step for lane, step in steps if not step.undeclared and lane not in covered]
        for imported in sorted(survey.suite.modules.imports(file) - by_config - {file}) if filtered else ():
            step = filtered[0]
            if (step.place, imported) not in reported and not any(imported in watched(other) for _, other in steps):
                reported.add((step.place, imported))
                message = f"{file} imports {imported}, which no step that runs it watches"
                fix = f'add {imported} to the source_file_dependencies of "{step.label}"'
                place = place_of(step.written.raw, "source_file_dependencies")
                survey.findings.warn(place, "uncovered-import", f"{message}; {fix}")
