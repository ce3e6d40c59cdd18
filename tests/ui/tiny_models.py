"""Models unlike the digits, with random weights."""

from dataclasses import asdict

import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

from pipeline import CompactUNet, LegiblePipeline
from pipeline.data.spec import ImageSpec
from pipeline.diffusion.classifiers import Classifiers
from pipeline.diffusion.noisy_classifier import NoisyClassifier
from pipeline.evaluation.reference import reference_of
from pipeline.readers.classifier import Classifier

NAMES = ("<img src=x onerror=alert(1)>", "红色的圆", "دائرة", "a very long name " * 6 + "indeed")


def save_colour(folder, classifiers=True):
    """Ours: oblong, in colour, with named classes."""
    images = asdict(ImageSpec(8, 12, 3, NAMES, null_label=len(NAMES)))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        unet = CompactUNet(images, 0.5, channels=16, dense_width=16, dense_blocks=1, embedding_width=16)
        torch.nn.init.normal_(unet.head.weight, std=0.1)
        networks = {"noisy": NoisyClassifier(images, 0.5), "reward": Classifier(images), "judge": Classifier(images)}
    pipe = LegiblePipeline(unet, LegiblePipeline.from_pretrained("base").scheduler)
    if classifiers:
        pipe.classifiers = Classifiers.of(networks)
        reference_of(pipe)
    pipe.save_pretrained(folder)
    return folder


def save_unconditional(folder):
    """From diffusers, and with every file at the top, as its earliest pipelines are."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        unet = UNet2DModel(
            sample_size=8,
            block_out_channels=(8,),
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            layers_per_block=1,
            norm_num_groups=4,
            add_attention=False,
        )
    DDPMPipeline(unet, DDPMScheduler()).save_pretrained(folder)
    for path in list(folder.glob("*/*")):
        path.rename(folder / path.name)
    return folder
