from string import ascii_letters, ascii_uppercase

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline import LegibleError, SampleSettings
from pipeline.data.spec import ImageSpec
from pipeline.settings.classes import format_classes, select
from pipeline.settings.model import ModelInfo

DIGITS = "0123456789"
CLOTHES = ("T-shirt/top", "Shirt", "Ankle boot", "boot", "Éléphant", "猫", "salt, pepper")
NUMBERS = ("1", "2", "10", "11", "12")


def spec_of(names):
    return ImageSpec(8, 8, 1, tuple(names), len(names) or None)


def chosen(names, typed):
    return SampleSettings(classes=typed).fitted(ModelInfo(spec_of(names), False, False)).chosen


@pytest.mark.parametrize("typed", ["3,5", "3 5", "35", " 3, 5 ", "３５", "3;5;3", [3, 5], ("3", "5")])
def test_digits_as_people_type_them(typed):
    assert chosen(DIGITS, typed) == (3, 5)
    assert SampleSettings(digits=typed) == SampleSettings(classes=typed)


@pytest.mark.parametrize(
    ("names", "typed", "labels"),
    [
        (DIGITS, "0-9", range(10)),
        (DIGITS, None, range(10)),
        (DIGITS, "1 – 3, 7", [1, 2, 3, 7]),
        (DIGITS, 0, [0]),
        (ascii_uppercase, "b,A", [1, 0]),
        (ascii_uppercase, "cab", [2, 0, 1]),
        (ascii_uppercase, "x-z", [23, 24, 25]),
        (ascii_letters, "A a", [26, 0]),
        (CLOTHES, "t-shirt/top, SHIRT", [0, 1]),
        (CLOTHES, "ankle  boot boot", [2, 3]),
        (CLOTHES, "e\u0301le\u0301phant，猫", [4, 5]),
        (CLOTHES, "salt, pepper, boot", [6, 3]),
        (CLOTHES, ["Ankle boot", "shirt"], [2, 1]),
        (NUMBERS, "12", [4]),
        (NUMBERS, "2-11", [1, 2, 3]),
        (NUMBERS, 2, [2]),
        ("+-,", "-", [1]),
        ("+-,", '[",", "+"]', [2, 0]),
        ((), None, [0]),
    ],
)
def test_names_and_ranges_as_people_type_them(names, typed, labels):
    assert chosen(names, typed) == tuple(labels)


@pytest.mark.parametrize(
    ("names", "typed"),
    [
        *((DIGITS, bad) for bad in ("x", "0-10", "1,10,11", "10 2", "11", "5-3", "-1", ",", 12, -1, [10], "[]", "[1]")),
        pytest.param(DIGITS, "[" * 5000, id="brackets"),
        (CLOTHES, "ankle"),
        (("Polish", "polish"), "POLISH"),
        (NUMBERS, "21"),
        ((), "5"),
    ],
)
def test_what_names_no_class_gets_one_line_that_says_which_there_are(names, typed):
    with pytest.raises(LegibleError, match=r"^classes cannot be [^\n]*: this model('s are .+| has none)$"):
        chosen(names, typed)


@pytest.mark.parametrize(
    ("names", "labels", "text"),
    [(DIGITS, range(10), "0-9"), (DIGITS, (5, 3), "5,3"), (CLOTHES, (2, 1), "Ankle boot, Shirt"), ((), (0,), "")],
)
def test_classes_are_written_as_people_would(names, labels, text):
    assert format_classes(labels, spec_of(names)) == text


@st.composite
def choices(draw):
    name = st.text('abAB12１ ,;-–["]', min_size=1, max_size=3) | st.text(min_size=1, max_size=6)
    names = draw(st.lists(name, min_size=1, max_size=7, unique=True))
    return names, draw(st.lists(st.sampled_from(range(len(names))), min_size=1, unique=True))


@settings(max_examples=150)
@given(choices())
@example((["hot", "dog", "hot dog"], [0, 1]))
@example((["1", "2", "3", "4", "1-4"], [0, 1, 2, 3]))
def test_written_classes_are_read_back(choice):
    names, labels = choice
    assert select(format_classes(labels, spec_of(names)), spec_of(names)) == tuple(labels)
