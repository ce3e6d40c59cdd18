"""What the contenders of a comparison share."""

from pydantic import Field

from pipeline.settings.base import Classes, ClassSettings
from pipeline.settings.rewards import RewardWeights


class CompareSettings(ClassSettings, RewardWeights):
    classes: Classes = Field(None, description="Which classes to teach. By default 5 if there is one, or else all.")
    seconds: float = Field(20, ge=1, le=86_400, description="How long each run trains.")
    seeds: int = Field(3, ge=1, le=100, description="Runs of each recipe.")
    count: int = Field(500, ge=20, le=20_000, description="Fresh samples behind each point.")
    read: float = Field(0.9, ge=0, le=1, description="The read rate to reach, if OCR is rewarded.")
    variety: float = Field(0.7, ge=0, le=1, description="The variety to keep while reaching it.")
