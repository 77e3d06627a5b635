"""Says in plain words why a range of commits cannot be read."""

import re

from bk_dynamic.external.git import Git
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.text import count


def check_range(git: Git, revisions: str) -> None:
    for end in filter(None, re.split(r"\.\.\.?", re.sub(r"\^(?:[!@]|-\d*)$", "", revisions))):
        if git.commit(end):
            continue
        back = re.fullmatch(r"(.+?)(?:~\d*|\^)+", end)
        if not back or not git.commit(back[1]):
            raise UserError(f'"{back[1] if back else end}" is not a commit in this repository; fetch it, or correct it')
        commits = count(git.depth(back[1]), "commit")
        fix = "run git fetch --unshallow" if git.is_shallow() else f"to replay them all, give just {back[1]}"
        raise UserError(f"{end} does not exist, as {back[1]} has only {commits} in this clone; {fix}")
