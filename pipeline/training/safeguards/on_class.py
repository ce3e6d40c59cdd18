"""A penalty for no longer looking like the class asked for."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.readers.classifier import Classifier
from pipeline.training.safeguards.bonus import Bonus

MOST_DOUBT = 2.0  # in nats. Beyond it an image is simply wrong, and one such should not drown its group's other scores
# The classifier is still 99% sure of images that others take for another class. Softened so, it doubts them in time.
TEMPERATURE = 3.0


class OnClass(Bonus):
    def __call__(self, images: Tensor, labels: Tensor, goodness: Tensor) -> Tensor:
        logits = self.models.classifiers.network("reward", Classifier)(images)
        softened = self.config.margin * doubt(logits / TEMPERATURE, labels)
        return -self.config.on_class * (doubt(logits, labels) + softened)


def doubt(logits: Tensor, labels: Tensor) -> Tensor:
    """Minus the logarithm of the belief, which keeps a gradient where the belief is nearly 0."""
    nats = F.cross_entropy(logits, labels, reduction="none")
    return nats - (nats.detach() - MOST_DOUBT).clamp(min=0)
