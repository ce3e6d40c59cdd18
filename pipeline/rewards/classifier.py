"""Being taken for the class asked for."""

from torch import Tensor

from pipeline.readers.samples import Samples
from pipeline.rewards.reward import Reward


def belief_in_tiers(samples: Samples) -> Tensor:
    """If the classifier names the class: 0.5 above 99% belief, 0.4 above 95%, else 0.1."""
    named = samples.probabilities.argmax(1) == samples.labels
    return named * (0.1 + 0.3 * (samples.belief > 0.95) + 0.1 * (samples.belief > 0.99))


SENTENCE = "The classifier's belief in the class was {before:.0%} before and {after:.0%} after."
CLASSIFIER = Reward(lambda samples: samples.belief, SENTENCE)
TIERED = Reward(belief_in_tiers, SENTENCE, CLASSIFIER.score)
