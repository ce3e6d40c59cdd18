"""A run's safeguards together. They reach an objective through its scores and its gradient, so any can have them."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from pipeline.readers import strokes
from pipeline.readers.samples import Samples
from pipeline.rewards.scoring import Scores
from pipeline.system.seeds import stream
from pipeline.training.models import Models, State
from pipeline.training.rollouts import reference_samples
from pipeline.training.safeguards.anchors import Anchors
from pipeline.training.safeguards.bonus import Bonus
from pipeline.training.safeguards.ceiling import Ceiling
from pipeline.training.safeguards.coverage import Coverage
from pipeline.training.safeguards.on_class import OnClass
from pipeline.training.safeguards.scale import RewardScale
from pipeline.training.safeguards.variety import VarietyFloor

# Examples of the starting model, for each rollout of an iteration, so that a costly model with small batches draws few.
TAUGHT_EXAMPLES, MOST_EXAMPLES = 2, 48  # of each class that is taught
OTHER_EXAMPLES = 4  # of all the others together
GOOD = 2 / 3  # the scaled reward from which a sample counts as a success
MASTERY_RATE, LEAST_LAG = 0.1, 0.02  # how fast a class's mean reward is tracked; a mastered one still gets some groups
NORM_RATE = 0.05  # how fast the usual size of the objective's gradient is tracked


class Safeguards:
    def __init__(self, models: Models, own_reward: bool) -> None:
        """The built-in rewards are bounded, so only a user's own can have outliers."""
        self.models, config = models, models.config
        self.scale = RewardScale(config.outliers if own_reward else 0)
        self.ceiling = Ceiling(models)
        self.state: State = {"mastery": torch.zeros(len(models.images.labels))}
        self.bonuses: dict[str, Bonus] = {"on_class": OnClass(models)} if config.on_class else {}
        self.anchors = self.coverage = None
        if not config.guarded:
            return
        examples, labels = starting_examples(models)
        if config.min_variety:
            self.bonuses["variety"] = VarietyFloor(models, examples, labels)
        if config.coverage:
            self.bonuses["coverage"] = self.coverage = Coverage(models, examples, labels)
        if config.anchor or config.follow:
            self.anchors = Anchors(models, examples, labels)
        if config.specks:  # a class that has them by nature, like an i, is let off
            speckled = strokes.has_specks(models.images.as_ink(examples))
            self.without_specks = 1 - labels.bincount(speckled) / labels.bincount()

    def states(self) -> dict[str, State]:
        parts = {"safeguards": self.state, "scale": self.scale.state, "ceiling": self.ceiling.state}
        return parts | {name: bonus.state for name, bonus in self.bonuses.items()}

    def prepare(self, generator: torch.Generator) -> None:
        for bonus in self.bonuses.values():
            bonus.prepare(generator)

    def class_weights(self) -> Tensor:
        """For sharing out the groups among the classes taught: more to those that lag."""
        config = self.models.config
        return (1 + LEAST_LAG - self.state["mastery"][list(config.chosen)]) ** config.catch_up

    def guard(self, scores: Scores) -> Scores:
        """With the `total` that an objective should learn from: the scaled reward and the bonuses."""
        if not self.models.config.guarded:
            return scores
        scaled, samples = self.scale(self.observe(scores)), scores.samples
        return replace(scores, total=scaled + self.bonus(samples.images, samples.labels, scaled))

    def observe(self, scores: Scores) -> Tensor:
        """Take note of a batch. Returns its rewards, less the penalty for specks, which has no gradient either."""
        self.scale.observe(rewards := scores.raw)
        labels, mastery = scores.samples.labels, self.state["mastery"]
        if specks := self.models.config.specks:
            penalty = specks * self.without_specks[labels] ** 2 * strokes.has_specks(scores.samples.ink)
            rewards = rewards - penalty * self.scale.state["span"]
        now = mastery.scatter_reduce(0, labels, self.scale(rewards).clamp(0, 1), "mean", include_self=False)
        self.state["mastery"] = mastery.lerp(now, MASTERY_RATE)
        return rewards

    def bonus(self, images: Tensor, labels: Tensor, scaled: Tensor, typical: bool = True) -> Tensor:
        """Ask once for each batch, since its images then count as recent.

        Those that are not `typical` of the model, as at a far higher guidance, would pass for variety that it lacks.
        """
        goodness = (scaled / GOOD).clamp(0, 1)
        bonuses = (bonus for bonus in self.bonuses.values() if typical or isinstance(bonus, OnClass))
        return sum((bonus(images, labels, goodness) for bonus in bonuses), torch.zeros(len(labels)))

    def add_gradient(self, samples: Samples, generator: torch.Generator) -> None:
        """Objectives' gradients differ in size a hundredfold, so each is divided by its usual size first."""
        if not self.anchors:
            return
        gradients = [p.grad for p in self.models.policy.network.parameters() if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        usual = self.state.get("norm", norm).to(norm.device)
        self.state["norm"] = usual = usual.where(usual > 0, norm).lerp(norm, NORM_RATE)
        torch._foreach_div_(gradients, usual.where(usual > 0, 1))
        self.anchors.loss(samples, generator).backward()


@torch.no_grad()
def starting_examples(models: Models) -> tuple[Tensor, Tensor]:
    config = models.config
    others = [label for label in models.images.labels if label not in config.chosen]
    others *= math.ceil(OTHER_EXAMPLES * config.rollouts / max(1, len(others)))
    labels = torch.tensor([*config.chosen * min(MOST_EXAMPLES, TAUGHT_EXAMPLES * config.rollouts), *others])
    return reference_samples(models, labels, stream("examples", config.seed)), labels
