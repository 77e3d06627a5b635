"""`NAME=value`, and arrays."""

import re
from typing import NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument, Variables, arguments, piece_of
from bk_dynamic.syntax.shell.words import Word, tokens

_ANY_WORDS = Argument(UNKNOWN, splits=True)
_MOST_ELEMENTS = 1024
_NAME_AND_SIGN = re.compile(r"([A-Za-z_]\w*)(\+?)=")


class Assignment(NamedTuple):
    name: str
    values: list[Argument]  # Only an array has other than one.


def assigned(word: Word, variables: Variables) -> Assignment | None:
    if not word or word[0].kind != "text" or word[0].quoted:
        return None
    if "[" in word[0].text:
        outline = "".join(part.text if part.kind == "text" and not part.quoted else UNKNOWN for part in word)
        if element := re.match(r"([A-Za-z_]\w*)\[[^=]*\]\+?=", outline):
            return Assignment(element[1], [_ANY_WORDS])
    match = _NAME_AND_SIGN.match(word[0].text)
    if not match:
        return None
    name, appends, start = match[1], bool(match[2]), word[0].text[match.end() :]
    if len(word) == 2 and word[1].kind == "list" and not start:
        earlier = variables.get(name, [_ANY_WORDS]) if appends else []
        words = (token for token in tokens(word[1].text) if not isinstance(token, str))
        values = earlier + [value for each in words for value in arguments(each, variables)]
        return Assignment(name, values if len(values) <= _MOST_ELEMENTS else [_ANY_WORDS])
    pieces = [piece_of(part, variables) for part in word[1:]]
    text = start + "".join(piece.text for piece in pieces)
    if appends or len(text) > limits.VARIABLE_CHARACTERS:
        return Assignment(name, [Argument(UNKNOWN)])
    output_of = pieces[0].output_of if text == UNKNOWN and len(pieces) == 1 else ""
    return Assignment(name, [Argument(text, any(piece.glob for piece in pieces), output_of=output_of)])
