"""Muon for a network's hidden matrices and Adam for the rest, behind one step."""

import torch
from torch import Tensor, nn


class MuonWithAdam:
    """torch's Muon takes only matrices, so it is given flat views of the convolution kernels."""

    def __init__(self, model: nn.Module, weight_decay: float = 0.01) -> None:
        self.model = model
        self.hidden = [
            layer.weight
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and min(layer.weight.shape[:2]) >= 16
        ]
        self.matrices = [weight.detach().view(len(weight), -1) for weight in self.hidden]
        rest = [p for p in model.parameters() if all(p is not weight for weight in self.hidden)]
        self.optimizers = [
            # Scaled like Adam's, so that one learning rate serves both.
            torch.optim.Muon(self.matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(rest, betas=(0.9, 0.99)),
        ]

    def step(self, learning_rate: float) -> None:
        """Apply the gradients and clear them."""
        for weight, matrix in zip(self.hidden, self.matrices, strict=True):
            matrix.grad = None if weight.grad is None else weight.grad.reshape_as(matrix)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self.model.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """A flat dictionary, so that it can be stored as safetensors."""
        return {
            f"{i}.{parameter}.{name}": value
            for i, optimizer in enumerate(self.optimizers)
            for parameter, values in optimizer.state_dict()["state"].items()
            for name, value in values.items()
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        nested = [optimizer.state_dict() for optimizer in self.optimizers]
        for key, value in state.items():
            i, parameter, name = key.split(".")
            nested[int(i)]["state"].setdefault(int(parameter), {})[name] = value
        for optimizer, state_dict in zip(self.optimizers, nested, strict=True):
            optimizer.load_state_dict(state_dict)
