"""Turns shell words into arguments, as far as that can be known without running anything."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.syntax.shell.words import Part, Word

UNKNOWN = "\0"  # Stands, within an argument, for text that only the job will know.
START = "/\1"  # Stands for the absolute path of the folder where the job starts.
SCRIPT_FOLDER = "dirname $0"  # A variable that no script can name.
_KNOWN_OUTPUT = {"pwd": "PWD", "git rev-parse --show-toplevel": "BUILDKITE_BUILD_CHECKOUT_PATH"}
_MOST_ARGUMENTS = 256


class Argument(NamedTuple):
    text: str
    glob: bool = False
    splits: bool = False  # Its unknown text is unquoted, so it may be several arguments.

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text


Variables = Mapping[str, list[Argument]]  # Only "@" holds other than one argument.


def arguments(word: Word, variables: Variables) -> list[Argument]:
    if len(word) == 1 and word[0][:2] == ("variable", "@") and "@" in variables:
        return variables["@"]
    found: list[Argument] = []
    for choice in _braces(word):
        current: Argument | None = None
        for part in choice:
            piece = _piece(part, variables)
            texts = re.split(r"\s+", piece.text) if part.kind == "variable" and not part.quoted else [piece.text]
            for index, text in enumerate(texts):
                if index and current is not None:
                    found.append(current)
                    current = None
                if text or part.quoted:
                    so_far = current or Argument("")
                    current = Argument(so_far.text + text, so_far.glob or piece.glob, so_far.splits or piece.splits)
        found += [] if current is None else [current]
    return found


def assigned(word: Word, variables: Variables) -> tuple[str, Argument] | None:
    """The name and value, if the word is NAME=value."""
    match = re.match(r"([A-Za-z_]\w*)(\+?)=", word[0].text) if word and word[0].kind == "text" else None
    if not match:
        return None
    pieces = [_piece(part, variables) for part in word[1:]]
    text = word[0].text[match.end() :] + "".join(piece.text for piece in pieces)
    unknown = match[2] or len(text) > limits.VARIABLE_CHARACTERS
    return match[1], Argument(UNKNOWN if unknown else text, any(piece.glob for piece in pieces))


def _piece(part: Part, variables: Variables) -> Argument:
    if part.kind == "text":
        return Argument(part.text, not part.quoted and re.search(r"[*?]|\[.+\]", part.text) is not None)
    if part.kind == "command":
        own_folder = re.fullmatch(r'dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?', part.text.strip())
        part = Part("variable", SCRIPT_FOLDER if own_folder else _KNOWN_OUTPUT.get(part.text.strip(), "$"), part.quoted)
    if part.kind != "variable" or part.text not in variables:
        return Argument(UNKNOWN, splits=not part.quoted or "@" in part.text)
    values = variables[part.text]
    text = " ".join(value.text for value in values)
    glob = any(value.glob for value in values) or (not part.quoted and re.search(r"[*?]", text) is not None)
    return Argument(text, glob, not part.quoted and UNKNOWN in text)


def _braces(word: Word) -> list[Word]:
    """`test_{a,b}.py` is two words."""
    done: list[Word] = []
    waiting = [word]
    while waiting:
        if len(done) + len(waiting) > _MOST_ARGUMENTS:
            return [(Part("other", ""),)]
        current = waiting.pop()
        for index, part in enumerate(current):
            if (
                part.kind == "text"
                and not part.quoted
                and (match := re.search(r"\{([^{},]*(?:,|\.\.)[^{}]*)\}", part.text))
            ):
                start, end = part.text[: match.start()], part.text[match.end() :]
                choices = match[1].split(",") if "," in match[1] else [UNKNOWN]
                waiting += [
                    (*current[:index], Part("text", start + c + end), *current[index + 1 :]) for c in choices[::-1]
                ]
                break
        else:
            done.append(current)
    return done
