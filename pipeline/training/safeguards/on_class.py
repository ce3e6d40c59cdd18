"""A penalty for no longer looking like the class asked for."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.readers.classifier import Classifier
from pipeline.training.safeguards.bonus import Bonus

# In nats. Beyond it doubt counts only by its logarithm, so that one wrong image does not drown its group's other scores.
# It must still count, or a group that has wholly left its class would have nothing to rank, and no way back.
PLAIN_DOUBT = 2.0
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
    excess = (nats.detach() - PLAIN_DOUBT).clamp(min=0)
    return nats - excess + excess.log1p()
