"""The manual's pages, their fenced blocks, and a reader who types what they show."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.repo import ROOT

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    body: str

    @property
    def file(self):
        """A YAML example, or a diff, names its file on its first line."""
        named = re.match(r"# (\S+\.ya?ml)\n", self.body)
        return named and named[1]


def blocks(text, *languages):
    return [Block(*found) for found in _FENCED.findall(text) if found[0] in languages]


def prose(text):
    return _FENCED.sub("", text)


def anchors(text):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(block):
    """Each command of a console block, with the output below it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.body, re.MULTILINE)


def shows(shown, printed):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    lines = (
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), printed) is not None


class Reader:
    def __init__(self, folder):
        self.folder = Path(folder)

    def save(self, block):
        path = self.folder / block.file
        if block.language == "yaml":
            path.write_text(block.body)
            return
        lines = block.body.splitlines(keepends=True)[1:]
        old, new = ("".join(line[1:] for line in lines if line[0] in signs) for signs in (" -", " +"))
        assert path.read_text().count(old) == 1, f"{block.file} does not have these lines once:\n{old}"
        path.write_text(path.read_text().replace(old, new))

    def type(self, command):
        """What the terminal shows. The shell's last line says where the command left it."""
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1\n{command}\npwd"], cwd=self.folder, capture_output=True, text=True
        )
        *printed, folder = done.stdout.splitlines(keepends=True)
        self.folder = Path(folder.strip())
        return "".join(printed)
