"""`lint --fix`: edits in memory until nothing is left to fix, and writes only what still plans."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from bk_dynamic.checks.fix_cost import cost_of_fix
from bk_dynamic.checks.fixes import Edited, with_additions, with_removals
from bk_dynamic.checks.lint_report import Fixed, LintReport
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.drafts import Drafts, draft_paths
from bk_dynamic.checks.yaml_edits import LayoutError
from bk_dynamic.external.files import write_file
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.inputs import Project, Tree

_MOST_ROUNDS = 7  # A correction can close a gap, and an addition can free a list's last dead entry.


class _EditedTree:
    """A tree in which some files have another text."""

    def __init__(self, tree: Tree, texts: Mapping[str, str]) -> None:
        self._tree, self._texts = tree, dict(texts)

    def read(self, path: str) -> bytes | None:
        return self._texts[path].encode() if path in self._texts else self._tree.read(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tree, name)


def fix(
    workspace: Workspace, first: Survey, report_on: Callable[[Survey], LintReport], draft: bool = False
) -> tuple[LintReport, Fixed]:
    """Edits the files. Returns what is left to say afterwards, and what was done."""
    survey, report = first, report_on(first)
    if first.findings.errors:
        return report, Fixed(left={workspace.config: "the steps have errors, and those come first"})
    texts: dict[str, str] = {}
    left: dict[str, str] = {}
    edits: list[Edited] = []
    drafts = draft_paths(first) if draft else Drafts()
    drafting = LintReport([], additions=drafts.additions)
    for number in range(_MOST_ROUNDS):
        made = (number == 0 and _round(first.project, drafting, left)) or _round(survey.project, report, left)
        if not made:
            break
        edits += made.values()
        texts |= {file: edited.text for file, edited in made.items()}
        project = load_project(cast(Tree, _EditedTree(first.project.tree, texts)), workspace.config)
        survey = Survey(project, suite=first.suite)
        report = report_on(survey)
        if survey.findings.errors:
            raise UserError(f"no file was changed, since the fixes would cause this: {survey.findings.errors[0]}")
    for file, text in texts.items():
        _write(workspace.root / first.project.tree.link_target(file), text)
    return report, Fixed(
        files=sorted(texts),
        added=sum(each.added for each in edits),
        removed=sum(each.removed for each in edits),
        corrected=sum(each.corrected for each in edits),
        left=left,
        cost=cost_of_fix(workspace, first, survey) if texts else "",
        keys=[key for key in survey.project.registry if key not in first.project.registry],
        drafted=drafts.summary(left) if draft else None,
    )


def _round(project: Project, report: LintReport, left: dict[str, str]) -> dict[str, Edited]:
    """Edits each file once.

    Removals go first, for all files, and additions only when there are none. Files that fail are noted in `left`.
    """
    registries = {place.file for _, place in project.registry.values()} - {project.written.file}

    def removing(file: str, text: str) -> Edited:
        return with_removals(text, [each for each in report.removals if each.place.file == file], file in registries)

    def adding(file: str, text: str) -> Edited:
        return with_additions(text, [each for each in report.additions if each.to.file == file])

    def edited(files: set[str], edit: Callable[[str, str], Edited]) -> Iterator[tuple[str, Edited]]:
        for file in sorted(files - left.keys()):
            try:
                whole = (project.tree.read(file) or b"").decode()
                text = whole.removeprefix("\ufeff")
                if (result := edit(file, text)).text != text:
                    yield file, result._replace(text=whole.removesuffix(text) + result.text)
            except UnicodeDecodeError:
                left[file] = "it is not saved as UTF-8"
            except LayoutError as error:
                left[file] = str(error)

    if removed := dict(edited({each.place.file for each in report.removals}, removing)):
        return removed
    return dict(edited({each.to.file for each in report.additions}, adding))


def _write(path: Path, text: str) -> None:
    mode = path.stat().st_mode
    write_file(path, text)
    path.chmod(mode)
