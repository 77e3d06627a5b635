"""Tests, their cases, and what is known of their marks."""

from typing import NamedTuple

ANY = "*"  # Among the marks that a test may have: any at all.


class Marks(NamedTuple):
    sure: frozenset[str] = frozenset()
    maybe: frozenset[str] = frozenset()
    why: str = ""  # Why some are only possible.

    def plus(self, other: "Marks") -> "Marks":
        if not (other.sure or other.maybe):
            return self
        if not (self.sure or self.maybe):
            return other
        return Marks(self.sure | other.sure, self.maybe | other.maybe, self.why or other.why)

    def has(self, name: str) -> bool | None:
        name, bracket, _ = name.partition("(")
        if name in self.sure:
            return None if bracket else True
        return None if name in self.maybe or ANY in self.maybe else False


NO_MARKS = Marks()


def unsure(why: str) -> Marks:
    return Marks(maybe=frozenset([ANY]), why=why)


class Case(NamedTuple):
    id: str | None  # What stands in the brackets: empty for no parameters, None if it is not known.
    marks: Marks


class Test(NamedTuple):
    file: str
    names: tuple[str, ...]  # Its classes, then the function. Empty if the file cannot be read.
    cases: tuple[Case, ...]
    doubt: str = ""  # Why it may not be collected as it seems.

    @property
    def id(self) -> str:
        return "::".join((self.file, *self.names))

    def case_id(self, index: int) -> str:
        case = self.cases[index].id
        return self.id if case == "" else f"{self.id}[{f'#{index + 1}' if case is None else case}]"
