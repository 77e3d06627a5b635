"""Turns shell words into arguments, as far as that can be known without running anything."""

import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.syntax.shell.words import Part, Word, tokens

UNKNOWN = "\0"  # Stands, within an argument, for text that only the job will know.
START = "/\1"  # Stands for the absolute path of the folder where the job starts.
SCRIPT_FOLDER = "dirname $0"  # A variable that no script can name.
_KNOWN_OUTPUT = {"pwd": "PWD", "git rev-parse --show-toplevel": "BUILDKITE_BUILD_CHECKOUT_PATH"}
_MOST_ARGUMENTS = 256
_GLOB = re.compile(r"[*?]|\[.+\]")


class Argument(NamedTuple):
    text: str
    glob: bool = False
    splits: bool = False  # Its unknown text is unquoted, so it may be several arguments.
    output_of: str = ""  # The command, if the whole of it is a `$(...)`.

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text


Variables = Mapping[str, list[Argument]]  # Only "@" and arrays hold other than one argument.


def arguments(word: Word, variables: Variables) -> list[Argument]:
    if len(word) == 1 and word[0].kind == "text" and "{" not in word[0].text:
        return [piece_of(word[0], variables)]
    if len(word) == 1 and word[0][:2] == ("variable", "@") and "@" in variables:
        return variables["@"]
    if len(word) == 1 and (elements := _elements(word[0], variables)) is not None:
        return elements
    found: list[Argument] = []
    for choice in _braces(word):
        current: Argument | None = None
        for part in choice:
            piece = piece_of(part, variables)
            texts = re.split(r"\s+", piece.text) if part.kind == "variable" and not part.quoted else [piece.text]
            for index, text in enumerate(texts):
                if index and current is not None:
                    found.append(current)
                    current = None
                if text or part.quoted:
                    so_far = current or Argument("")
                    glob, splits = so_far.glob or piece.glob, so_far.splits or piece.splits
                    current = Argument(so_far.text + text, glob, splits, piece.output_of if len(word) == 1 else "")
        found += [] if current is None else [current]
    return found


def _elements(part: Part, variables: Variables) -> list[Argument] | None:
    """The elements of `${name[@]}`."""
    values = variables.get(part.text.removesuffix("[@]")) if part.kind == "other" and "[@]" in part.text else None
    if values is None or not all(value.known and (part.quoted or " " not in value.text) for value in values):
        return None
    return values


def piece_of(part: Part, variables: Variables) -> Argument:
    if part.kind == "text":
        return Argument(part.text, not part.quoted and _GLOB.search(part.text) is not None)
    if part.kind == "command":
        own_folder = re.fullmatch(r'dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?', part.text.strip())
        name = SCRIPT_FOLDER if own_folder else _KNOWN_OUTPUT.get(part.text.strip())
        if name is None:
            folder = _folder_printed_by(part.text, variables)
            return Argument(folder) if folder else Argument(UNKNOWN, splits=not part.quoted, output_of=part.text)
        part = Part("variable", name, part.quoted)
    if part.kind != "variable" or part.text not in variables:
        return Argument(UNKNOWN, splits=not part.quoted or "@" in part.text)
    values = variables[part.text] if part.text == "@" else variables[part.text][:1]  # An array's first element.
    text = " ".join(value.text for value in values)
    glob = any(value.glob for value in values) or (not part.quoted and re.search(r"[*?]", text) is not None)
    return Argument(text, glob, not part.quoted and UNKNOWN in text, values[0].output_of if len(values) == 1 else "")


def _folder_printed_by(command: str, variables: Variables) -> str | None:
    """The output of `cd FOLDER && pwd`, by which scripts find their own place."""
    words = tokens(command) if re.fullmatch(r"\s*cd .*&& *pwd( -P)?\s*", command) else []
    named = [word for word in words[1:] if not isinstance(word, str) and not word[0].text.startswith("-")]
    found = arguments(named[0], variables) if len(named) == 2 and "PWD" in variables else []
    folder = posixpath.join(variables["PWD"][0].text, found[0].text) if len(found) == 1 else UNKNOWN
    return None if UNKNOWN in folder or "~" in folder else posixpath.normpath(folder)


def _braces(word: Word) -> list[Word]:
    """Expands braces, so that `test_{a,b}.py` is two words."""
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
