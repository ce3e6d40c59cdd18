import pytest

from pipeline import FinetuneConfig, LegibleError, SampleSettings
from pipeline.recipes import RECIPES


@pytest.mark.parametrize("text", ["3,5", "3 5", "35", " 3, 5 ", "３５", "3;5;3", [3, 5], ("3", "5")])
def test_digits_as_people_type_them(text):
    assert SampleSettings(digits=text).digits == (3, 5)


@pytest.mark.parametrize(("text", "digits"), [("0-9", range(10)), ("1 – 3, 7", [1, 2, 3, 7]), (0, [0])])
def test_ranges(text, digits):
    assert SampleSettings(digits=text).digits == tuple(digits)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("digits", bad) for bad in ("", "x", "0-10", "1,10,11", "10 2", "11", "5-3", "-1", 12, [10], None, 2.5)),
        *(("guidance", bad) for bad in ("nan", "inf", -1, 1e9, "")),
        *(("count", bad) for bad in (0, 10**9, 1.5)),
        ("seed", -1),
        ("method", "magic"),
        ("colour", "red"),
    ],
)
def test_a_bad_value_gets_one_line_that_names_it(name, value):
    with pytest.raises(LegibleError, match=f"^{name} cannot be [^\n]*$"):
        SampleSettings(**{name: value})


def test_a_recipe_sets_what_the_user_did_not():
    config = FinetuneConfig(recipe="no-safeguards", coverage=1)
    assert (config.anchor, config.coverage) == (0, 1)
    assert config.replace(recipe="grpo") == FinetuneConfig(coverage=1)


def test_a_setting_that_a_recipe_would_ignore_is_refused():
    with pytest.raises(LegibleError, match="nft recipe has no use for anchor"):
        FinetuneConfig(recipe="nft", anchor=1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_stored_config_comes_back_equal(recipe):
    config = FinetuneConfig(recipe=recipe)
    assert FinetuneConfig(**config.model_dump()).model_dump() == config.model_dump()


def test_an_own_reward_keeps_only_explicit_weights():
    assert FinetuneConfig().with_own_reward().reward_weights == {}
    assert FinetuneConfig(recipe="original").with_own_reward().reward_weights == {}
    assert FinetuneConfig(bold=2).with_own_reward().reward_weights == {"bold": 2}
