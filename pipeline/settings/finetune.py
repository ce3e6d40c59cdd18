"""How to fine-tune."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pipeline.errors import InputError
from pipeline.settings.base import Classes, ClassSettings
from pipeline.settings.classes import select
from pipeline.settings.model import LACKS, ModelInfo
from pipeline.settings.options import Options
from pipeline.settings.recipes import RECIPES
from pipeline.settings.rewards import NEEDS, RewardWeights

MAX_TRANSITIONS = 65_536

RecipeName = Literal[*RECIPES]  # type: ignore[valid-type]


class FinetuneConfig(ClassSettings, RewardWeights):
    classes: Classes = Field(None, description="Which classes to teach: 5, 035, A,B or 0-9. By default all.")
    seconds: float = Field(60, ge=1, le=86_400, description="How long to train, from first rollout to last update.")
    iterations: int | None = Field(None, ge=1, le=1_000_000, description="Train this many iterations instead.")
    recipe: RecipeName = Field("grpo", description="The algorithm, which brings its own defaults for the rest.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the rollouts' noise.")

    group_size: int = Field(3, ge=2, le=256, description="Rollouts that share a class and are ranked together.")
    groups: int = Field(16, ge=1, le=64, description="Groups collected in each iteration.")
    critic: bool = Field(True, description="Learn a stand-in for the reward, and follow its gradient too.")
    learning_rate: float = Field(1.5e-3, ge=1e-7, le=1e-2, description="The size of the first gradient steps.")
    conv_rate: float = Field(0.1, ge=0, le=1, description="The convolutions' share of that rate. Low keeps ink clean.")
    clip: float = Field(0.2, ge=1e-5, le=1, description="How far a step's probability ratio may stray from 1.")
    kl: float = Field(3e-4, ge=0, le=100, description="β, the penalty for drifting from the starting model.")
    anchor: float = Field(0.02, ge=0, le=20, description="Holds fine detail and other classes to the starting model.")
    coverage: float = Field(0.7, ge=0, le=5, description="Spreads samples like the starting model's good ones.")
    min_variety: float = Field(0.83, ge=0, le=1, description="Below this variety, samples are pushed apart.")
    noise: float = Field(0.3, ge=0.1, le=1, description="η, how much a rollout explores at each step.")
    steps: int = Field(Options.steps, ge=3, le=100, description="Denoising steps in a rollout.")
    trained_steps: int = Field(
        100, ge=1, le=100, description="Of the steps that could explore, this many last ones do."
    )

    def __init__(self, /, **values: Any) -> None:
        recipe = RECIPES.get(str(values.get("recipe")))
        defaults = recipe.defaults if recipe else {}
        super().__init__(**defaults | values)
        self.model_fields_set.difference_update(defaults.keys() - values)  # they are not the user's choices

    @model_validator(mode="after")
    def recipe_uses_settings(self) -> Self:
        for name, value in RECIPES[self.recipe].fixed.items():
            if getattr(self, name) != value:
                raise ValueError(f"The {self.recipe} recipe has no use for {name}; leave it at {value}")
        return self

    @model_validator(mode="after")
    def iteration_fits(self) -> Self:
        if self.transitions > MAX_TRANSITIONS:
            raise ValueError(f"groups × group_size × steps can be {MAX_TRANSITIONS} at most, not {self.transitions}")
        return self

    @property
    def transitions(self) -> int:
        return self.groups * self.group_size * self.steps

    @property
    def reward_weights(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in NEEDS if getattr(self, name)}

    def with_own_reward(self) -> Self:
        """A user's reward stands alone, unless they gave a built-in one a weight too."""
        return self.with_defaults(**dict.fromkeys(NEEDS, 0))

    def fitted(self, model: ModelInfo) -> Self:
        """With the model's labels and its defaults. A reward that does not apply is off, or if asked for, refused."""
        lacking = {name: need for name, need in NEEDS.items() if need and not model.has(need)}
        scaled = RECIPES[self.recipe].foreign if model.foreign else {}
        fitted = self.with_defaults(**dict.fromkeys(lacking, 0), **scaled)
        for name in lacking.keys() & fitted.reward_weights.keys():
            raise InputError(f"The {name} reward cannot be used: {LACKS[lacking[name]]}")
        return fitted.replace(classes=select(self.classes, model.images))

    def share_done(self, iterations: int, seconds: float) -> float:
        return iterations / self.iterations if self.iterations else seconds / self.seconds
