"""Asks git for the commits between a step's last pass and its first failure."""

from collections.abc import Callable, Iterable, Sequence

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.history.results import Breakage, Results, Suspect, Suspects
from bk_dynamic.model.inputs import Commit
from bk_dynamic.model.paths import Entries
from bk_dynamic.stages.file_index import FileIndex

_MOST_READ, _MOST_KEPT, _LONGEST_SUBJECT = 1000, 100, 100
_MOST_RANGES = 10  # In one job. The next one lists the rest.


def find_suspects(
    results: Results, breakages: Iterable[Breakage], git: Git, paths_of: Callable[[str], Entries]
) -> list[Suspects]:
    """List the suspects of each breakage that has a last pass. Those that `results` has already are taken from it."""
    found: dict[tuple[str, str, str], Suspects] = {}
    ranges: dict[tuple[str, str], tuple[list[tuple[Commit, FileIndex]], bool]] = {}
    for breakage in breakages:
        if not (span := breakage.span) or span in found:
            continue
        step, passed_at, failed_at = span
        if known := results.suspects_of(breakage):
            found[span] = known
            continue
        if (passed_at, failed_at) not in ranges and len(ranges) < _MOST_RANGES:
            commits, is_partial = _commits_between(git, passed_at, failed_at)
            ranges[passed_at, failed_at] = [(commit, FileIndex(commit.files)) for commit in commits], is_partial
        if (passed_at, failed_at) in ranges:
            indexed, is_partial = ranges[passed_at, failed_at]
            found[span] = Suspects(
                step=step,
                passed_at=passed_at,
                failed_at=failed_at,
                commits=_ranked(indexed, paths_of(step))[:_MOST_KEPT],
                is_partial=is_partial or len(indexed) > _MOST_KEPT,
            )
    return list(found.values())


def _commits_between(git: Git, old: str, new: str) -> tuple[list[Commit], bool]:
    """Return the commits, newest first, and whether some are missing."""
    try:
        has_old = git.commit(old) is not None
        commits = git.history(f"{old}..{new}" if has_old else new, _MOST_READ)[::-1]
        if has_old or git.is_shallow():
            return commits, not has_old or len(commits) == _MOST_READ
    except ProcessError:
        pass
    return [], True  # History has been rewritten.


def _ranked(commits: Sequence[tuple[Commit, FileIndex]], paths: Entries) -> list[Suspect]:
    suspects = (
        Suspect(commit.sha, commit.subject[:_LONGEST_SUBJECT], files.first(paths) is not None)
        for commit, files in commits
    )
    return sorted(suspects, key=lambda suspect: not suspect.touches_paths)
