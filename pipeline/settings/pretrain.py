"""How to pretrain."""

from typing import Literal

from pydantic import Field

from pipeline.data.limits import MAX_SIZE, MIN_SIZE
from pipeline.settings.base import Settings


class PretrainConfig(Settings):
    size: int | None = Field(
        None, ge=MIN_SIZE, le=MAX_SIZE, description="The images' side. By default their own, or 32."
    )
    seconds: float | None = Field(None, ge=1, le=604_800, description="Train for this long in all, in place of steps.")
    steps: int = Field(24_000, ge=1, le=10_000_000, description="Gradient steps for the U-Net.")
    classifier_steps: int = Field(2_000, ge=1, le=1_000_000, description="Gradient steps for each classifier.")
    batch_size: int = Field(256, ge=1, le=8192, description="Images in each step.")
    learning_rate: float = Field(2e-3, ge=1e-6, le=1e-1, description="The peak, from which it falls linearly to 0.")
    label_dropout: float = Field(0.12, ge=0, le=1, description="Share of labels replaced by the null label.")
    augment: bool | None = Field(None, description="Bend and move the images a little. By default, if there are few.")
    precision: Literal["auto", "fp32", "bf16"] = Field("auto", description="auto is bf16 where the hardware has it.")
    save_every: int = Field(500, ge=1, le=1_000_000, description="Steps between saves and sample sheets.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Picks the first weights and the batches.")
