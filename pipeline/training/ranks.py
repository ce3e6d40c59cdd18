"""The processes that train together: one, or as many as `accelerate launch` started."""

import os

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from pipeline.devices import choose_device


class Ranks:
    """Gradients are averaged here and not by DDP, so an objective may freeze layers or call the network freely."""

    def __init__(self, device: str | torch.device = "auto") -> None:
        self.device = choose_device(device)
        self.accelerator = Accelerator(cpu=launched() and self.device.type == "cpu", device_placement=False)
        self.index, self.count = self.accelerator.process_index, self.accelerator.num_processes
        self.writes = self.accelerator.is_main_process
        if self.count > 1:
            self.device = self.accelerator.device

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
