"""The gradient of a chain of layers with respect to its input, without autograd.

Once a process has run one backward pass, its forks cannot. On ZeroGPU the server guides and its forks train.
Each step uses the kernel that autograd would, so the result is the same.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.diffusion.layers import ResidualBlock

aten = torch.ops.aten


class Tape:
    """Each method applies one step, and notes how to carry a gradient back through it."""

    def __init__(self) -> None:
        self.steps: list[Callable[[Tensor], Tensor]] = []

    def backward(self, gradient: Tensor) -> Tensor:
        for step in reversed(self.steps):
            gradient = step(gradient)
        return gradient

    def scale(self, x: Tensor, factor: Tensor) -> Tensor:
        self.steps.append(lambda g: g * factor)
        return factor * x

    def flatten(self, x: Tensor) -> Tensor:
        self.steps.append(lambda g: g.reshape_as(x))
        return x.flatten(1)

    def silu(self, x: Tensor) -> Tensor:
        self.steps.append(lambda g: aten.silu_backward(g, x))
        return F.silu(x)

    def log_softmax(self, x: Tensor) -> Tensor:
        y = x.log_softmax(1)
        self.steps.append(lambda g: aten._log_softmax_backward_data(g, y, 1, y.dtype))
        return y

    def layer(self, layer: nn.Linear | nn.Conv2d, x: Tensor) -> Tensor:
        self.steps.append(lambda g: through_layer(layer, x, g))
        return layer(x)

    def block(self, block: ResidualBlock, x: Tensor, embedding: Tensor) -> Tensor:
        def through_block(g: Tensor) -> Tensor:
            hidden, gain = block.modulated(x, embedding)
            inner = aten.silu_backward(through_layer(block.second, hidden, g), hidden) * gain
            return g + aten.silu_backward(through_layer(block.first, x, inner), x)

        self.steps.append(through_block)
        return block(x, embedding)


def through_layer(layer: nn.Linear | nn.Conv2d, x: Tensor, g: Tensor) -> Tensor:
    """Of the input `x`, only the shape and layout count."""
    if isinstance(layer, nn.Linear):
        return g @ layer.weight
    geometry = layer.stride, layer.padding, layer.dilation, False, (0, 0), layer.groups
    return aten.convolution_backward(g, x, layer.weight, None, *geometry, (True, False, False))[0]
