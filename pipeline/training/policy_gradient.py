"""The two equations that the policy-gradient recipes share."""

import torch
from torch import Tensor

IMAGE_AXES = (-3, -2, -1)


def group_advantages(rewards: Tensor, group_size: int, pooled: bool = True, min_std: float = 1e-4) -> Tensor:
    """A = (r − the group's mean)/std.

    If `pooled`, the std is over all groups. Otherwise the slight differences in a group that has
    mastered its class count as much as reading against not reading.
    """
    groups = rewards.double().view(-1, group_size)
    centred = groups - groups.mean(1, keepdim=True)
    std = centred.std() if pooled else centred.std(1, keepdim=True)
    return (centred / std.clamp(min=min_std)).flatten().float()


def clipped_surrogate(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−min(ρA, clip(ρ, 1 ± ε)A). Schulman et al. 2017."""
    return -torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def ratio_metrics(ratio: Tensor, clip: float) -> dict[str, Tensor]:
    strayed = (ratio - 1).abs()
    return {"clip_fraction": (strayed > clip).float().mean(), "ratio_change": strayed.mean()}
