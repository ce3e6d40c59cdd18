"""The process behind update.py. It answers a line of JSON with a line of JSON, and ends at an empty one."""

import json
import sys
from typing import Any

import torch

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import explain, is_expected
from pipeline.evaluation.frames import Frame
from pipeline.learning.ranks import Ranks
from pipeline.settings.finetune import FinetuneConfig
from pipeline.training.loop import Trainer
from pipeline.training.objectives.grpo import GRPO

# Shares of the learning rate. A run's whole step takes most ratios far from 1, so a gentler one shows the pull better.
STRIDES = {"gentle": 0.1, "whole": 1.0}


def first_update(pipe: LegiblePipeline, config: FinetuneConfig) -> dict[str, Any]:
    """The batch comes before the update, so it is the same for each stride."""
    ratios = {}
    for stride, share in STRIDES.items():
        once = config.replace(iterations=1, learning_rate=share * config.learning_rate)
        trainer = Trainer(pipe, once, None, None, Ranks("cpu"))
        (progress,) = trainer.run(None, lambda: False)
        assert isinstance(trainer.objective, GRPO)
        ratios[stride] = trainer.objective.ratios().tolist()
    batch = progress.batch
    rewards, advantages = (values.view(config.groups, -1) for values in (batch.scores.total, batch.advantages))
    return {
        "frame": Frame.of(batch.scores.samples).to_json(),
        "rewards": rewards.tolist(),
        "advantages": advantages.tolist(),
        "spread": (rewards - rewards.mean(1, keepdim=True)).std().item(),
        "ratios": ratios,
        "clip": config.clip,
    }


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    torch.set_num_threads(1)
    while line := sys.stdin.readline().strip():
        request = json.loads(line)
        try:
            pipe = LegiblePipeline.from_pretrained(request["checkpoint"])
            reply = first_update(pipe, FinetuneConfig(**request["config"]))
        except Exception as error:
            if not is_expected(error):
                raise
            reply = {"error": explain(error)}
        print(json.dumps(reply), file=replies, flush=True)
