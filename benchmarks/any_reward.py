"""Black-box rewards: as they are, with wild scores, and in tiny units."""

import zlib
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.finetunes import PACE, lasting
from benchmarks.timing import Rows
from pipeline import LegiblePipeline, SampleSettings, evaluate, finetune
from pipeline.readers.tesseract import INK
from pipeline.rewards.custom import RewardFunction
from pipeline.system.seeds import stream

SECONDS, WILD_SHARE, WILD_SIZE = 30, 0.01, 100  # a wild score lies this many standard deviations away, on either side


def deflated(images: Tensor, labels: Tensor) -> Tensor:
    return torch.tensor([-float(len(zlib.compress((image > INK).numpy().tobytes()))) for image in images])


def crossings(images: Tensor, labels: Tensor) -> Tensor:
    return (images > INK).diff(dim=1).sum((1, 2)).float()


def point_symmetry(images: Tensor, labels: Tensor) -> Tensor:
    ink = images > INK
    return (ink & ink.flip(1, 2)).sum((1, 2)) / (ink | ink.flip(1, 2)).sum((1, 2)).clamp(min=1)


REWARDS = {
    "a 2 that zlib packs small": ("2", deflated),
    "a 4 with many level edges": ("4", crossings),
    "a 3 that is the same upside down": ("3", point_symmetry),
}


def variants(reward: RewardFunction, deviation: float) -> dict[str, RewardFunction]:
    generator = stream("wild scores")

    def wild(images: Tensor, labels: Tensor) -> Tensor:
        draws = torch.rand(len(images), generator=generator)
        sides = (draws < WILD_SHARE / 2).float() - (draws > 1 - WILD_SHARE / 2).float()
        return reward(images, labels) + WILD_SIZE * deviation * sides

    return {"": reward, ", with wild scores": wild, ", times 1e-6": lambda *batch: 1e-6 * reward(*batch)}


def measure(home: Path) -> Rows:
    for name, (digit, reward) in REWARDS.items():
        settings, labels = SampleSettings(classes=digit, count=500, seed=7), torch.full((500,), int(digit))
        before = reward(LegiblePipeline.from_pretrained("base").sample(settings), labels)
        for recipe in PACE:
            for how, variant in variants(reward, before.std().item()).items():
                pipe = LegiblePipeline.from_pretrained("base")
                config = lasting(SECONDS, recipe, digit)
                for _ in finetune(pipe, config, reward=variant):
                    pass
                gain = (reward(pipe.sample(settings), labels).mean() - before.mean()) / before.std()
                report = evaluate(pipe, settings)
                kept = f"accuracy {report.accuracy:.3f}, variety {report.variety:.2f}"
                yield f"`{recipe}`, {name}{how}", f"{gain:+.1f} standard deviations", kept
