"""A search over numbered commits, with no build."""

from bk_dynamic.defer.bisection.search import Search, next_move


def search_through(commits, outcome_at, unfit=(), probes_left=9):
    """Commit 0 passed and the last failed. Returns the result and the commits that were probed."""
    about = {"step": "a", "asked": "a", "lane": "merge", "variables": "", "source": "", "build": 2, "url": ""}
    names = [str(number) for number in range(commits + 1)]
    search = Search(**about, began=0, commits=names, unfit=list(map(str, unfit)), probes_left=probes_left)
    while isinstance(move := next_move(search), str):
        probes = [*search.probes, (move, outcome_at(int(move)))]
        search = search.changed(probes=probes, probes_left=search.probes_left - 1)
    return move, [int(commit) for commit, _ in search.probes]


def broken_from(culprit):
    return lambda commit: "failed" if commit >= culprit else "passed"
