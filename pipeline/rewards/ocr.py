"""Being read by Tesseract."""

import torch
from torch import Tensor

from pipeline.errors import OcrError
from pipeline.readers import tesseract
from pipeline.readers.samples import Samples
from pipeline.rewards.reward import Reward

UNREAD_PENALTY = 0.1


def exactly_read(samples: Samples) -> Tensor:
    if None in samples.texts:
        raise OcrError(tesseract.INSTALL_HELP)
    return samples.read - UNREAD_PENALTY * torch.tensor([text == "" for text in samples.texts])


OCR = Reward(exactly_read, "Tesseract read {before:.0%} before and {after:.0%} after.", lambda samples: samples.read)
