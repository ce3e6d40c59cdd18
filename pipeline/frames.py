"""Images together with what was read from them, so that the two never part."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Frame:
    images: np.ndarray  # uint8 (N, 28, 28)
    digits: Sequence[int]  # asked for
    texts: Sequence[str | None]  # read; None without Tesseract

    @classmethod
    def join(cls, parts: Sequence["Frame"]) -> "Frame":
        digits, texts = [d for part in parts for d in part.digits], [t for part in parts for t in part.texts]
        return cls(np.concatenate([part.images for part in parts]), digits, texts)

    def to_json(self) -> dict[str, Any]:
        """Raw pixels, which a browser paints without decoding an image."""
        return {"pixels": base64.b64encode(self.images.tobytes()).decode(), "digits": self.digits, "texts": self.texts}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Frame":
        images = np.frombuffer(base64.b64decode(value["pixels"]), np.uint8).reshape(-1, 28, 28)
        return cls(images, value["digits"], value["texts"])


def encode_picture(picture: Image.Image, format: str = "PNG", **options: Any) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, format, **options)
    return buffer.getvalue()


def data_uri(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(encode_picture(Image.fromarray(pixels))).decode()
