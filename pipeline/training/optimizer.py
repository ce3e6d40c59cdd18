"""Optimisers whose state is a flat dictionary of tensors, so that it can be stored as safetensors."""

import torch
from torch import Tensor, nn


class Optimizer:
    def __init__(self, model: nn.Module, *parts: torch.optim.Optimizer) -> None:
        self.model, self.parts = model, parts

    def step(self, learning_rate: float) -> None:
        """Apply the gradients and clear them."""
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()
        self.model.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{i}.{parameter}.{name}": value
            for i, part in enumerate(self.parts)
            for parameter, values in part.state_dict()["state"].items()
            for name, value in values.items()
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        nested = [{**part.state_dict(), "state": {}} for part in self.parts]
        for key, value in state.items():
            i, parameter, name = key.split(".")
            nested[int(i)]["state"].setdefault(int(parameter), {})[name] = value.clone()
        for part, state_dict in zip(self.parts, nested, strict=True):
            part.load_state_dict(state_dict)


class Adam(Optimizer):
    def __init__(self, model: nn.Module) -> None:
        super().__init__(model, torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True))


class MuonWithAdam(Optimizer):
    """Muon for the hidden matrices and Adam for the rest. torch's Muon is given flat views of the kernels."""

    def __init__(self, model: nn.Module) -> None:
        self.hidden = [
            layer.weight
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and min(layer.weight.shape[:2]) >= 16
        ]
        self.matrices = [weight.detach().view(len(weight), -1) for weight in self.hidden]
        rest = [p for p in model.parameters() if all(p is not weight for weight in self.hidden)]
        # Scaled like Adam's, so that one learning rate serves both.
        muon = torch.optim.Muon(self.matrices, weight_decay=0.01, adjust_lr_fn="match_rms_adamw")
        super().__init__(model, muon, torch.optim.Adam(rest, betas=(0.9, 0.99)))

    def step(self, learning_rate: float) -> None:
        for weight, matrix in zip(self.hidden, self.matrices, strict=True):
            matrix.grad = None if weight.grad is None else weight.grad.reshape_as(matrix)
        super().step(learning_rate)
