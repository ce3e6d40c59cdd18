"""Models that are not the shipped ones, and what tests do with any model."""

import copy

import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

from pipeline import LegiblePipeline
from pipeline.diffusion.foreign import NOTES_KEY
from pipeline.readers import strokes
from pipeline.rewards.scoring import Scorer
from pipeline.training.objective import Task

PREDICTIONS = ("epsilon", "v_prediction", "sample")
PETS = {"classes": ["cat", "hot dog"], "null_label": 2}
TINY_UNET = {
    "sample_size": 8,
    "block_out_channels": (8,),
    "down_block_types": ("DownBlock2D",),
    "up_block_types": ("UpBlock2D",),
    "layers_per_block": 1,
    "norm_num_groups": 2,
}


def diffusers_pipeline(prediction="epsilon", *, kind=DDPMPipeline, unet=None, notes=None, **schedule):
    """Tiny, with random weights. `unet` changes the network's configuration."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = UNet2DModel(**TINY_UNET | (unet or {})).eval()
    if notes is not None:
        network.register_to_config(**{NOTES_KEY: notes})
    return kind(network, DDPMScheduler(prediction_type=prediction, **schedule))


def foreign(*args, **kwargs):
    return LegiblePipeline(**diffusers_pipeline(*args, **kwargs).components)


def pets(prediction="epsilon"):
    """A diffusers model with named classes and a null label."""
    return foreign(prediction, unet={"num_class_embeds": 3}, notes=PETS)


def ink(images, labels):
    return strokes.ink(images)


def assert_same_weights(a, b):
    torch.testing.assert_close(a.unet.state_dict(), b.unet.state_dict(), rtol=0, atol=0)


def task_for(pipe, config, reward=None):
    """Its policy is `pipe`'s own network."""
    config = config.fitted(pipe.info, own_reward=reward is not None)
    return Task.of(config, pipe.with_network(copy.deepcopy(pipe.unet)), pipe.unet, Scorer(config, pipe, reward))


@torch.no_grad()
def collected(kind, task):
    objective = kind(task)
    task.safeguards.prepare(torch.Generator().manual_seed(0))
    return objective, objective.collect(torch.Generator().manual_seed(0))


def first_loss(kind, task):
    objective, batch = collected(kind, task)
    return next(objective.losses(batch, torch.Generator().manual_seed(0)))
