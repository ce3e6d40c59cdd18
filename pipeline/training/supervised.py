"""The supervised loop that trains the U-Net and the classifiers."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.seeds import stream
from pipeline.settings import PretrainConfig
from pipeline.training.data import Digits
from pipeline.training.learner import Learner

Loss = Callable[[nn.Module, Digits, torch.Generator], Tensor]


def train(learner: Learner[Any], loss_of: Loss, data: Digits, steps: int, config: PretrainConfig) -> Iterator[Tensor]:
    """Train up to `steps`, yielding each step's loss. A batch depends only on the seed and the step."""
    ranks = learner.ranks
    while learner.updates < steps:
        generator = stream("supervised", config.seed, learner.updates, ranks.index)
        chosen = torch.randint(len(data.labels), (config.batch_size,), generator=generator)
        batch = Digits(*(column[chosen].to(ranks.device) for column in data))
        # Not accelerate's mixed precision: that is set once for a process, and fine-tunes need fp32.
        with torch.autocast(ranks.device.type, torch.bfloat16, enabled=config.precision == "bf16"):
            loss = loss_of(learner.model, batch, generator)
        warm_up, decay = (learner.updates + 1) / min(200, steps / 10), 1 - learner.updates / steps
        learner.update(loss, config.learning_rate * min(warm_up, decay))
        yield loss.detach()
