import pytest

from pipeline import FinetuneConfig, LegibleError, SampleSettings
from pipeline.data.spec import DIGITS, ImageSpec
from pipeline.settings.model import ModelInfo
from pipeline.settings.recipes import RECIPES

PHOTOGRAPHS = ModelInfo(ImageSpec(32, 32, 3), has_classifiers=False, foreign=True)
CLOTHES = ModelInfo(ImageSpec(28, 28, 1, ("Bag", "Coat"), 2, ink=(0, 255)), has_classifiers=True, foreign=False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("classes", bad) for bad in ("", " ", [], 2.5, True, [1, "2"])),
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
    with pytest.raises(LegibleError, match="nft recipe has no use for clip"):
        FinetuneConfig(recipe="nft", clip=0.1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_stored_config_comes_back_equal(recipe):
    config = FinetuneConfig(recipe=recipe)
    assert FinetuneConfig(**config.model_dump()).model_dump() == config.model_dump()


def test_an_own_reward_keeps_only_explicit_weights():
    assert FinetuneConfig().with_own_reward(CLOTHES).reward_weights == {}
    assert FinetuneConfig(recipe="original").with_own_reward(CLOTHES).reward_weights == {}
    assert FinetuneConfig(bold=2).with_own_reward(CLOTHES).reward_weights == {"bold": 2}


@pytest.mark.parametrize(
    ("model", "rewards"),
    [(ModelInfo(DIGITS, True, False), {"ocr"}), (CLOTHES, {"classifier"}), (PHOTOGRAPHS, set())],
)
def test_the_default_rewards_are_those_that_apply(model, rewards):
    assert set(FinetuneConfig().fitted(model).reward_weights) == rewards


@pytest.mark.parametrize("recipe", RECIPES)
def test_fitting_keeps_the_users_choices_and_can_be_repeated(recipe):
    fitted = FinetuneConfig(recipe=recipe, jpeg=1, learning_rate=3e-3).fitted(PHOTOGRAPHS)
    assert (fitted.learning_rate, fitted.reward_weights) == (3e-3, {"jpeg": 1})
    assert FinetuneConfig(**fitted.model_dump()).fitted(PHOTOGRAPHS).model_dump() == fitted.model_dump()


@pytest.mark.parametrize("kind", [FinetuneConfig, SampleSettings])
def test_digits_outlast_a_change_of_another_setting(kind):
    assert kind(digits="35").replace(seed=1).classes == "35"
