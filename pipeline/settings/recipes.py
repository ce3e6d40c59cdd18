"""A recipe is an objective with its settings. An entry here appears in the CLI, the page and `legible compare`."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.settings.model import FOREIGN_STEPS
from pipeline.settings.safeguards import UNGUARDED

Values = dict[str, Any]

# A diffusers U-Net costs hundreds of times as much for each image, and a step at our rates would wreck it.
FOREIGN = {"groups": 1, "group_size": 16, "learning_rate": 2e-5}


@dataclass(frozen=True)
class Recipe:
    summary: str
    objective: str  # named and not imported, so that `legible --help` does not wait for torch
    settings: Values = field(default_factory=dict)  # where they differ from FinetuneConfig's defaults
    fixed: Values = field(default_factory=dict)  # settings that the objective has no use for
    foreign: Values = field(default_factory=FOREIGN.copy)  # in place of `settings`, for a diffusers U-Net
    guarded: Values = field(default_factory=dict)  # in place of `settings`, with the safeguards on
    ceiling: Values = field(default_factory=dict)  # in place of those, with a reward that may pay for any drift
    published: bool = False  # someone else's method, kept true to its source
    draws: int = 0  # how often it noises each image again, if that does not go with the steps

    @property
    def defaults(self) -> Values:
        return self.defaults_with(None)

    def defaults_with(self, safeguards: bool | None) -> Values:
        """With the safeguards on, off, or as the recipe has them."""
        on = self.settings.get("safeguards", True) if safeguards is None else safeguards
        return self.settings | (self.guarded if on else UNGUARDED) | self.fixed

    def foreign_with(self, safeguards: bool) -> Values:
        return self.foreign if safeguards else self.foreign | UNGUARDED


GRPO = "pipeline.training.objectives.grpo:GRPO"
ONE_SAMPLER = {"extra_steps": 0, "min_guidance": 2, "max_guidance": 2}
TEXTBOOK = ONE_SAMPLER | {"safeguards": False, "pooled_std": False, "learning_rate": 3e-4, "rate_decay": 0}
AS_PUBLISHED = {"safeguards": False, "rate_decay": 0}
NO_CRITIC = {"unscored": 0, "far_guidance": 0}
# They have their own way with each of these.
PUBLISHED = ONE_SAMPLER | NO_CRITIC | {"trained_steps": 100, "updates": 2, "pooled_std": True, "max_kl": 0}

# Only late steps are trained, to save time and memory. The KL and anchors keep the subjects.
LATE_STEPS = ONE_SAMPLER | {"steps": FOREIGN_STEPS, "trained_steps": 2, "learning_rate": 2e-4}
FOREIGN_UPDATES = LATE_STEPS | {"groups": 2, "group_size": 4, "updates": 1, "noise": 0.5}
FOREIGN_GRPO = FOREIGN_UPDATES | {"kl": 0.03, "max_kl": 3, "rate_decay": 0.3}
# Its rollouts add less noise than GRPO's, so the same change in an image is over twice the KL.
FOREIGN_CRITIC = LATE_STEPS | {"groups": 4, "group_size": 2, "kl": 0.005, "max_kl": 7, "anchor": 0.1, "coverage": 0}

# JPEG size or a user's reward may pay for any drift, up to scribbles that a classifier still takes for the class.
CEILING = {"max_kl": 100}  # about the KL that GRPO needs to learn to be read

DEFAULT_RECIPE = "grpo"
RECIPES = {
    "grpo": Recipe(
        "Ranks the samples of a group, and makes the better ones likelier.",
        GRPO,
        fixed=NO_CRITIC,
        foreign=FOREIGN_GRPO,
        ceiling=CEILING,
    ),
    "critic": Recipe(
        "Learns a stand-in for the reward, and follows its gradient. It gets further, but it is not GRPO.",
        "pipeline.training.objectives.critic:Critic",
        {"groups": 16, "group_size": 2, "noise": 0.3, "learning_rate": 1e-3, "rate_decay": 1 / 3} | {"kl": 0},
        {"clip": 0.2, "pooled_std": True, "updates": 1},
        FOREIGN_CRITIC,
        guarded={"coverage": 0.7, "anchor": 0.03},
        ceiling=CEILING | {"kl": 1e-4},
    ),
    "plain-grpo": Recipe(
        "Textbook GRPO, with the KL as its only safeguard.", GRPO, TEXTBOOK | {"kl": 0.01}, NO_CRITIC, FOREIGN_UPDATES
    ),
    "no-safeguards": Recipe(
        "GRPO without even the KL, which shows reward hacking.", GRPO, TEXTBOOK | {"kl": 0}, NO_CRITIC, FOREIGN_UPDATES
    ),
    "original": Recipe(
        "The first experiment, with its replay buffer.",
        "pipeline.training.objectives.original:Original",
        AS_PUBLISHED
        | {"tiered": 1, "groups": 1, "group_size": 40, "steps": 100}
        | {"learning_rate": 1e-4, "clip": 0.1, "kl": 0.2},
        PUBLISHED | {"noise": 1},
        published=True,
    ),
    "ddpo": Recipe(
        "PPO on all 50 steps.",
        "pipeline.training.objectives.ddpo:DDPO",
        AS_PUBLISHED | {"groups": 2, "group_size": 16, "steps": 50, "learning_rate": 3e-4, "clip": 5e-4, "kl": 0},
        PUBLISHED | {"noise": 1},
        guarded={"learning_rate": 1e-3},  # with the convolutions frozen
        published=True,
    ),
    "flow-grpo": Recipe(
        "GRPO on three early steps.",
        "pipeline.training.objectives.flow_grpo:FlowGRPO",
        AS_PUBLISHED
        | {"groups": 2, "group_size": 24, "steps": 10, "noise": 0.8}
        | {"learning_rate": 3e-4, "clip": 1e-4, "kl": 0},
        PUBLISHED,
        published=True,
    ),
    "nft": Recipe(
        "Regression towards good samples, and away from bad.",
        "pipeline.training.objectives.nft:NFT",
        AS_PUBLISHED | {"groups": 2, "group_size": 24, "steps": 10, "learning_rate": 3e-4, "kl": 1e-4},
        PUBLISHED | {"noise": 1, "clip": 1},
        published=True,
    ),
    "ram": Recipe(
        "Regression on the starting model, corrected by the reward.",
        "pipeline.training.objectives.ram:RAM",
        AS_PUBLISHED | {"groups": 1, "group_size": 24, "steps": 20, "learning_rate": 3e-4, "kl": 0.01},
        PUBLISHED | {"noise": 1, "clip": 1},
        published=True,
        draws=8,
    ),
}
