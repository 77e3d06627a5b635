"""Tests, their cases, and what is known of their marks."""

from typing import NamedTuple

ANY = "*"  # Among the marks that a test may have: any at all.


class Marks(NamedTuple):
    sure: frozenset[str] = frozenset()
    maybe: frozenset[str] = frozenset()
    why: str = ""  # Why some are only possible.
    skipped: bool = False  # Always, wherever it is collected.
    devices: int = 0  # It is skipped on fewer.

    def plus(self, other: "Marks") -> "Marks":
        if other == NO_MARKS:
            return self
        if self == NO_MARKS:
            return other
        skipped, devices = self.skipped or other.skipped, max(self.devices, other.devices)
        why = other.why if ANY in other.maybe - self.maybe else self.why or other.why
        return Marks(self.sure | other.sure, self.maybe | other.maybe, why, skipped, devices)

    def has(self, name: str) -> bool | None:
        """Whether a test has a mark. A described helper may give a mark with its argument, as in `cards(count=2)`."""
        if name in self.sure:
            return True
        name, bracket, argument = name.partition("(")
        if name in self.sure:
            same_keyword = f"{name}({argument.partition('=')[0]}="
            is_other = bracket and "," not in argument and any(mark.startswith(same_keyword) for mark in self.sure)
            return False if is_other and not self.maybe & {name, ANY} else None
        return None if name in self.maybe or ANY in self.maybe else False


NO_MARKS = Marks()
SKIPPED = Marks(skipped=True)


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
    may_be_none: bool = False  # The doubt is whether it is a test at all.

    @property
    def id(self) -> str:
        return "::".join((self.file, *self.names))

    def case_id(self, index: int) -> str:
        case = self.cases[index].id
        return self.id if case == "" else f"{self.id}[{f'#{index + 1}' if case is None else case}]"
