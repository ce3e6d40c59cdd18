"""The processes that train together: one, or as many as `accelerate launch` started."""

import os
from functools import cached_property

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from pipeline.devices import choose_device


class Ranks:
    """Gradients are averaged here and not by DDP, so an objective may freeze layers or call the network freely."""

    def __init__(self, device: str | torch.device = "auto") -> None:
        self.device, self.index, self.count = choose_device(device), 0, 1
        if launched():
            self.index, self.count = self.accelerator.process_index, self.accelerator.num_processes
            self.device = self.accelerator.device if self.count > 1 else self.device
        self.writes = self.index == 0

    @cached_property
    def accelerator(self) -> Accelerator:
        """Made only when needed, as the first one fixes its settings for the whole process."""
        return Accelerator(cpu=launched() and self.device.type == "cpu", device_placement=False)

    def mean(self, tensor: Tensor) -> Tensor:
        return self.accelerator.reduce(tensor.to(self.device), "mean") if self.count > 1 else tensor

    def agree(self, value: float) -> float:
        """The mean, which every rank then holds exactly, and so they all decide alike."""
        return self.mean(torch.tensor(float(value))).item() if self.count > 1 else value

    def average_gradients(self, model: nn.Module) -> None:
        if self.count > 1:
            gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
            means = self.mean(torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, mean in zip(gradients, means.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(mean.view_as(gradient))


def launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1
