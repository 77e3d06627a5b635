"""The findings that a project has switched off, by a comment or in its config."""

import re
from collections.abc import Collection
from functools import cache

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model import limits
from bk_dynamic.model.checks_config import Lint
from bk_dynamic.model.findings import Finding, suggest
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.syntax.text import decode

_COMMENT = re.compile(r"#.*\bbk-dynamic: *ignore\[([\w, -]+)\]")


class Silencer:
    def __init__(self, survey: Survey, settings: Lint, rule_names: Collection[str]) -> None:
        self._tree, self._entries = survey.project.tree, []
        self._lines = cache(self._read)
        for index, entry in enumerate(settings.ignore):
            place = survey.project.place("lint", "ignore", index)
            for name in set(entry.rule).difference(rule_names):
                survey.findings.error(place, "bad-value", f'there is no rule "{name}"{suggest(name, rule_names)}')
            self._entries.append((entry, survey.lanes.entries(entry.files, place)))

    def covers(self, finding: Finding) -> bool:
        file, line = finding.place
        for entry, paths in self._entries:
            named = finding.rule in entry.rule and (entry.text or "") in finding.message
            if named and entry.line in (None, line) and (entry.files is None or FileIndex([file]).first(paths)):
                return True
        lines = self._lines(file)
        near = [
            *lines[line - 1 : line],
            *(text for text in lines[max(line - 2, 0) : line - 1] if text.lstrip()[:1] == "#"),
        ]
        return any(finding.rule in re.split("[, ]+", names) for text in near for names in _COMMENT.findall(text))

    def _read(self, file: str) -> list[str]:
        return decode((self._tree.read(file) or b"")[: limits.FILE_BYTES], file, limits.FILE_BYTES, "replace").split(
            "\n"
        )
