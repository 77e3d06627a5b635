"""The config's `skip_if_only`: paths, and `{skip_marks: paths}` for test files that may only gain skips."""

from typing import NamedTuple

from bk_dynamic.model.documents import Map, Seq, flatten, place_of
from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import PACKAGE_KINDS, Entries
from bk_dynamic.stages.resolve.paths import Registry


class SkipIfOnly(NamedTuple):
    paths: Entries
    skip_marks: Entries


def read_skip_if_only(project: Project, registry: Registry, findings: Findings) -> SkipIfOnly:
    place = project.place("skip_if_only")
    paths, skip_marks = Seq(*place), Entries()
    for item, at in flatten(project.config.skip_if_only, place):
        if not isinstance(item, Map) or item.keys() & PACKAGE_KINDS:
            paths.append(item)
            paths.lines.append(at.line)
            continue
        for name, value in item.items():
            if name != "skip_marks":
                findings.error(
                    place_of(item, name), "bad-field", f'unknown field "{name}"{suggest(name, ["skip_marks"])}'
                )
            elif not value:
                findings.error(place_of(item, name), "bad-value", "`skip_marks` needs the tests' paths, such as tests/")
            else:
                skip_marks += registry.entries(value, place_of(item, name))
    return SkipIfOnly(registry.entries(paths, place), skip_marks)
