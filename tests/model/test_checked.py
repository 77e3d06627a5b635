from typing import Annotated, Literal

import pytest

from bk_dynamic.model.checked import After, Before, Checked, field
from bk_dynamic.model.sections import OpenSection, Section, Words


class Part(Section):
    size: float = field(2, gt=0)
    condition: str = field("true", alias="if")


class Whole(Section):
    name: Annotated[str, Before(str), After(str.upper)]
    kind: Literal["a", "b"] = "a"
    words: Words = field(["x"], min_length=1)
    parts: dict[str, Part] = {}
    row: tuple[int, str] | None = None

    def check(self):
        if self.kind == "b" and not self.parts:
            raise ValueError("b needs parts")


def test_a_record_knows_which_fields_it_was_given():
    whole = Whole.read({"name": True, "words": 3, "parts": {"p": {"if": "no", "size": 2}}, "row": ["1", "a"]})
    assert (whole.name, whole.kind, whole.words, whole.row) == ("TRUE", "a", ["3"], (1, "a"))
    assert set(whole.given) == {"name", "words", "parts", "row"}
    assert whole.parts["p"].unusual() == {"if": "no"}
    assert whole.as_data()["parts"] == {"p": {"size": 2.0, "condition": "no"}}


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ({"kind": "c"}, "literal_error"),
        ({"kind": "b"}, "value_error"),
        ({"words": []}, "too_short"),
        ({"parts": {"p": {"size": 0}}}, "greater_than"),
        ({"parts": {"p": {"size": "inf"}}}, "finite_number"),
        ({"parts": {"p": {"condition": "x"}}}, "extra_forbidden"),
        ({"row": [1]}, "missing"),
    ],
)
def test_a_wrong_field_is_refused(given, kind):
    with pytest.raises(ValueError) as raised:
        Whole.read({"name": "n", **given})
    assert [each["type"] for each in raised.value.errors()] == [kind]


def test_a_record_is_changed_only_by_a_copy_and_equals_one_that_spells_its_defaults_out():
    part = Part()
    with pytest.raises(AttributeError):
        part.size = 3
    assert (part.changed(size=3).size, part.size) == (3, 2)
    assert part == Part.read({"size": 2.0}) != Part(size=3)


def test_other_fields_are_kept_or_dropped_whatever_their_names():
    class Open(OpenSection):
        size: int = 0

    class Stored(Checked):
        size: int = 0

    others = {"others": 1, "check": 2, "self": 3, "FIELDS": 4}
    assert Open.read({"size": 1, **others}).others == others
    assert Stored.read_json(b'{"size": 1, "new": 2}').as_data() == {"size": 1}
