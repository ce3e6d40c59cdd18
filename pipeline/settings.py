"""Every setting's default, range and explanation. The CLI's flags and the page's controls are made from these."""

import math
import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from pipeline.errors import InputError
from pipeline.guidance import METHODS
from pipeline.options import ALL_DIGITS, Options, Sampler
from pipeline.recipes import RECIPES
from pipeline.rewards import REWARDS, RewardWeights

GALLERY_SIZE = 20
MAX_TRANSITIONS = 65_536
EVALUATION_COUNT = 200

MethodName = Literal[*METHODS]  # type: ignore[valid-type]
RecipeName = Literal[*RECIPES]  # type: ignore[valid-type]


def parse_digits(value: Any) -> tuple[int, ...]:
    """Accept 5, [3, 5], "3,5", "3 5", "35" or "0-9". Order is kept and repeats are dropped."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)
    if not isinstance(value, str) and any(len(item) > 1 for item in text.split()):
        raise ValueError("each must be one of 0 to 9")
    text = re.sub(r"\s*[-–]\s*", "-", unicodedata.normalize("NFKC", text))
    items = re.findall(r"[^\s,;]+", text)
    # Alone, 035 is three digits. In a list, or with a repeat, it was meant as a number.
    if len(items) == 1 and items[0].isdecimal() and len(set(items[0])) == len(items[0]):
        items = list(items[0])
    if not items or not all(re.fullmatch("[0-9](-[0-9])?", item) and item[0] <= item[-1] for item in items):
        raise ValueError("write single digits like 5, 035, 3,5 or 0-9")
    return tuple(dict.fromkeys(digit for item in items for digit in range(int(item[0]), int(item[-1]) + 1)))


def format_digits(digits: tuple[int, ...]) -> str:
    return "0-9" if digits == ALL_DIGITS else "".join(map(str, digits))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


DigitSet = Annotated[tuple[int, ...], BeforeValidator(parse_digits)]


class Settings(BaseModel):
    """Frozen, so usable as a cache key. A bad value raises one line that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            if not problem["loc"]:
                raise InputError(reason) from None
            given = "empty" if problem["input"] in (None, "") else f"{problem['input']!r:.40}"
            raise InputError(f"{problem['loc'][0]} cannot be {given}: {reason}") from None

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.model_dump(exclude_unset=True), **changes})

    @classmethod
    def bounds(cls, name: str) -> tuple[float, float] | None:
        limits = {
            side: getattr(m, side) for m in cls.model_fields[name].metadata for side in ("ge", "le") if hasattr(m, side)
        }
        return (limits["ge"], limits["le"]) if limits else None


class SampleSettings(Settings):
    digits: DigitSet = Field(ALL_DIGITS, description="Which digits to write: 5, 035 or 0-9.")
    count: int = Field(4, ge=1, le=20_000, description="Samples of each digit.")
    guidance: float = Field(
        Options.guidance,
        ge=0,
        le=30,
        description="0 ignores the digit asked for, 1 follows it, and more exaggerates it.",
    )
    method: MethodName = Field(Options.method, description="How the model is steered towards the digit.")
    interval_low: float = Field(
        Options.interval_low, ge=0, le=100, description="The interval method guides from this noise level σ."
    )
    interval_high: float = Field(
        Options.interval_high, ge=0, le=100, description="The interval method guides up to this noise level σ."
    )
    sampler: Sampler | None = Field(None, description="The solver. By default the checkpoint's own, which is dpm++.")
    steps: int = Field(Options.steps, ge=1, le=200, description="Denoising steps from noise to image.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the starting noise.")

    @model_validator(mode="after")
    def interval_is_ordered(self) -> Self:
        if self.interval_low > self.interval_high:
            raise ValueError("interval_low cannot be above interval_high")
        return self

    @property
    def labels(self) -> list[int]:
        return [digit for digit in self.digits for _ in range(self.count)]

    @property
    def options(self) -> Options:
        return Options(**self.model_dump(exclude={"digits", "count", "seed"}))

    def place(self, row: int) -> tuple[int, int]:
        """The digit of a row of `labels`, and its index among that digit."""
        turn, index = divmod(row, self.count)
        return self.digits[turn], index

    def for_gallery(self) -> Self:
        return self.replace(count=math.ceil(GALLERY_SIZE / len(self.digits)))


class FinetuneConfig(Settings, RewardWeights):
    digits: DigitSet = Field(ALL_DIGITS, description="Which digits to teach: 5, 035 or 0-9.")
    seconds: float = Field(60, ge=1, le=86_400, description="How long to train, from first rollout to last update.")
    iterations: int | None = Field(None, ge=1, le=1_000_000, description="Train this many iterations instead.")
    recipe: RecipeName = Field("grpo", description="The algorithm, which brings its own defaults for the rest.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the rollouts' noise.")

    group_size: int = Field(3, ge=2, le=256, description="Rollouts that share a digit and are ranked together.")
    groups: int = Field(16, ge=1, le=64, description="Groups collected in each iteration.")
    critic: bool = Field(True, description="Learn a stand-in for the reward, and follow its gradient too.")
    learning_rate: float = Field(1.5e-3, ge=1e-6, le=1e-2, description="The size of the first gradient steps.")
    conv_rate: float = Field(0.1, ge=0, le=1, description="The convolutions' share of that rate. Low keeps ink clean.")
    clip: float = Field(0.2, ge=1e-5, le=1, description="How far a step's probability ratio may stray from 1.")
    kl: float = Field(3e-4, ge=0, le=100, description="β, the penalty for drifting from the starting model.")
    anchor: float = Field(0.02, ge=0, le=20, description="Holds fine detail and other digits to the starting model.")
    coverage: float = Field(0.7, ge=0, le=5, description="Spreads samples like the starting model's good ones.")
    min_variety: float = Field(0.83, ge=0, le=1, description="Below this variety, samples are pushed apart.")
    noise: float = Field(0.3, ge=0.1, le=1, description="η, how much a rollout explores at each step.")
    steps: int = Field(Options.steps, ge=3, le=100, description="Denoising steps in a rollout.")

    def __init__(self, /, **values: Any) -> None:
        recipe = RECIPES.get(str(values.get("recipe")))
        super().__init__(**(recipe.defaults if recipe else {}) | values)
        self.model_fields_set.intersection_update(values)  # a recipe's defaults are not the user's choices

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
        return {name: getattr(self, name) for name in REWARDS if getattr(self, name)}

    def with_own_reward(self) -> Self:
        """A user's reward stands alone, unless they gave a built-in one a weight too."""
        return self.replace(**{name: 0 for name in REWARDS if name not in self.model_fields_set})

    def share_done(self, iterations: int, seconds: float) -> float:
        return iterations / self.iterations if self.iterations else seconds / self.seconds


class CompareSettings(Settings, RewardWeights):
    digits: DigitSet = Field((5,), description="Which digits to teach: 5, 035 or 0-9.")
    seconds: float = Field(20, ge=1, le=86_400, description="How long each run trains.")
    seeds: int = Field(3, ge=1, le=100, description="Runs of each recipe.")
    count: int = Field(500, ge=20, le=20_000, description="Fresh samples behind each point.")
    read: float = Field(0.9, ge=0, le=1, description="The read rate to reach.")
    variety: float = Field(0.7, ge=0, le=1, description="The variety to keep while reaching it.")


class PretrainConfig(Settings):
    steps: int = Field(24_000, ge=1, le=10_000_000, description="Gradient steps for the U-Net.")
    classifier_steps: int = Field(2_000, ge=1, le=1_000_000, description="Gradient steps for each classifier.")
    batch_size: int = Field(256, ge=1, le=8192, description="Images in each step.")
    learning_rate: float = Field(2e-3, ge=1e-6, le=1e-1, description="The peak, from which it falls linearly to 0.")
    label_dropout: float = Field(0.12, ge=0, le=1, description="Share of labels replaced by the null label.")
    precision: Literal["fp32", "bf16"] = Field("fp32", description="bf16 is faster only where the hardware has it.")
    save_every: int = Field(500, ge=1, le=1_000_000, description="Steps between saves and sample sheets.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the first weights and the batches.")
