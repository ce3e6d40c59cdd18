"""How to fine-tune."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pipeline.errors import InputError
from pipeline.settings.base import Classes, ClassSettings
from pipeline.settings.classes import select
from pipeline.settings.model import LACKS, ModelInfo
from pipeline.settings.options import Options
from pipeline.settings.recipes import DEFAULT_RECIPE, RECIPES
from pipeline.settings.rewards import NEEDS, RewardWeights
from pipeline.settings.safeguards import SAFEGUARD_NEEDS, SafeguardSettings, as_switch

MAX_TRANSITIONS = 65_536
TRANSITIONS = "groups × group_size × steps, counting extra steps and unscored batches,"

RecipeName = Literal[*RECIPES]  # type: ignore[valid-type]


class FinetuneConfig(ClassSettings, SafeguardSettings, RewardWeights):
    classes: Classes = Field(None, description="Which classes to teach: 5, 035, A,B or 0-9. By default all.")
    seconds: float = Field(60, ge=1, le=86_400, description="How long to train, from first rollout to last update.")
    iterations: int | None = Field(None, ge=1, le=1_000_000, description="Train this many iterations instead.")
    recipe: RecipeName = Field(DEFAULT_RECIPE, description="The algorithm, which brings its own defaults for the rest.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the rollouts' noise.")

    group_size: int = Field(8, ge=2, le=256, description="Rollouts that share a class and are ranked together.")
    groups: int = Field(8, ge=1, le=64, description="Groups collected in each iteration.")
    updates: int = Field(2, ge=1, le=16, description="Gradient steps among which an iteration's groups are shared.")
    unscored: int = Field(0, ge=0, le=16, description="Batches that only the critic judges, after each scored one.")
    learning_rate: float = Field(2e-3, ge=1e-7, le=1e-2, description="The size of the first gradient steps.")
    rate_decay: float = Field(0.5, ge=0, le=1, description="Steps shrink with this power of their number.")
    clip: float = Field(0.2, ge=1e-5, le=1, description="How far a step's probability ratio may stray from 1.")
    kl: float = Field(1e-3, ge=0, le=100, description="β, the penalty for drifting from the starting model.")
    max_kl: float = Field(0, ge=0, le=1e5, description="Above this KL, the weights are pulled back. 0: no limit.")
    pooled_std: bool = Field(True, description="Scale advantages by all groups' spread, and not each by its own.")
    noise: float = Field(0.65, ge=0.1, le=1, description="η, how much a rollout explores at each step.")
    steps: int = Field(Options.steps, ge=3, le=100, description="Denoising steps in a rollout.")
    extra_steps: int = Field(0, ge=0, le=20, description="Rollouts take up to this many more, at random.")
    trained_steps: int = Field(
        100, ge=1, le=100, description="Of the steps that could explore, this many last ones do."
    )
    min_guidance: float = Field(1, ge=1, le=30, description="Rollouts draw their guidance from here up.")
    max_guidance: float = Field(2.5, ge=1, le=30, description="Rollouts draw their guidance up to here.")
    far_guidance: float = Field(0, ge=0, le=30, description="If it is higher, a quarter of the batches go up to here.")

    def __init__(self, /, **values: Any) -> None:
        recipe = RECIPES.get(str(values.get("recipe", DEFAULT_RECIPE)))
        defaults = recipe.defaults_with(as_switch(values.get("safeguards"))) if recipe else {}
        super().__init__(**defaults | values)
        self.model_fields_set.difference_update(defaults.keys() - values)  # they are not the user's choices

    @model_validator(mode="after")
    def recipe_uses_settings(self) -> Self:
        for name, value in RECIPES[self.recipe].fixed.items():
            if getattr(self, name) != value:
                raise ValueError(f"The {self.recipe} recipe has no use for {name}; leave it at {value}")
        return self

    @model_validator(mode="after")
    def guidance_is_ordered(self) -> Self:
        if self.min_guidance > self.max_guidance:
            raise ValueError("min_guidance cannot be above max_guidance")
        return self

    @model_validator(mode="after")
    def iteration_fits(self) -> Self:
        if self.transitions > MAX_TRANSITIONS:
            raise ValueError(f"{TRANSITIONS} can be {MAX_TRANSITIONS} at most, not {self.transitions}")
        return self

    @property
    def rollouts(self) -> int:
        return self.groups * self.group_size

    @property
    def transitions(self) -> int:
        return self.rollouts * max(self.steps + self.extra_steps, RECIPES[self.recipe].draws) * (1 + self.unscored)

    @property
    def limits_kl(self) -> bool:
        return bool(self.kl or self.max_kl)

    @property
    def reward_weights(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in NEEDS if getattr(self, name)}

    def with_own_reward(self, model: ModelInfo) -> Self:
        """A user's reward stands alone, unless they gave a built-in one a weight too. Either way it gets a ceiling."""
        return self.with_defaults(**dict.fromkeys(NEEDS, 0)).with_ceiling(model)

    def with_ceiling(self, model: ModelInfo) -> Self:
        """On the KL, for a reward that has no top. A diffusers model has its own settings for that."""
        return self.with_defaults(**RECIPES[self.recipe].ceiling) if self.safeguards and not model.foreign else self

    def with_picks(self, labels: Iterable[int], model: ModelInfo) -> Self:
        """Picks are a reward of the user's own, and by default teach the classes that they show."""
        return self.with_own_reward(model).with_defaults(classes=tuple(sorted({*labels})))

    def fitted(self, model: ModelInfo, own_reward: bool = False) -> Self:
        """With the model's labels and its defaults. A reward that does not apply is off, or if asked for, refused.

        A safeguard that does not apply is off.
        """
        lacking = {name: need for name, need in NEEDS.items() if need and not model.has(need)}
        scaled = RECIPES[self.recipe].foreign_with(self.safeguards) if model.foreign else {}
        fitted = self.with_own_reward(model) if own_reward else self
        fitted = fitted.with_defaults(**dict.fromkeys(lacking, 0), **scaled)
        for name in lacking.keys() & fitted.reward_weights.keys():
            raise InputError(f"The {name} reward cannot be used: {LACKS[lacking[name]]}")
        if not fitted.reward_weights and model.has("classifiers"):
            fitted = fitted.with_defaults(classifier=1)
        if fitted.jpeg:  # of the built-in rewards, it alone is best for a blank image
            fitted = fitted.with_ceiling(model)
        if fitted.needs_tesseract:  # being read keeps a character on its class, and the legible ones are not typical
            fitted = fitted.with_defaults(margin=0)
        idle = {name: 0 for name, need in SAFEGUARD_NEEDS.items() if not model.has(need)}
        if not model.has("null label") and "max_guidance" not in RECIPES[self.recipe].fixed:
            idle |= {"min_guidance": 1, "max_guidance": 1, "far_guidance": 0}
        return fitted.replace(**idle, classes=select(self.classes, model.images))

    def share_done(self, iterations: int, seconds: float) -> float:
        return iterations / self.iterations if self.iterations else seconds / self.seconds
