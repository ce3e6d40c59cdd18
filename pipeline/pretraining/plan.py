"""pretrain.json: with the saves beside it, all that resuming needs."""

import json
from pathlib import Path

from pydantic import BaseModel

from pipeline.data.dataset import Dataset
from pipeline.data.spec import DIGITS, ImageSpec
from pipeline.errors import InputError
from pipeline.pretraining.scales import Scales, spec_of
from pipeline.settings.pretrain import PretrainConfig
from pipeline.system.files import write_json
from pipeline.system.weights import reading

PLAN_FILE = "pretrain.json"
FORMAT = 2
FORMAT_1_SCALES = Scales(sigma_data=0.6, sigma_max=20.0)


class Plan(BaseModel):
    format: int = FORMAT
    config: PretrainConfig
    images: ImageSpec
    scales: Scales
    data: Path | None = None  # None for the download of MNIST
    checksum: str | None = None  # format 1 recorded neither this nor the processes
    processes: int | None = None

    @classmethod
    def new(cls, config: PretrainConfig, data: Dataset, source: Path | None, processes: int) -> "Plan":
        described = {"images": spec_of(data), "scales": Scales.of(data), "checksum": data.checksum}
        return cls(config=config, data=source and source.resolve(), processes=processes, **described)

    @classmethod
    def load(cls, out: Path) -> "Plan":
        if not (out / PLAN_FILE).is_file():
            raise InputError(f"{out} is not the output of `legible pretrain`: it has no {PLAN_FILE}")
        with reading(out / PLAN_FILE):
            stored = dict(json.loads((out / PLAN_FILE).read_bytes()))
            if "format" not in stored:  # it held only the settings
                return cls(config=PretrainConfig(**stored, augment=False), images=DIGITS, scales=FORMAT_1_SCALES)
            if stored["format"] != FORMAT:
                raise InputError(
                    f"{out} has format {stored['format']!r} and this version reads {FORMAT}; upgrade Legible"
                )
            return cls(**stored)

    def save(self, out: Path) -> None:
        write_json(out / PLAN_FILE, self.model_dump(mode="json"))

    def check_same_data(self, data: Dataset, source: Path | None) -> None:
        same_kind = (data.train.images.shape[1], len(data.classes)) == (self.images.height, len(self.images.classes))
        if not same_kind or self.checksum not in (None, data.checksum):
            raise InputError(f"{source} does not hold the images that this pretraining began with")
