"""What a model's images are. Each checkpoint stores one, and all other code asks it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class ImageSpec:
    """Images are (N, H, W) or (N, H, W, 3), from 0 to 255. The model works on x, (N, C, H, W)."""

    height: int
    width: int
    channels: int
    classes: tuple[str, ...] = ()  # none for an unconditional model, whose every label is 0
    null_label: int | None = None  # asks for no class; guidance needs one
    black: float = -1.0  # its value in x, where white is 2 more
    ink: tuple[int, int] | None = None  # the grey levels of a plain background and of the marks on it

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> ImageSpec:
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in config.items()}
        return cls(**fields)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(range(len(self.classes) or 1))

    def name(self, label: int) -> str:
        return self.classes[label] if self.classes else ""

    @property
    def alphabet(self) -> str:
        """The classes, if they are written characters that Tesseract's English data knows."""
        readable = all(len(name) == 1 and "!" <= name <= "~" for name in self.classes)
        return "".join(self.classes) if readable and self.ink else ""

    def encode(self, images: Tensor) -> Tensor:
        return channels_first(images) / 127.5 + self.black

    def brightness(self, x: Tensor) -> Tensor:
        """x as images from 0 to 1, not clamped."""
        return ((x.float() - self.black) / 2).movedim(1, -1).squeeze(-1)

    def decode(self, x: Tensor) -> Tensor:
        """x as uint8 images."""
        return (self.brightness(x).clamp(0, 1) * 255).round().byte()

    def as_ink(self, images: Tensor) -> Tensor:
        """Grey images (N, H, W) in which marks are 255 on a background of 0, whatever their colours were."""
        paper, pen = self.ink or (0, 255)
        grey = images.float().mean(3) if images.ndim == 4 else images.float()
        return grey if (paper, pen) == (0, 255) else ((grey - paper) * (255 / (pen - paper))).clamp(0, 255)


def channels_first(images: Tensor) -> Tensor:
    return images[:, None] if images.ndim == 3 else images.movedim(3, 1)


DIGITS = ImageSpec(28, 28, 1, tuple("0123456789"), null_label=10, black=-0.26, ink=(0, 255))
